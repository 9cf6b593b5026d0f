package gateway_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/testenv"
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
	last.do(http.MethodDelete, "").expect(http.StatusAccepted)
	greedy.session()
}

func TestOpenRequestsAreCappedInASessionAndInAll(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	const wait = `{"jsonrpc":"2.0","id":1,"method":"resources/list"}`
	var batch *response
	for range 8 {
		batch = c.post("[" + strings.Repeat(wait+",", gateway.MaxOpen/8-1) + wait + "]")
		server.next()
	}
	c.post(legacyCall(2, "get", "{}")).expect(http.StatusOK, "rate_limited")
	c.post(listTools).expect(http.StatusTooManyRequests)
	other := r.client("/mcp/shop").session()
	other.post(listTools).expect(http.StatusOK)

	r.gateway.Requests(gateway.MaxRequests)
	other.post(listTools).expect(http.StatusServiceUnavailable, "too many requests")
	r.gateway.Requests(-gateway.MaxRequests)
	batch.hangUp()
	testenv.Eventually(t, "room in the session", func() bool { return c.post(listTools).head().StatusCode == http.StatusOK }) //nolint:bodyclose // it ends with the test's context
}

func TestLargeResultsWaitForRoomAndSmallOnesDoNot(t *testing.T) {
	r, server := scripted(t, setup{})
	c, large := r.client("/mcp/shop"), result(1, strings.Repeat("x", 1<<20))
	r.gateway.Results("shop", bridge.RoomSize)

	first := c.post(modernCall(1, "get", "{}"))
	halfSent := server.next().stream("data: " + large)
	testenv.Eventually(t, "the overdraft", func() bool { _, overdrawn := r.gateway.Results("shop", 0); return overdrawn })
	second := c.post(modernCall(1, "get", "{}"))
	go server.next().reply(http.StatusOK, large)
	small := c.post(modernCall(1, "get", "{}"))
	server.next().reply(http.StatusOK, result(1, "x"))
	small.expect(http.StatusOK)
	select {
	case <-second.headed:
		t.Fatal("a large result passed with no room for it")
	case <-time.After(200 * time.Millisecond):
	}

	halfSent.stream("\n\n") // the stream stays open, and must not keep its share
	same(t, first.event(), "data: "+large+"\n\n")
	same(t, second.expect(http.StatusOK), large)
	r.gateway.Results("shop", -bridge.RoomSize)
	third := c.post(modernCall(1, "get", "{}"))
	go server.next().reply(http.StatusOK, large)
	same(t, third.expect(http.StatusOK), large)
	testenv.Eventually(t, "all room is free", func() bool { held, overdrawn := r.gateway.Results("shop", 0); return held == 0 && !overdrawn })
}
