package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/wire"
)

func TestSessionBelongsToItsKeyAndProfile(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "profiles: {few: {tools: [get]}}"})
	c := r.client("/mcp/shop/few").as(r.key("default", call.AllScopes)).session()
	widened := c
	widened.url = r.url + "/mcp/shop"
	for _, other := range []client{c.as(r.key("default", call.AllScopes)), widened, c.with(wire.HeaderSession, "made-up")} {
		other.post(legacyCall(1, "get", "{}")).expect(http.StatusNotFound)
		other.do(http.MethodGet, "").expect(http.StatusNotFound)
		other.do(http.MethodDelete, "").expect(http.StatusNotFound)
	}
	server.expectNothing()

	p := widened.post(modernCall(1, "get", "{}"))
	v := server.next()
	same(t, v.r.Header.Get(wire.HeaderSession), "")
	v.reply(http.StatusOK, result(1, "x"))
	p.expect(http.StatusOK)
	c.post(listTools).expect(http.StatusOK)
}

func TestSessionsAreCappedAndDeleteMakesRoom(t *testing.T) {
	r, server := scripted(t, setup{options: gateway.Options{MaxSessions: 1}})
	c := r.client("/mcp/shop").session()
	r.client("/mcp/shop").post(initialize).expect(http.StatusServiceUnavailable, "too many MCP sessions")
	p := c.post(legacyCall(1, "get", "{}"))
	server.next()
	c.do(http.MethodDelete, "").expect(http.StatusNoContent)
	same(t, p.expect(http.StatusOK), "")
	c.post(listTools).expect(http.StatusNotFound)
	r.client("/mcp/shop").session()
	r.expectRows("get cancelled 200")
}

func TestIdleSessionEndsAtTheServerToo(t *testing.T) {
	r, server := scripted(t, setup{options: gateway.Options{SessionIdle: time.Millisecond}})
	c := r.client("/mcp/shop").session()
	v := server.next()
	same(t, v.r.Method+" "+v.r.Header.Get(wire.HeaderSession), "DELETE s1")
	c.post(listTools).expect(http.StatusNotFound)
}

func TestSessionThatTheServerForgotIsNotFound(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	p := c.post(legacyCall(1, "get", "{}"))
	server.next().reply(http.StatusNotFound, "session not found")
	same(t, p.expect(http.StatusNotFound), "session not found")
	r.expectRows("get upstream_error 404")
	if len(server.visits) > 0 {
		t.Error("the gateway still took the session for open")
	}
}

func TestEachSessionHasItsOwnListAndListChangedRenewsIt(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{deny: No.}]"})
	a, b := r.client("/mcp/shop").session(), r.client("/mcp/shop").session()
	expectListings := func(c client, want int64) {
		t.Helper()
		c.post(legacyCall(1, "get", "{}")).expect(http.StatusOK, "No.")
		if got := server.listings.Load(); got != want {
			t.Fatalf("%d listings, want %d", got, want)
		}
	}
	expectListings(a, 1)
	expectListings(b, 2)
	p := a.do(http.MethodGet, "")
	const changed = "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n"
	server.next().stream(changed)
	same(t, p.event(), changed)
	expectListings(b, 2)
	expectListings(a, 3)
}

func TestSessionLimitFallsBackToTheKey(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "profiles: {all: {}}", config: "rules: [{limit: {calls: 1, per: session}}]"})
	one, two := r.key("default", call.ScopeRead), r.key("default", call.ScopeRead)
	for _, secret := range []string{one, two} {
		p := r.client("/mcp/shop").as(secret).post(modernCall(1, "get", "{}"))
		server.next().reply(http.StatusOK, result(1, "x"))
		same(t, p.expect(http.StatusOK), result(1, "x"))
	}
	r.client("/mcp/shop/all").as(one).post(legacyCall(1, "get", "{}")).expect(http.StatusOK, "rate limit")
}

func TestRevocationEndsAKeysStreamsAndHeldCalls(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", config: "rules: [{approval: true}]"})
	c := r.client("/mcp/shop").as(r.key("default", call.AllScopes)).session()
	listening := c.do(http.MethodGet, "")
	server.next().stream(":\n\n")
	held := c.post(legacyCall(1, "delete", "{}"))
	r.pending()
	keys, err := r.engine.Store.Keys(t.Context(), "default")
	must(t, err)
	_, err = r.engine.Store.RevokeKey(t.Context(), "default", keys[0].ID, "tester")
	must(t, err)
	held.expect(http.StatusOK)
	listening.expect(http.StatusOK)
	r.expectRows("delete cancelled 200")
	server.expectNothing()
}
