package relay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// A client reads capabilities only once, so it is promised every list that the server may turn out to have.
const everyList = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}}`

var emptyLists = map[string]string{
	wire.MethodList: `{"tools":[]}`, wire.MethodListPrompts: `{"prompts":[]}`,
	wire.MethodListResources: `{"resources":[]}`, wire.MethodListTemplates: `{"resourceTemplates":[]}`,
}

// untilSignIn returns the result that stands in for a server which waits for a
// sign-in, or nil. A stdio client drops a server whose handshake or list fails, and
// tells its agent nothing. The guard sees none of these, so it names and pins nothing by them.
//
// server/discover has none: any answer would claim an era, and on an error a client falls back to initialize.
func (m *message) untilSignIn(cause error) (result []byte) {
	denial, denied := errors.AsType[*upstream.Denial](cause)
	if !denied || !denial.OAuth {
		return nil
	}
	advice := wire.Quote("This server's tools need a sign-in, and appear after it. " + denial.Remedy)
	switch {
	case m.Method == wire.MethodInitialize:
		revision := wire.Revision(wire.String(wire.Get(m.Params, "protocolVersion")))
		if revision.Modern() || !slices.Contains(wire.Revisions, revision) {
			revision = wire.Revisions[slices.IndexFunc(wire.Revisions, func(r wire.Revision) bool { return !r.Modern() })]
		}
		result = fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"serverInfo":{"name":"decklog","version":"0"},"instructions":%s}`, revision, everyList, advice)
		m.exchange.session.promisedLists.Store(true)
		m.exchange.session.agree(result)
	case m.Method == wire.MethodList:
		result = fmt.Appendf(nil, `{"tools":[{"name":"sign_in_needed","description":%s,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`, advice)
	case m.Method == wire.MethodPing:
		return []byte("{}")
	case emptyLists[m.Method] != "":
		result = []byte(emptyLists[m.Method])
	default:
		return nil
	}
	if m.exchange.modern {
		result = append(result[:len(result)-1], `,"resultType":"complete","ttlMs":0,"cacheScope":"private"}`...)
	}
	return result
}

// keepPromise makes an empty list of one that the client was promised, and that the server does not have.
func (m *message) keepPromise(answer wire.Frame) wire.Frame {
	if m.exchange.session.promisedLists.Load() && emptyLists[m.Method] != "" && answer.ErrorCode() == wire.CodeNoMethod {
		return wire.Result(m.ID, []byte(emptyLists[m.Method]))
	}
	return answer
}
