package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

// withIssuer returns a gateway that takes tokens, and a function that gives one with these claims.
func withIssuer(t *testing.T) (*rig, *script, func(map[string]any) string) {
	issuer := accesstest.NewIssuer(t)
	r, server := scripted(t, setup{auth: fmt.Sprintf("{oidc: {issuer: %q, audience: %q}}", issuer.URL, accesstest.Audience)})
	return r, server, func(claims map[string]any) string { return issuer.Token(t, claims) }
}

func TestCallBeyondATokensScopesIs403WithARow(t *testing.T) {
	r, server, token := withIssuer(t)
	p := r.client("/mcp/shop").as(token(map[string]any{"scope": "read"})).post(modernCall(1, "delete", "{}"))
	p.expect(http.StatusForbidden, "decklog call id")
	holds(t, p.resp.Header.Get("WWW-Authenticate"), `error="insufficient_scope", scope="read destructive"`, true)
	server.expectNothing()
	same(t, r.expectRows("delete forbidden 403")[0].KeyID, "ada")
}

func TestStreamsAndSessionsEndWithTheirTokenAndARunningCallFinishes(t *testing.T) {
	r, server, token := withIssuer(t)
	lasting := token(nil)
	renewed, abandoned := r.client("/mcp/shop").as(lasting).session(), r.client("/mcp/shop").as(lasting).session()
	brief := token(map[string]any{"exp": time.Now().Add(4 * time.Second).Unix()})
	running := renewed.as(brief).post(legacyCall(1, "get", "{}"))
	call := server.next()
	var streams []*response
	for _, open := range []func() *response{
		func() *response { return abandoned.as(brief).do(http.MethodGet, "") },
		func() *response {
			return r.client("/mcp/shop").as(brief).post(`{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{},` + modernMeta + `}}`)
		},
	} {
		streams = append(streams, open())
		server.next().stream(":\n\n")
	}
	for _, p := range streams {
		p.expect(http.StatusOK)
	}
	call.reply(http.StatusOK, result(1, "finished"))
	running.expect(http.StatusOK, "finished")
	renewed.post(listTools).expect(http.StatusOK)

	testenv.Eventually(t, "the end of a session at its server", func() bool {
		r.gateway.Age(10 * time.Minute)
		return len(server.visits) > 0
	})
	same(t, server.next().r.Method, http.MethodDelete)
	abandoned.post(listTools).expect(http.StatusNotFound)
	renewed.post(listTools).expect(http.StatusOK)
}
