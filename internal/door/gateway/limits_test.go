package gateway_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
)

func TestANewSessionStartsNoWindowAgain(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	oidc := fmt.Sprintf("{oidc: {issuer: %q, audience: %q}}", issuer.URL, accesstest.Audience)
	for name, auth := range map[string]string{"keys": "keys", "none": "none", "oidc": oidc} {
		t.Run(name, func(t *testing.T) {
			r, server := scripted(t, setup{auth: auth, config: "rules: [{limit: {calls: 1, every: 1h}}]"})
			key := r.key("default", call.ScopeRead)
			connect := func(tokenID string) client {
				if auth == oidc {
					key = issuer.Token(t, map[string]any{"jti": tokenID})
				}
				return r.client("/mcp/shop").as(key).session()
			}
			first := connect("a").post(legacyCall(1, "get", "{}"))
			server.next().reply(http.StatusOK, result(1, "got"))
			first.expect(http.StatusOK, "got")
			connect("b").post(legacyCall(1, "get", "{}")).expect(http.StatusOK, "1 call per key every 1h")
		})
	}
}
