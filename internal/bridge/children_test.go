package bridge

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func connect(t *testing.T, c *Children, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "t", Version: "1"}, options)
	client.AddRoots(&mcp.Root{URI: "file:///notes"}) //nolint:staticcheck // legacy servers still ask
	transport := &mcp.StreamableClientTransport{Endpoint: "http://child/", HTTPClient: &http.Client{Transport: c}}
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func TestSDKClient(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		changed := make(chan struct{}, 100)
		session := connect(t, newChildren(t, "sdk", Options{}), revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
		})
		if got := session.InitializeResult().ProtocolVersion; got != revision {
			t.Errorf("agreed on %s", got)
		}
		call := func(tool, text string) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: words{text}})
			if err != nil {
				t.Fatal(err)
			}
			return result.Content[0].(*mcp.TextContent).Text
		}
		if long := strings.Repeat("línea\n", 50_000); call("echo", long) != long {
			t.Error("a long text changed")
		}
		if revision == legacy && call("roots", "") != "file:///notes" {
			t.Error("the server's request did not reach the client")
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

func TestClientFallsBackToALegacyServer(t *testing.T) {
	for _, kind := range []string{"refuses", "exits", "silent"} {
		t.Run(kind, func(t *testing.T) {
			c := newChildren(t, kind, Options{probeWait: 50 * time.Millisecond})
			me := newCaller(t, c, modern)
			if r := me.must(me.post(`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{` + modernMeta + `}}}`)); r.StatusCode != http.StatusBadRequest {
				t.Errorf("the probe gave %d", r.StatusCode)
			}
			if got := connect(t, c, "", nil).InitializeResult().ProtocolVersion; got != legacy {
				t.Errorf("agreed on %s", got)
			}
			if kind != "silent" {
				testenv.Eventually(t, "only the session's child is left", func() bool { return c.count() == 1 })
			}
		})
	}
}

func TestScriptWithNoHandshakeOrAcceptGetsPlainJSON(t *testing.T) {
	c := newChildren(t, "lenient", Options{})
	call := func() string {
		response, err := (&http.Client{Transport: c}).Post("http://child/", typeJSON, strings.NewReader(caller{session: "none"}.frame("pid", "")))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	if first := call(); !strings.HasPrefix(first, `{"id":9007199254741235,"result"`) || call() != first {
		t.Errorf("got %s, or the next call went to another process", first)
	}
}

func TestCallersWithOneIDNeverCross(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		me := newCaller(t, newChildren(t, "sdk", Options{}), revision)
		streams := map[string]*wire.EventReader{}
		for _, name := range []string{"ann", "bob"} {
			streams[name] = wire.NewEventReader(me.open("hold", name).Body)
		}
		me.call("release", "")
		for name, events := range streams {
			progress, answer := me.next(events), me.next(events)
			if wire.String(wire.Get(progress.Params, "message")) != name || string(wire.Get(progress.Params, "progressToken")) != `"p"` {
				t.Errorf("%s got %s", name, progress.Raw)
			}
			if resultText(answer) != name || string(answer.ID) != "9007199254741235" {
				t.Errorf("%s got %s", name, answer.Raw)
			}
			if _, err := events.Next(); !errors.Is(err, io.EOF) {
				t.Errorf("the stream ended with %v", err)
			}
		}
	})
}

func TestEachEraCancelsInItsOwnWay(t *testing.T) {
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9007199254741235`
	c := newChildren(t, "sdk", Options{})

	me := newCaller(t, c, modern)
	me.open("hold", "posted")
	me.must(me.post(cancel + `,"_meta":{` + modernMeta + `}}}`))
	me.open("hold", "closed").Body.Close()
	if got := me.call("cancelled", ""); got != "closed" {
		t.Errorf("modern: %q was cancelled", got)
	}

	me = newCaller(t, c, legacy)
	me.must(me.post(strings.Replace(me.frame("hold", "closed"), "9007199254741235", "2", 1))).Body.Close()
	me.open("hold", "posted").Body.Close()
	me.must(me.post(cancel + `}}`))
	if got := me.call("cancelled", ""); got != "posted" {
		t.Errorf("legacy: %q was cancelled", got)
	}
}

func TestSubscriptionsKeepTheirCallersIDs(t *testing.T) {
	me := newCaller(t, newChildren(t, "sdk", Options{}), modern)
	streams := map[string]*wire.EventReader{}
	for _, id := range []string{`"mine"`, "2"} {
		streams[id] = wire.NewEventReader(me.must(me.post(`{"jsonrpc":"2.0","id":` + id +
			`,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},"_meta":{` + modernMeta + `}}}`)).Body)
	}
	me.call("grow", "more")
	for id, events := range streams {
		for _, method := range []string{"notifications/subscriptions/acknowledged", wire.MethodListChanged} {
			if f := me.next(events); f.Method != method || string(subscriptionID(f.Params)) != id {
				t.Errorf("subscription %s got %s", id, f.Raw)
			}
		}
	}
}

func TestSharedChildLogsOnlyToALoneCaller(t *testing.T) {
	me := newCaller(t, newChildren(t, "sdk", Options{}), modern)
	if f := me.next(wire.NewEventReader(me.open("log", "mine").Body)); wire.String(wire.Get(f.Params, "data")) != "mine" {
		t.Errorf("got %s", f.Raw)
	}
	other := me.open("hold", "")
	me.call("log", "private")
	me.call("release", "")
	if body, _ := io.ReadAll(other.Body); strings.Contains(string(body), "private") {
		t.Errorf("another caller got %s", body)
	}
}

func TestSlowCallerHoldsUpNobody(t *testing.T) {
	me := newCaller(t, newChildren(t, "sdk", Options{}), modern)
	unread := me.open("flood", "")
	me.call("cancelled", "")
	body, err := io.ReadAll(unread.Body)
	if err != nil || len(body) > 5*streamRoom/2 || !strings.Contains(string(body[len(body)-200:]), "done") {
		t.Errorf("%d bytes were kept, and the error is %v", len(body), err)
	}
}

func TestOversizeAnswerFailsOnlyItsCall(t *testing.T) {
	me := newCaller(t, newChildren(t, "huge", Options{}), legacy)
	if _, err := me.post(me.frame("huge", "")); !errors.Is(err, guard.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if r := me.must(me.post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)); r.StatusCode != http.StatusOK {
		t.Errorf("the session then gave %d", r.StatusCode)
	}
}

func TestStatuses(t *testing.T) {
	c := newChildren(t, "sdk", Options{})
	session := newCaller(t, c, legacy).session
	request := func(method, meta string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{"_meta":{` + meta + `}}}`
	}
	for _, test := range []struct {
		method, session, body string
		status                int
		says                  string
	}{
		{"POST", "", request("nothing/here", modernMeta), 404, "-32601"},
		{"POST", "", request("tools/list", strings.Replace(modernMeta, modern, "2099-01-01", 1)), 400, "-32022"},
		{"POST", "", request("tools/list", ""), 400, "initialize"},
		{"POST", "", `{"id":1,`, 400, "-32700"},
		{"GET", "", "", 405, ""},
		{"POST", "unknown", request("tools/list", ""), 404, ""},
		{"POST", session, request("nothing/here", ""), 200, "-32601"},
		{"POST", session, `[{"jsonrpc":"2.0","id":"a","method":"ping"},` + "\n" + `{"jsonrpc":"2.0","id":"a","method":"ping"}]`, 200, `},{"jsonrpc":"2.0","id":"a"`},
		{"POST", session, "{\n\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"ping\"}", 200, "result"},
		{"DELETE", session, "", 204, ""},
		{"GET", session, "", 404, ""},
	} {
		me := caller{t, c, test.session}
		response := me.must(me.do(test.method, test.body))
		if body, _ := io.ReadAll(response.Body); response.StatusCode != test.status || !strings.Contains(string(body), test.says) {
			t.Errorf("%s %s gave %d: %s", test.method, test.body, response.StatusCode, body)
		}
	}
}

func TestSessionsAreCappedAndExpire(t *testing.T) {
	c := newChildren(t, "sdk", Options{MaxSessions: 2})
	ann, bob := newCaller(t, c, legacy), newCaller(t, c, legacy)
	if ann.call("pid", "") == bob.call("pid", "") {
		t.Error("two sessions share a child")
	}
	if r := ann.must(ann.post(initialize)); r.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("a third session gave %d", r.StatusCode)
	}
	age := func(by time.Duration) (all []*session) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, s := range c.sessions {
			s.mu.Lock()
			s.lastUsed, all = time.Now().Add(-by), append(all, s)
			s.mu.Unlock()
		}
		return all
	}
	ann.must(ann.do(http.MethodGet, ""))
	age(2 * evictAfter)
	cyd := newCaller(t, c, legacy)
	for _, s := range age(defaultIdle) {
		s.expiry.Reset(0)
	}
	testenv.Eventually(t, "the idle children are gone", func() bool { return c.count() == 1 })
	ann.call("echo", "her open stream kept her session")
	for _, gone := range []caller{bob, cyd} {
		if r := gone.open("echo", ""); r.StatusCode != http.StatusNotFound {
			t.Errorf("an ended session gave %d", r.StatusCode)
		}
	}
}

func TestChildExits(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		me := newCaller(t, newChildren(t, "sdk", Options{}), revision)
		first, held := me.call("pid", ""), me.open("hold", "")
		if _, err := me.post(me.frame("exit", "")); !errors.Is(err, guard.ErrServerGone) {
			t.Errorf("the call gave %v", err)
		}
		if _, err := io.ReadAll(held.Body); !errors.Is(err, guard.ErrServerGone) {
			t.Errorf("the open stream gave %v", err)
		}
		if revision == modern && me.call("pid", "") == first {
			t.Error("the child was not restarted")
		}
		if r := me.open("echo", ""); revision == legacy && r.StatusCode != http.StatusNotFound {
			t.Errorf("the session gave %d", r.StatusCode)
		}
	})
}

func TestRestartsBackOff(t *testing.T) {
	c := NewChildren(Options{Command: []string{"no-such-server"}})
	defer c.Close(t.Context())
	me := newCaller(t, c, modern)
	if _, err := me.post(me.frame("echo", "")); !errors.Is(err, guard.ErrUnreached) || !strings.Contains(err.Error(), "no-such-server") {
		t.Errorf("got %v", err)
	}
	for range 20 {
		c.modern.after(0)
	}
	if _, err := me.post(me.frame("echo", "")); !errors.Is(err, errPausing) || c.modern.pause != longestPause {
		t.Errorf("got %v, with a pause of %v", err, c.modern.pause)
	}
	if c.modern.after(2 * steadyAfter); c.modern.notBefore.After(time.Now()) {
		t.Error("a child that had lasted is not restarted at once")
	}
}

func TestCloseLeavesNoChildAndStrayOutputIsMasked(t *testing.T) {
	var stderr testenv.Buffer
	c := newChildren(t, "sdk", Options{Stderr: &stderr})
	me := newCaller(t, c, modern)
	me.call("print", "ready for alice@example.com")
	held := newCaller(t, c, legacy).open("hold", "")
	c.Close(t.Context())
	if got := stderr.String(); !strings.Contains(got, "ready for") || strings.Contains(got, "alice@") {
		t.Errorf("stderr has %q", got)
	}
	_, _ = io.Copy(io.Discard, held.Body) // it ends, one way or the other
	if _, err := me.post(me.frame("echo", "")); err == nil || c.count() != 0 {
		t.Errorf("after Close: error %v and %d children", err, c.count())
	}
}

func BenchmarkChildren(b *testing.B) {
	for _, revision := range []string{legacy, modern} {
		b.Run(revision, func(b *testing.B) {
			me := newCaller(b, newChildren(b, "sdk", Options{}), revision)
			me.call("echo", "warm")
			for b.Loop() {
				me.call("echo", "hello")
			}
		})
	}
}
