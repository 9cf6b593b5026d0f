package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func TestOneKeyCannotTakeAllSessions(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	server.visits = make(chan *visit, 2*gateway.MaxSessionsPerKey) // for the DELETEs at the end
	greedy, last := r.client("/mcp/shop").as(r.key("default", call.ScopeRead)), client{}
	for range gateway.MaxSessionsPerKey {
		last = greedy.session()
	}
	greedy.post(initialize).expect(http.StatusTooManyRequests, "DELETE")
	greedy.as(r.key("default", call.ScopeRead)).session()
	last.do(http.MethodDelete, "").expect(http.StatusNoContent)
	greedy.session()
}

func TestOpenRequestsAreCappedInASessionAndInAll(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	const wait = `{"jsonrpc":"2.0","id":1,"method":"resources/list"}`
	var batch *response
	for range 8 {
		batch = c.post("[" + strings.Repeat(wait+",", relay.MaxOpen/8-1) + wait + "]")
		server.next()
	}
	c.post(legacyCall(2, "get", "{}")).expect(http.StatusOK, "rate_limited")
	c.post(listTools).expect(http.StatusTooManyRequests)
	other := r.client("/mcp/shop").session()
	other.post(listTools).expect(http.StatusOK)

	r.gateway.Requests(fair.Caller{}, gateway.MaxRequests)
	other.post(listTools).expect(http.StatusServiceUnavailable, "too many requests")
	r.gateway.Requests(fair.Caller{}, -gateway.MaxRequests)
	batch.hangUp()
	testenv.Eventually(t, "room in the session", func() bool { return c.post(listTools).head().StatusCode == http.StatusOK }) //nolint:bodyclose // it ends with the test's context
}

func TestLargeResultsWaitForTheirCallersUnreadOnesAndForNobodyElses(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	full, large := r.client("/mcp/shop").as(r.key("default", call.ScopeRead)), result(1, strings.Repeat("x", 1<<20))
	keys, err := r.engine.Store.Keys(t.Context(), "default")
	must(t, err)
	release := r.gateway.FillUnread(keys[0].ID)
	ask := func(c client, answer string) *response {
		p := c.post(modernCall(1, "get", "{}"))
		go server.next().reply(http.StatusOK, answer)
		return p
	}
	waiting := ask(full, large)
	r.awaitRows(1)
	ask(full, result(1, "small")).expect(http.StatusOK, "small")
	same(t, ask(full.as(r.key("default", call.ScopeRead)), large).expect(http.StatusOK), large)
	select {
	case <-waiting.headed:
		t.Fatal("a large result passed its caller's limit")
	default:
	}
	release()
	same(t, waiting.expect(http.StatusOK), large)
}

func TestCallerWhoReadsLateLosesNoAnswerAndHoldsUpNobodyAtASharedProcess(t *testing.T) {
	needLargeResults(t)
	r, c := withChild(t, "sdk", setup{auth: "keys"}, modern)
	late := c.as(r.key("default", call.AllScopes))
	keys, err := r.engine.Store.Keys(t.Context(), "default")
	must(t, err)
	defer r.gateway.FillUnread(keys[0].ID)()
	other := c.as(r.key("default", call.AllScopes))
	want := other.call("large", "")

	whole := late.with("Accept", wire.TypeJSON).open("large", "")
	same(t, other.call("echo", "small"), "small")
	if resultText(wire.Split([]byte(whole.expect(http.StatusOK)))) != want {
		t.Error("the answer differs as JSON")
	}
	if resultText(late.open("large", "").message()) != want {
		t.Error("the answer differs as an event")
	}
}

func TestLargeResultsOfAllServersShareOneLimit(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	full, id := r.newCaller(r.client("/mcp/shop"), "default", 0)
	other, _ := r.newCaller(full, "default", 0)
	release, large := r.gateway.FillReading(id.ID), result(1, strings.Repeat("x", 1<<20))
	waiting := full.post(modernCall(1, "get", "{}"))
	go server.next().reply(http.StatusOK, large)
	served := other.post(modernCall(1, "get", "{}"))
	go server.next().reply(http.StatusOK, large)
	same(t, served.expect(http.StatusOK), large)
	if rows := r.awaitRows(1); rows[0].KeyID == id.ID {
		t.Fatal("a large result was read past the limit")
	}
	release()
	same(t, waiting.expect(http.StatusOK), large)
}
