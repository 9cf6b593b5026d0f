package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const everyonesID = "9007199254741235"

// withChild returns a client of a stdio server, in a session if it is legacy.
func withChild(t *testing.T, kind string, s setup, revision string) (*rig, client) {
	t.Parallel()
	s.child, s.config = kind, "rules: [{limit: none}]"
	r := start(t, s)
	c := r.client("/mcp/shop")
	if revision == legacy {
		c = c.session()
		c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).expect(http.StatusAccepted)
	}
	return r, c
}

func needLargeResults(t *testing.T) {
	testenv.Slow(t)
	if testing.Short() {
		t.Skip("under the race detector, tens of megabytes outlast the gateway's own deadlines")
	}
}

func eachEra(t *testing.T, test func(t *testing.T, r *rig, c client, revision string)) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			r, c := withChild(t, "sdk", setup{}, revision)
			test(t, r, c, revision)
		})
	}
}

// frame is a call whose id and progress token are everyone's.
func (c client) frame(tool, text string) string {
	meta := `"_meta":{"progressToken":"p"}`
	if c.header.Get(wire.HeaderSession) == "" {
		meta = strings.Replace(modernMeta, "{", `{"progressToken":"p","io.modelcontextprotocol/logLevel":"info",`, 1)
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":{"text":%q},%s}}`, everyonesID, tool, text, meta)
}

// open returns once the reply has begun.
func (c client) open(tool, text string) *response {
	p := c.post(c.frame(tool, text))
	<-p.headed
	return p
}

// call returns the text of a result.
func (c client) call(tool, text string) string {
	c.t.Helper()
	return resultText(wire.Split([]byte(c.with("Accept", wire.TypeJSON).open(tool, text).expect(http.StatusOK))))
}

func resultText(f wire.Frame) string {
	for block := range wire.Items(wire.Get(f.Result, "content")) {
		return wire.String(wire.Get(block, "text"))
	}
	return string(f.Raw)
}

// message returns the next in a stream, but for decklog's own logs.
func (p *response) message() wire.Frame {
	p.t.Helper()
	for {
		if _, data, _ := strings.Cut(p.event(), "data: "); data != "" && !strings.Contains(data, `"logger":"decklog"`) {
			return wire.Split([]byte(data))
		}
	}
}

func connectSDK(t *testing.T, c client, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	sdk := mcp.NewClient(&mcp.Implementation{Name: "t", Version: "1"}, options)
	sdk.AddRoots(&mcp.Root{URI: "file:///notes"}) //nolint:staticcheck // legacy servers still ask
	session, err := sdk.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: c.url}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(t, err)
	t.Cleanup(func() { session.Close() })
	same(t, session.InitializeResult().ProtocolVersion, cmp.Or(revision, legacy))
	return session
}

func TestSDKClientOfAProcess(t *testing.T) {
	eachEra(t, func(t *testing.T, _ *rig, c client, revision string) {
		changed := make(chan struct{}, 100)
		session := connectSDK(t, c, revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
		})
		call := func(tool, text string) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: childInput{text}})
			must(t, err)
			return result.Content[0].(*mcp.TextContent).Text
		}
		long := strings.Repeat("línea\n", 50_000)
		same(t, call("echo", long), long)
		if revision == legacy {
			same(t, call("roots", ""), "file:///notes")
		}
		// The client subscribes in the background, so the first change may be too early.
		testenv.Eventually(t, "the list changed", func() bool {
			call("grow", "more")
			select {
			case <-changed:
				return true
			case <-time.After(200 * time.Millisecond):
				return false
			}
		})
	})
}

func TestClientFallsBackToALegacyProcess(t *testing.T) {
	testenv.Slow(t)
	for _, kind := range []string{"refuses", "exits", "silent"} {
		t.Run(kind, func(t *testing.T) {
			_, c := withChild(t, kind, setup{}, modern)
			c.post(string(wire.Discover(wire.ID("1")).Raw)).expect(http.StatusBadRequest, `"id":1,`)
			connectSDK(t, c, "", nil)
		})
	}
}

func TestScriptWithNoHandshakeOrAcceptGetsPlainJSON(t *testing.T) {
	_, c := withChild(t, "lenient", setup{}, modern)
	frame := c.with(wire.HeaderSession, "none").frame("pid", "")
	first := c.plain().post(frame).expect(http.StatusOK, `{"id":`+everyonesID+`,"result"`)
	same(t, c.plain().post(frame).expect(http.StatusOK), first)
}

func TestCallersWithOneIDNeverCross(t *testing.T) {
	eachEra(t, func(t *testing.T, _ *rig, c client, _ string) {
		streams := map[string]*response{"ann": c.open("hold", "ann"), "bob": c.open("hold", "bob")}
		c.call("release", "")
		for name, p := range streams {
			progress, answer := p.message(), p.message()
			same(t, string(wire.Get(progress.Params, "progressToken"))+wire.String(wire.Get(progress.Params, "message")), `"p"`+name)
			same(t, string(answer.ID)+resultText(answer), everyonesID+name)
		}
	})
}

func TestEachEraCancelsAtAProcessInItsOwnWay(t *testing.T) {
	eachEra(t, func(t *testing.T, _ *rig, c client, revision string) {
		closed := c.post(strings.Replace(c.frame("hold", "closed"), everyonesID, "2", 1))
		closed.message()
		closed.hangUp()
		if revision == modern {
			same(t, c.call("cancelled", ""), "closed")
			return
		}
		c.open("hold", "posted").hangUp()
		c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled",` + "\n" + `"params":{"requestId":` + everyonesID + `}}`).expect(http.StatusAccepted)
		same(t, c.call("cancelled", ""), "posted")
	})
}

func TestSubscriptionsKeepTheirCallersIDs(t *testing.T) {
	_, c := withChild(t, "sdk", setup{}, modern)
	expect := func(p *response, id, method string) {
		f := p.message()
		same(t, f.Method+string(wire.Get(f.Params, "_meta", wire.MetaSubscription)), method+id)
	}
	streams := map[string]*response{}
	for _, id := range []string{`"mine"`, "2"} {
		streams[id] = c.post(`{"jsonrpc":"2.0","id":` + id + `,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` + modernMeta + `}}`)
		expect(streams[id], id, "notifications/subscriptions/acknowledged")
	}
	c.call("grow", "more")
	for id, p := range streams {
		expect(p, id, wire.MethodListChanged)
	}
}

func TestSharedProcessLogsOnlyToALoneCaller(t *testing.T) {
	_, c := withChild(t, "sdk", setup{}, modern)
	same(t, wire.String(wire.Get(c.open("log", "mine").message().Params, "data")), "mine")
	other := c.open("hold", "")
	c.call("log", "private")
	c.call("release", "")
	holds(t, other.expect(http.StatusOK), "private", false)
}

func TestSlowCallerHoldsUpNobody(t *testing.T) {
	needLargeResults(t)
	_, c := withChild(t, "sdk", setup{}, modern)
	unread := c.open("flood", "")
	c.call("cancelled", "")
	if body := unread.expect(http.StatusOK, "done"); len(body) > 20<<20 {
		t.Errorf("%d bytes of 24 MiB were kept", len(body))
	}
}

func TestOversizeAnswerFailsOnlyItsCall(t *testing.T) {
	needLargeResults(t)
	_, c := withChild(t, "huge", setup{}, legacy)
	c.open("huge", "").expect(http.StatusOK, "too_large")
	c.post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`).expect(http.StatusOK)
}

func TestStatusesOfAProcess(t *testing.T) {
	r, session := withChild(t, "sdk", setup{}, legacy)
	none := r.client("/mcp/shop")
	request := func(method, meta string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + meta + `}}`
	}
	none.post(request("nothing/here", modernMeta)).expect(404, "-32601")
	none.post(request("tools/list", strings.Replace(modernMeta, modern, "2099-01-01", 1))).expect(400, "-32022")
	none.post(request("tools/list", "")).expect(400, "initialize")
	none.post("["+listTools+"]").expect(400, "needs a legacy session")
	none.do(http.MethodGet, "").expect(405)
	none.do(http.MethodDelete, "").expect(405)
	session.post(request("nothing/here", "")).expect(200, "-32601")
	session.with(wire.HeaderVersion, "1999-01-01").post(listTools).expect(400)
	session.post(`[{"jsonrpc":"2.0","id":"a","method":"ping"},`+"\n"+`{"jsonrpc":"2.0","id":"a","method":"ping"}]`).expect(200, `},{"jsonrpc":"2.0","id":"a"`)
	session.post("{\n\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"ping\"}").expect(200, "result")
	listening := session.do(http.MethodGet, "")
	<-listening.headed
	session.do(http.MethodDelete, "").expect(204)
	listening.expect(200)
	session.do(http.MethodGet, "").expect(404)
}

func TestProcessesAreCappedAndAnIdleOneGivesWay(t *testing.T) {
	r, ann := withChild(t, "sdk", setup{options: gateway.Options{MaxChildren: 2}}, legacy)
	bob := r.client("/mcp/shop").session()
	if ann.call("pid", "") == bob.call("pid", "") {
		t.Error("two sessions share a process")
	}
	r.client("/mcp/shop").post(initialize).expect(http.StatusServiceUnavailable, "limit of 2")
	<-ann.do(http.MethodGet, "").headed
	testenv.Eventually(t, "room for a third", func() bool {
		r.gateway.Age(2 * time.Minute)
		return r.client("/mcp/shop").post(initialize).head().StatusCode == http.StatusOK //nolint:bodyclose // it ends with the test's context
	})
	ann.call("echo", "her open stream kept her session")
	bob.open("echo", "").expect(http.StatusNotFound)
}

func TestProcessExits(t *testing.T) {
	eachEra(t, func(t *testing.T, _ *rig, c client, revision string) {
		first, held := c.call("pid", ""), c.open("hold", "")
		c.open("exit", "").expect(http.StatusOK, "may still have taken effect")
		held.expect(http.StatusOK, "may still have taken effect")
		if revision == legacy {
			c.open("echo", "").expect(http.StatusNotFound)
		} else if pid := c.call("pid", ""); pid == first || strings.Contains(pid, " ") {
			t.Errorf("the process was not restarted: %s", pid)
		}
	})
}

func TestStrayOutputOfAProcessIsMasked(t *testing.T) {
	r, c := withChild(t, "sdk", setup{}, modern)
	c.call("print", "ready for alice@example.com")
	r.stop()
	holds(t, r.stderr.String(), "ready for", true)
	holds(t, r.stderr.String(), "alice@", false)
}

func TestCredentialOfAServerAddedLaterReachesNoProcess(t *testing.T) {
	t.Setenv("BILLING_PASS", "quince")
	s := setup{child: "sdk"}
	r := start(t, s)
	same(t, r.client("/mcp/shop").session().call("env", "BILLING_PASS"), "quince")
	s.config = `  billing: {url: "http://127.0.0.1:1", headers: {Authorization: "${BILLING_PASS}"}}`
	must(t, os.WriteFile(r.home.Config(), s.yaml(), 0o600))
	testenv.Eventually(t, "the reload", func() bool { return len(r.engine.Guard.Settings().Config.Servers) == 2 })
	same(t, r.client("/mcp/shop").session().call("env", "BILLING_PASS"), "")
}
