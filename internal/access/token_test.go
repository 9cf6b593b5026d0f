package access_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/testenv"
)

type claims = map[string]any

func oauthGate(t *testing.T, issuer *accesstest.Issuer, c config.OIDC) (g *access.Gate, key string) {
	c.Issuer, c.Audience = issuer.URL, accesstest.Audience
	e := accesstest.Engine(t, "", io.Discard)
	_, key = accesstest.Key(t, e, "default", call.ScopeLogs)
	return accesstest.Gate(t, config.Auth{OIDC: &c}, e), key
}

func TestWhichTokensAreAccepted(t *testing.T) {
	t.Parallel()
	issuer, stranger := accesstest.NewIssuer(t), accesstest.NewIssuer(t)
	g, key := oauthGate(t, issuer, config.OIDC{})
	with := func(name string, value any) string { return issuer.Token(t, claims{name: value}) }
	good, other := strings.Split(issuer.Token(t, nil), "."), strings.Split(with("scope", "admin"), ".")
	headed := func(header string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + good[1] + "."
	}

	for name, c := range map[string]struct{ token, refusal string }{
		"good":                     {issuer.Token(t, nil), ""},
		"an API key":               {key, ""},
		"one audience of two":      {with("aud", []string{"other", accesstest.Audience}), ""},
		"for this very URL":        {with("aud", accesstest.Audience+"/mcp/shop"), ""},
		"a clock a little ahead":   {with("nbf", time.Now().Add(30*time.Second).Unix()), ""},
		"a URL spelt otherwise":    {with("aud", strings.ToUpper(accesstest.Audience)+"/"), ""},
		"typed as RFC 9068 has it": {issuer.TokenOfType(t, "application/AT+JWT", claims{"scope": nil, "nonce": "n"}), ""},
		"scopes and a nonce":       {with("nonce", "n"), ""},
		"an ID token":              {issuer.Token(t, claims{"scope": nil, "nonce": "n"}), "not an access token"},
		"a logout token":           {issuer.TokenOfType(t, "logout+jwt", nil), "not an access token"},
		"a path in another case":   {with("aud", accesstest.Audience+"/mcp/Shop"), "another audience"},
		"wrong audience":           {with("aud", "https://other.example.com"), "another audience"},
		"for another server":       {with("aud", accesstest.Audience+"/mcp/bank"), "another audience"},
		"no audience":              {with("aud", nil), "another audience"},
		"expired":                  {with("exp", time.Now().Unix()-1), "expired"},
		"no expiry":                {with("exp", nil), "expired"},
		"not yet":                  {with("nbf", time.Now().Add(time.Hour).Unix()), "not valid yet"},
		"wrong issuer":             {with("iss", stranger.URL), "another issuer"},
		"bound by DPoP":            {with("cnf", claims{"jkt": "thumbprint"}), "bound to a key"},
		"bound to a certificate":   {with("cnf", claims{"x5t#S256": "thumbprint"}), "bound to a key"},
		"no subject":               {with("sub", nil), "subject"},
		"unprintable subject":      {with("sub", "a\x00b"), "subject"},
		"another's signature":      {stranger.Token(t, claims{"iss": issuer.URL}), "not signed"},
		"edited claims":            {good[0] + "." + other[1] + "." + good[2], "not signed"},
		"unsigned":                 {headed(`{"alg":"none"}`), "neither"},
		"shared secret":            {headed(`{"alg":"HS256"}`) + good[2], "neither"},
		"opaque":                   {"0123456789", "neither"},
	} {
		for range 2 { // the second time may come from the cache
			w := ask(g, "/mcp/shop", "Bearer "+c.token)
			challenge := w.Header().Get("WWW-Authenticate")
			refused := w.Code == http.StatusUnauthorized && strings.Contains(challenge, `error="invalid_token"`) && strings.Contains(challenge, c.refusal)
			if c.refusal == "" && w.Code != http.StatusOK || c.refusal != "" && !refused {
				t.Errorf("%s: got %d, %s", name, w.Code, challenge)
			}
		}
	}
	if w := ask(g, "/mcp/shop", "DPoP "+with("cnf", claims{"jkt": "thumbprint"})); !strings.Contains(w.Body.String(), "bound to a key") {
		t.Errorf("a DPoP client got %d, %s", w.Code, w.Body)
	}
	if n := stranger.Fetches.Load(); n != 0 {
		t.Errorf("an issuer that only a token named was asked %d times", n)
	}
}

func TestATokensScopesAndWorkspace(t *testing.T) {
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	for _, c := range []struct {
		config    config.OIDC
		claims    claims
		workspace string // empty for a refusal
		scopes    call.Scopes
	}{
		{config.OIDC{}, claims{"workspace": "acme"}, "default", call.ScopeRead | call.ScopeLogs},
		{config.OIDC{Workspace: "acme"}, claims{"scope": nil, "scp": []string{"write", "profile"}}, "acme", call.ScopeWrite},
		{config.OIDC{WorkspaceClaim: "org"}, claims{"org": "zeta", "scope": nil, "name": "billing"}, "zeta", 0},
		{config.OIDC{WorkspaceClaim: "org"}, nil, "", 0},
		{config.OIDC{WorkspaceClaim: "org"}, claims{"org": []string{"acme", "zeta"}}, "", 0},
	} {
		g, _ := oauthGate(t, issuer, c.config)
		p, err := g.Check(t.Context(), issuer.Token(t, c.claims))
		if (err != nil) != (c.workspace == "") || p.Workspace != c.workspace || p.Scopes != c.scopes || err == nil && (p.KeyID != "ada" || p.Caller().KeyName != "" || !p.OAuth) {
			t.Errorf("%+v: got %+v, %v", c, p, err)
		}
	}
}

func TestTheIssuerMayStartLateRotateAndFail(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	issuer.Down.Store(true)
	g, key := oauthGate(t, issuer, config.OIDC{})
	status := func(secret string) int { return ask(g, "/", "Bearer "+secret).Code }
	first := issuer.Token(t, nil)
	if status(first) != http.StatusServiceUnavailable || status(key) != http.StatusOK || g.Failures() != 0 {
		t.Fatalf("with the issuer down a token gets %d and a key %d", status(first), status(key))
	}
	issuer.Down.Store(false)
	testenv.Eventually(t, "a token after the issuer's start", func() bool { return status(first) == http.StatusOK })

	issuer.Rotate()
	if got := status(issuer.Token(t, nil)); got != http.StatusOK {
		t.Errorf("a token under the new key got %d", got)
	}
	if got := status(first); got != http.StatusUnauthorized {
		t.Errorf("a token under the withdrawn key got %d", got)
	}
	issuer.Down.Store(true)
	testenv.Eventually(t, "the outage", func() bool { return status(first) == http.StatusServiceUnavailable })
	if got := status(issuer.Token(t, claims{"sub": "bo"})); got != http.StatusOK {
		t.Errorf("with the issuer down again a new token got %d", got)
	}
}

func TestAnMCPClientFindsTheIssuer(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	g, _ := oauthGate(t, issuer, config.OIDC{})
	mux := http.NewServeMux()
	g.Mount(mux)
	mux.Handle("/mcp/shop", g.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.InsufficientScope(w, r, call.ScopeWrite) })))
	site := httptest.NewServer(mux)
	defer site.Close()
	challenge := func(token string) map[string]string {
		response := accesstest.Must((&http.Client{Transport: accesstest.Bearer(token)}).Get(site.URL + "/mcp/shop"))(t) //nolint:bodyclose // it is, below
		defer response.Body.Close()
		return accesstest.Must(oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")))(t)[0].Params
	}

	metadata := accesstest.Must(oauthex.GetProtectedResourceMetadata(t.Context(), challenge("")["resource_metadata"], site.URL+"/mcp/shop", site.Client()))(t)
	if !slices.Equal(metadata.AuthorizationServers, []string{issuer.URL}) || slices.Contains(metadata.ScopesSupported, "approve") {
		t.Errorf("the metadata is %+v", metadata)
	}
	for path, want := range map[string]string{"/mcp/shop": "read write send destructive", "/mcp/": "logs", "/metrics": "logs", "/api/v1/logs": "logs approve admin"} {
		if got := ask(g, path, "").Header().Get("WWW-Authenticate"); !strings.Contains(got, `scope="`+want+`"`) {
			t.Errorf("the challenge at %s is %s", path, got)
		}
	}
	if got := challenge(issuer.Token(t, nil)); got["error"] != "insufficient_scope" || got["scope"] != "read write logs" || got["resource_metadata"] == "" {
		t.Errorf("the step-up challenge is %v", got)
	}
}
