// Package accesstest sets up engines, keys and an OIDC issuer for tests.
package accesstest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
)

// Audience is that of an Issuer's tokens.
const Audience = "https://gateway.example.com"

// Must returns a value, or ends the test: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Engine opens an engine in a new home. An empty location is that home's SQLite file.
// Engines share one key file, as the nodes of one store must.
func Engine(t testing.TB, location string, log io.Writer) *engine.Engine {
	h := Must(home.Open(t.TempDir()))(t)
	cfg := Must(config.Find("", h.Config()))(t)
	cfg.Store, cfg.KeyFile = location, filepath.Join(h.Dir, "shared-key")
	if err := os.WriteFile(cfg.KeyFile, bytes.Repeat([]byte("k"), 32), 0o600); err != nil {
		t.Fatal(err)
	}
	e := Must(engine.Open(engine.Options{Home: h, Config: cfg, Log: engine.NewLog(log)}))(t)
	t.Cleanup(func() { _ = e.Close() })
	return e
}

// Gate returns a gate that closes with the test.
func Gate(t testing.TB, auth config.Auth, e *engine.Engine) *access.Gate {
	g := access.NewGate(auth, e)
	t.Cleanup(g.Close)
	return g
}

// Key saves a new key named "agent".
func Key(t testing.TB, e *engine.Engine, workspace string, scopes call.Scopes) (id, secret string) {
	k, secret := access.NewKey(workspace, "agent", scopes, 0)
	if err := e.Store.CreateKey(t.Context(), k, "operator"); err != nil {
		t.Fatal(err)
	}
	return k.ID, secret
}

// Bearer is a transport that sends this credential with each request.
type Bearer string

// RoundTrip implements http.RoundTripper.
func (b Bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(r.Context()); b != "" {
		r.Header.Set("Authorization", "Bearer "+string(b))
	}
	return http.DefaultTransport.RoundTrip(r)
}

// Issuer is an OIDC provider on loopback.
type Issuer struct {
	URL     string
	Down    atomic.Bool
	Fetches atomic.Int64 // of its keys
	// NotOIDC makes it publish only RFC 8414's metadata.
	NotOIDC atomic.Bool

	key atomic.Pointer[jose.JSONWebKey]
}

// NewIssuer starts an issuer that stops with the test.
func NewIssuer(t testing.TB) *Issuer {
	i := new(Issuer)
	i.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case i.Down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/keys":
			i.Fetches.Add(1)
			_ = json.NewEncoder(w).Encode(map[string][]any{"keys": {map[string]string{"kty": "future"}, i.key.Load().Public()}})
		case r.URL.Path == "/.well-known/openid-configuration" && !i.NotOIDC.Load(), r.URL.Path == "/.well-known/oauth-authorization-server":
			base := "http://" + r.Host
			_ = json.NewEncoder(w).Encode(map[string]string{
				"issuer": base, "jwks_uri": base + "/keys", "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token",
			})
		case r.URL.Path == "/token": // a test's code is the tokens that it wants for it
			idToken, accessToken, _ := strings.Cut(r.PostFormValue("code"), " ")
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]string{"token_type": "Bearer", "id_token": idToken, "access_token": accessToken})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate replaces the signing key.
func (i *Issuer) Rotate() {
	_, private, _ := ed25519.GenerateKey(nil)
	i.key.Store(&jose.JSONWebKey{Key: private, KeyID: rand.Text()})
}

// Token returns a good token for "ada" with the scopes read and logs, but for
// the changes given. A nil one removes the claim.
func (i *Issuer) Token(t testing.TB, changes map[string]any) string {
	return i.TokenOfType(t, "JWT", changes)
}

// TokenOfType is Token with this typ in its header.
func (i *Issuer) TokenOfType(t testing.TB, kind jose.ContentType, changes map[string]any) string {
	claims := map[string]any{"iss": i.URL, "aud": Audience, "sub": "ada", "scope": "openid read logs", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer := Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: i.key.Load()}, new(jose.SignerOptions).WithType(kind)))(t)
	return Must(jwt.Signed(signer).Claims(claims).Serialize())(t)
}
