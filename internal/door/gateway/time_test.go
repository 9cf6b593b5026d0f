package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/wire"
)

const (
	soonOver  = "rules: [{timeout: 500ms}]"
	cancelOne = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	primer    = "id: a\ndata:\n\n"
)

func (c client) resume() *response { return c.with(wire.HeaderLastEvent, "a").do(http.MethodGet, "") }

func TestModernServerIsToldByClosingItsResponse(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{tool: delete, timeout: 500ms}]"})
	c := r.client("/mcp/shop")
	p := c.post(modernCall(1, "delete", "{}"))
	receive(t, server.next().r.Context().Done())
	p.expect(http.StatusOK, "timeout", `"resultType":"complete"`)

	p = c.post(modernCall(1, "get", "{}"))
	v := server.next()
	p.hangUp()
	receive(t, v.r.Context().Done())
	r.awaitRows(2) // or stopping could end the call first
	r.expectRows("delete timeout 200", "get cancelled 200")
	server.expectNothing()
}

func TestLegacyTimeoutCancelsAndNotesTheLateAnswer(t *testing.T) {
	r, server := scripted(t, setup{config: soonOver})
	p := r.client("/mcp/shop").session().post(legacyCall(1, "delete", "{}"))
	v := server.next()
	p.expect(http.StatusOK, "timeout")
	told := server.next()
	same(t, told.r.Header.Get(wire.HeaderSession)+string(told.Params), `s1{"requestId":1,"reason":"timeout"}`)
	v.reply(http.StatusOK, result(1, "late"))
	r.awaitTrail(r.awaitRows(1)[0], "intent delete", "outcome delete unknown", "late delete succeeded")
	r.expectRows("delete timeout 200")
}

func TestAnIDThatAServerWouldRoundToAnotherIsReplaced(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	first := c.post(legacyCall(1<<53+1, "get", "{}"))
	waiting := server.next()
	second := c.post(legacyCall(1<<53, "get", "{}"))
	v := server.next()
	if v.ID[0] != '"' {
		t.Fatalf("the server got the id %s", v.ID)
	}
	v.reply(http.StatusOK, `{"jsonrpc":"2.0","id":`+string(v.ID)+`,"result":{"n":2}}`)
	second.expect(http.StatusOK, `"id":9007199254740992,"result":{"n":2}`)
	waiting.reply(http.StatusOK, result(1<<53, "first"))
	first.expect(http.StatusOK, `"id":9007199254740993`, "first")
}

func TestLegacyCallIsCancelledByNotificationAndNotByDisconnect(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "get", "{}"))
	server.next()
	c.post(cancelOne).expect(http.StatusAccepted)
	same(t, string(server.next().Raw), cancelOne)
	same(t, p.expect(http.StatusOK), "")

	p = c.post(legacyCall(2, "get", "{}"))
	v := server.next().stream(":\n\n")
	p.event()
	p.hangUp()
	c.post(listTools).expect(http.StatusOK)
	v.stream("data: " + result(2, "x") + "\n\n").end()
	r.awaitRows(2)
	r.expectRows("get cancelled 200", "get ok 200")
}

func TestAnswerOnALaterStreamEndsItsCallAndIsMaskedEveryTime(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{mask_result: all}]"})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "get", "{}"))
	server.next().stream(primer).end()
	same(t, p.expect(http.StatusOK), primer)
	for range 2 {
		p = c.resume()
		v := server.next()
		same(t, v.r.Header.Get(wire.HeaderLastEvent), "a")
		v.stream("id: b\ndata: " + result(1, "write to ada@example.org") + "\n\ndata: " + result(9, "unasked") + "\n\n").end()
		got := p.expect(http.StatusOK, "id: b\n", "write to")
		holds(t, got, "ada@", false)
		holds(t, got, "unasked", false)
	}
	r.expectRows("get ok 200")
}

func TestTimeoutReachesAResumedStream(t *testing.T) {
	r, server := scripted(t, setup{config: soonOver})
	c := r.client("/mcp/shop").session()
	p := c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","_meta":{"progressToken":7}}}`)
	server.next().stream(primer).end()
	p.expect(http.StatusOK)
	same(t, server.next().Method, wire.MethodCancelled)
	r.awaitRows(1) // the server is told before the call is ended
	p = c.resume()
	server.next().stream("data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{\"progressToken\":7}}\n\ndata: " + result(1, "belated") + "\n\n").end()
	got := p.expect(http.StatusOK, "timeout")
	holds(t, got, "belated", false)
	holds(t, got, "progress", false)
	r.expectRows("get timeout 200")
}

func TestResumingLetsGoOfTheAbandonedStream(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "delete", "{}"))
	first := server.next().stream(primer)
	p.event()
	p.hangUp()
	p = c.resume()
	v := server.next()
	for ; first.r.Context().Err() == nil; v = server.next() {
		v.reply(http.StatusConflict, "the stream is still open")
	}
	v.stream("id: b\ndata: " + result(1, "done") + "\n\n").end()
	p.expect(http.StatusOK, "done")
	r.expectRows("delete ok 200")
}

func TestServerThatDiesMidStreamEndsItsCallAtOnce(t *testing.T) {
	r, server := scripted(t, setup{})
	p := r.client("/mcp/shop").session().post(legacyCall(1, "get", "{}"))
	server.next().stream(primer)
	p.event()
	server.Config.SetKeepAlivesEnabled(false)
	server.Listener.Close()
	server.CloseClientConnections()
	holds(t, p.event(), "upstream_unavailable", true)
	r.expectRows("get upstream_unavailable 200")
}

func TestHeldCallIsKeptAliveAndRunsOnlyIfStillWanted(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{tool: delete, approval: true}]"})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "delete", `{"id":1}`))
	same(t, p.event(), wire.KeepAlive)
	r.decide(r.pending(), true)
	server.next().reply(http.StatusOK, result(1, "gone"))
	for event := p.event(); event != "event: message\ndata: "+result(1, "gone")+"\n\n"; event = p.event() {
		same(t, event, wire.KeepAlive)
	}

	for i, cancel := range []func(){func() { c.post(cancelOne).expect(http.StatusAccepted) }, func() { p.hangUp() }} {
		p = c.post(legacyCall(1, "delete", `{"id":`+"23"[i:i+1]+`}`))
		id := r.pending()
		cancel()
		r.awaitRows(2 + i)
		r.decide(id, true)
	}
	r.expectRows("delete ok 200", "delete cancelled 200", "delete cancelled 200")
	server.expectNothing()
}

func TestDrainFinishesRunningCallsAndRefusesTheRest(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{tool: delete, approval: true}]", drain: patience})
	c := r.client("/mcp/shop").session()
	running := c.post(legacyCall(1, "get", "{}"))
	v := server.next()
	listening := c.do(http.MethodGet, "")
	server.next().stream(":\n\n")
	held := c.post(legacyCall(2, "delete", "{}"))
	r.pending()
	go r.stop()
	held.expect(http.StatusOK, "did not run")
	r.client("/readyz").do(http.MethodGet, "").expect(http.StatusServiceUnavailable)
	r.client("/healthz").do(http.MethodGet, "").expect(http.StatusOK)
	c.post(legacyCall(3, "get", "{}")).expect(http.StatusServiceUnavailable)
	v.reply(http.StatusOK, result(1, "x"))
	same(t, running.expect(http.StatusOK), result(1, "x"))
	listening.expect(http.StatusOK)
	r.expectRows("get ok 200", "delete upstream_unavailable 200")
}

func TestDrainAnswersCallsThatOutlastIt(t *testing.T) {
	r, server := scripted(t, setup{})
	p := r.client("/mcp/shop").session().post(legacyCall(1, "delete", "{}"))
	server.next()
	r.expectRows("delete upstream_unavailable 200")
	p.expect(http.StatusOK, "may still have taken effect")
}

func TestAnOldAnswerIsNeverReplayedAsThatOfANewCall(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{tool: get, mask_result: all}]"})
	c := r.client("/mcp/shop").session()
	old := "id: b\ndata: " + result(1, "write to ada@example.org") + "\n\n"
	for id := 1; id <= 300; id++ { // more than a session keeps in mind
		p := c.post(legacyCall(id, "get", "{}"))
		v := server.next()
		same(t, string(v.ID), fmt.Sprint(id))
		v.stream(strings.Replace(old, `"id":1`, `"id":`+string(v.ID), 1)).end()
		p.expect(http.StatusOK, "write to")
	}
	unmasked := c.post(legacyCall(1, "delete", "{}"))
	v := server.next()
	p := c.resume()
	server.next().stream(old).end()
	holds(t, p.expect(http.StatusOK), "write to", false)
	v.reply(http.StatusOK, result(v.ID, "gone"))
	same(t, unmasked.expect(http.StatusOK), result(1, "gone"))
}

func TestCallThatIsOnlyAcceptedIsAnsweredOnTheGETStream(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "get", "{}"))
	server.next().reply(http.StatusAccepted, "")
	p.expect(http.StatusAccepted)
	p = c.do(http.MethodGet, "")
	server.next().stream("data: " + result(1, "later") + "\n\n").end()
	p.expect(http.StatusOK, "later")
	r.expectRows("get ok 200")
}
