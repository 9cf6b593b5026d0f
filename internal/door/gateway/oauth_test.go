package gateway_test

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

func TestCallBeyondATokensScopesIs403WithARow(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	// One document serves as the issuer's metadata and as its keys.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		self := "http://" + r.Host
		_ = json.NewEncoder(w).Encode(map[string]any{"issuer": self, "jwks_uri": self + "/keys", "keys": []jose.JSONWebKey{{Key: public, KeyID: "k"}}})
	}))
	t.Cleanup(issuer.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: private, KeyID: "k"}}, nil)
	must(t, err)
	token, err := jwt.Signed(signer).Claims(map[string]any{
		"iss": issuer.URL, "aud": "decklog", "sub": "agent-1", "scope": "read", "exp": time.Now().Add(time.Hour).Unix(),
	}).Serialize()
	must(t, err)

	r, server := scripted(t, setup{auth: fmt.Sprintf("{oidc: {issuer: %q, audience: decklog}}", issuer.URL)})
	p := r.client("/mcp/shop").as(token).post(modernCall(1, "delete", "{}"))
	p.expect(http.StatusForbidden, "decklog call id")
	holds(t, p.resp.Header.Get("WWW-Authenticate"), `error="insufficient_scope", scope="read destructive"`, true)
	server.expectNothing()
	same(t, r.expectRows("delete forbidden 403")[0].KeyID, "agent-1")
}
