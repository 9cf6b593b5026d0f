package relay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// untilSignIn returns the result that stands in for a server which waits for a
// sign-in, or nil. A stdio client drops a server whose handshake or list fails, and
// tells its agent nothing. The guard sees none of these, so it names and pins nothing by them.
func untilSignIn(request wire.Frame, cause error) []byte {
	denial, denied := errors.AsType[*upstream.Denial](cause)
	if !denied || !denial.OAuth {
		return nil
	}
	advice := wire.Quote("This server's tools need a sign-in, and appear after it. " + denial.Remedy)
	switch request.Method {
	case wire.MethodInitialize:
		revision := wire.Revision(wire.String(wire.Get(request.Params, "protocolVersion")))
		if revision.Modern() || !slices.Contains(wire.Revisions, revision) {
			revision = wire.Revisions[slices.IndexFunc(wire.Revisions, func(r wire.Revision) bool { return !r.Modern() })]
		}
		return fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"decklog","version":"0"},"instructions":%s}`, revision, advice)
	case wire.MethodList:
		return fmt.Appendf(nil, `{"tools":[{"name":"sign_in_needed","description":%s,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`, advice)
	case wire.MethodPing:
		return []byte("{}")
	}
	return nil
}
