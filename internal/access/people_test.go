package access_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

const teamRoles = `
roles:
  support: {groups: [support], scopes: [read, logs], own_rows: true, tools: ["shop/list_*"]}
  finance: {groups: [finance], subjects: [root], scopes: [write, approve, logs]}
`

func authOf(t *testing.T, issuer *accesstest.Issuer, oidc, roles string) config.Auth {
	t.Helper()
	if !strings.Contains(oidc, "audience") {
		oidc = "audience: " + accesstest.Audience + ", " + oidc
	}
	text := "auth: {oidc: {client_id: dashboard, issuer: " + issuer.URL + ", " + oidc + "}}\n" + roles
	return accesstest.Must(config.Parse("decklog.yaml", []byte(text)))(t).Auth
}

func merged(all ...claims) claims {
	c := claims{}
	for _, more := range all {
		maps.Copy(c, more)
	}
	return c
}

// signOn goes through the code flow, in which the issuer hands out these tokens.
func signOn(t *testing.T, g *access.Gate, issuer *accesstest.Issuer, id claims, accessToken string) (access.Principal, error) {
	address, attempt, err := g.BeginSignOn(t.Context(), "http://localhost/signin/callback", false)
	if err != nil {
		t.Fatal(err)
	}
	nonce := accesstest.Must(url.Parse(address))(t).Query().Get("nonce")
	idToken := issuer.Token(t, merged(claims{"aud": "dashboard", "scope": nil, "nonce": nonce}, id))
	ticket, err := g.FinishSignOn(t.Context(), attempt, idToken+" "+accessToken)
	if err != nil {
		return access.Principal{}, err
	}
	return g.CheckTicket(t.Context(), ticket)
}

func TestAPersonIsOneIdentityAtEachProvider(t *testing.T) {
	t.Parallel()
	issuer, e := accesstest.NewIssuer(t), accesstest.Engine(t, "", io.Discard)
	const api = "6e74172b-be56-4843-9ff4-e66a39bb12e3"
	for provider, c := range map[string]struct {
		oidc                      string
		agent, dashboard          claims
		identity, name, workspace string
	}{
		"Entra ID": {
			"audience: " + api + ", scope_prefix: 'api://decklog/'",
			claims{"aud": api, "sub": "for-the-api", "oid": "o-1", "tid": "t", "scope": nil, "scp": "read write", "roles": []string{"finance"}, "preferred_username": "ada@example.com"},
			claims{"sub": "for-the-dashboard", "oid": "o-1", "tid": "t", "roles": []string{"finance"}, "preferred_username": "ada@example.com"},
			"o-1", "ada@example.com", "default",
		},
		"Okta": {
			"",
			claims{"sub": "ada@example.com", "uid": "00u1", "cid": "agent", "scope": nil, "scp": []string{"write"}, "groups": []string{"Everyone", "finance"}},
			claims{"sub": "00u1", "email": "ada@example.com", "groups": []string{"Everyone", "finance"}},
			"00u1", "ada@example.com", "default",
		},
		"Auth0": {
			"groups_claim: 'https://example.com/roles', name_claim: name",
			claims{"sub": "auth0|1", "aud": []string{accesstest.Audience, issuer.URL + "/userinfo"}, "scope": "openid write", "https://example.com/roles": []string{"finance"}},
			claims{"sub": "auth0|1", "name": "Ada", "email": "ada@example.com", "https://example.com/roles": []string{"finance"}},
			"auth0|1", "Ada", "default",
		},
		"Keycloak's roles, with organization as a list": {
			"groups_claim: realm_access.roles, workspace_claim: organization",
			claims{"sub": "k-1", "typ": "Bearer", "scope": "write", "organization": []string{"acme"}, "realm_access": claims{"roles": []string{"finance"}}},
			claims{"sub": "k-1", "typ": "ID", "azp": "dashboard", "preferred_username": "ada", "organization": []string{"acme"}}, // roles are only in the access token
			"k-1", "ada", "acme",
		},
		"Keycloak's groups, with organization as a map": {
			"workspace_claim: organization",
			claims{"sub": "k-2", "scope": "write", "organization": claims{"acme": claims{"id": "1"}}, "groups": []string{"/finance"}},
			claims{"sub": "k-2", "preferred_username": "ada", "organization": claims{"acme": claims{"id": "1"}}, "groups": []string{"/finance"}},
			"k-2", "ada", "acme",
		},
		"Cognito": {
			"scope_prefix: decklog/",
			claims{"sub": "c-1", "aud": nil, "token_use": "access", "client_id": "agent", "scope": "decklog/write other/logs", "cognito:groups": []string{"finance"}},
			claims{"sub": "c-1", "token_use": "id", "email": "ada@example.com", "cognito:groups": []string{"finance"}},
			"c-1", "ada@example.com", "default",
		},
		"a claim of the operator's choice": {
			"subject_claim: employee",
			claims{"sub": "a", "employee": "e-7", "scope": "write", "groups": "finance"},
			claims{"sub": "b", "employee": "e-7", "name": "Ada", "groups": claims{"finance": true}},
			"e-7", "Ada", "default",
		},
	} {
		g := accesstest.Gate(t, authOf(t, issuer, c.oidc, teamRoles), e)
		token := issuer.Token(t, c.agent)
		agent, err := g.Check(t.Context(), token)
		if err != nil || agent.KeyID != c.identity || agent.Workspace != c.workspace || agent.Scopes != call.ScopeWrite {
			t.Errorf("%s: the agent is %+v, %v", provider, agent, err)
		}
		person, err := signOn(t, g, issuer, c.dashboard, token)
		if err != nil || person.KeyID != c.identity || person.Name != c.name || person.Workspace != c.workspace || !person.Scopes.Has(call.ScopeApprove) {
			t.Errorf("%s: the person is %+v, %v", provider, person, err)
		}
		if name := agent.Caller().KeyName; name != "" {
			t.Errorf("%s: rules would match %q, which its holder may have chosen", provider, name)
		}
	}
}

func TestScopesAsProvidersIssueThem(t *testing.T) {
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	issuer.NotOIDC.Store(true)
	var log testenv.Buffer
	g := accesstest.Gate(t, authOf(t, issuer, "scope_prefix: decklog/", ""), accesstest.Engine(t, "", &log))
	if _, err := g.Check(t.Context(), issuer.Token(t, claims{"aud": "the-other-api"})); err == nil ||
		!strings.Contains(log.String(), "the-other-api") || !strings.Contains(log.String(), issuer.URL) {
		t.Errorf("a wrong audience gave %v, and the log has: %s", err, log.String())
	}
	for name, c := range map[string]struct {
		claims claims
		scopes string
	}{
		"Entra ID's service":        {claims{"scope": nil, "oid": "o", "tid": "t", "roles": []string{"read", "other"}}, "read"},
		"a user's roles":            {claims{"scope": nil, "scp": "write", "oid": "o", "tid": "t", "roles": []string{"admin"}}, "write"},
		"no audience, our prefix":   {claims{"aud": nil, "scope": "decklog/read"}, "read"},
		"no audience, no prefix":    {claims{"aud": nil, "scope": "read"}, "refused"},
		"no audience, another's":    {claims{"aud": nil, "scope": "other/read decklog/nothing"}, "refused"},
		"another audience, ours":    {claims{"aud": "other", "scope": "decklog/read"}, "refused"},
		"Cognito's ID token":        {claims{"scope": nil, "token_use": "id"}, "refused"},
		"Keycloak's ID token":       {claims{"scope": nil, "typ": "ID"}, "refused"},
		"another resource's scopes": {claims{"scope": "other/admin"}, ""},
	} {
		p, err := g.Check(t.Context(), issuer.Token(t, c.claims))
		if got := p.Scopes.String(); err == nil && got != c.scopes || err != nil && c.scopes != "refused" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if challenge := ask(g, "/mcp", "").Header().Get("WWW-Authenticate"); !strings.Contains(challenge, `scope="decklog/logs"`) {
		t.Errorf("the challenge is %s", challenge)
	}
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	g.Mount(mux)
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/.well-known/oauth-protected-resource/mcp", nil))
	if !strings.Contains(w.Body.String(), `["decklog/logs"]`) {
		t.Errorf("the metadata is %s", w.Body)
	}
}

func TestWhichSignOnsAreAccepted(t *testing.T) {
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	g := accesstest.Gate(t, authOf(t, issuer, "", ""), accesstest.Engine(t, "", io.Discard))
	granted := issuer.Token(t, claims{"scope": "logs"})
	if p, err := signOn(t, g, issuer, nil, granted); err != nil || p.Scopes != call.ScopeLogs {
		t.Errorf("with no roles, the access token's scopes gave %+v, %v", p, err)
	}
	if p, err := signOn(t, g, issuer, claims{"scope": "admin"}, issuer.Token(t, claims{"aud": "other"})); err != nil || p.Scopes != 0 {
		t.Errorf("an access token for another audience gave %+v, %v", p, err)
	}
	for name, id := range map[string]claims{
		"another nonce": {"nonce": "n"}, "no nonce": {"nonce": nil}, "another client's": {"aud": "other"},
		"another party's": {"aud": []string{"dashboard", "other"}, "azp": "other"},
		"expired":         {"exp": 1}, "no expiry": {"exp": nil}, "another issuer's": {"iss": "https://other.example.com"}, "no subject": {"sub": nil},
	} {
		if p, err := signOn(t, g, issuer, id, granted); err == nil {
			t.Errorf("%s: signed in as %+v", name, p)
		}
	}
	if p, err := signOn(t, g, accesstest.NewIssuer(t), claims{"iss": issuer.URL}, granted); err == nil {
		t.Errorf("another's signature signed in as %+v", p)
	}
}

func TestWhatRolesGrant(t *testing.T) {
	t.Parallel()
	issuer, e := accesstest.NewIssuer(t), accesstest.Engine(t, "", io.Discard)
	g := accesstest.Gate(t, authOf(t, issuer, "", teamRoles), e)
	key := func(scopes call.Scopes, roles ...string) string {
		k, secret := access.NewKey("default", "bot", scopes, 0)
		k.Roles = roles
		if err := e.Store.CreateKey(t.Context(), k, "operator"); err != nil {
			t.Fatal(err)
		}
		return secret
	}
	for name, c := range map[string]struct {
		secret, roles, scopes string
		ownRows               bool
	}{
		"no group":              {issuer.Token(t, claims{"scope": "read admin"}), "", "", false},
		"a group":               {issuer.Token(t, claims{"scope": "openid", "groups": []string{"support"}}), "support", "read,logs", true},
		"a subgroup's namesake": {issuer.Token(t, claims{"groups": []string{"/other/support", "Support", "a support"}}), "", "", false},
		"a subject":             {issuer.Token(t, claims{"scope": nil, "sub": "root"}), "finance", "write,logs,approve", false},
		"a subject's name":      {issuer.Token(t, claims{"email": "root"}), "", "", false},
		"two groups":            {issuer.Token(t, claims{"scope": nil, "groups": []string{"support", "finance"}}), "support finance", "read,write,logs,approve", false},
		"an agent's scopes":     {issuer.Token(t, claims{"scope": "write destructive", "groups": []string{"finance"}}), "finance", "write", false},
		"a key with no role":    {key(call.ScopeAdmin), "", "admin", false},
		"a key with a role":     {key(0, "support"), "support", "read,logs", true},
		"a narrowed key":        {key(call.ScopeRead|call.ScopeAdmin, "support"), "support", "read", false},
		"a role that is gone":   {key(call.ScopeRead, "gone"), "", "", false},
	} {
		p, err := g.Check(t.Context(), c.secret)
		if err != nil || strings.Join(p.Roles.Names(), " ") != c.roles || p.Scopes.String() != c.scopes || (p.OnlyRowsOf() != "") != c.ownRows {
			t.Errorf("%s: got %v with %v, only rows of %q, %v", name, p.Roles.Names(), p.Scopes, p.OnlyRowsOf(), err)
		}
	}
	g.Configure(authOf(t, issuer, "", "roles:"))
	if p, err := g.Check(t.Context(), issuer.Token(t, nil)); err != nil || p.Scopes != 0 {
		t.Errorf("with the last role gone a token has %v, %v", p.Scopes, err)
	}
}

// hold opens a request that lasts until the gate ends it.
func hold(t *testing.T, g *access.Gate, secret string) context.Context {
	opened := make(chan context.Context, 1)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/mcp/shop", nil)
	r.Header.Set("Authorization", "Bearer "+secret)
	go func() {
		defer close(opened)
		g.Require(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			opened <- r.Context()
			<-r.Context().Done()
		})).ServeHTTP(httptest.NewRecorder(), r)
	}()
	ctx := <-opened
	if ctx == nil {
		t.Fatal("the request was refused")
	}
	return ctx
}

func TestOnlyARoleThatShrinksEndsItsOpenRequests(t *testing.T) {
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	g := accesstest.Gate(t, config.Auth{}, accesstest.Engine(t, "", io.Discard))
	const before = "roles: {a: {subjects: ada, scopes: [read, logs], tools: [x, y]}}"
	for after, ends := range map[string]bool{
		"": false,
		"roles: {a: {subjects: ada, scopes: [read, logs, write], tools: [x, y, z]}}":            false,
		"roles: {b: {subjects: ada, scopes: [read, logs]}}":                                     false,
		"roles: {a: {subjects: ada, scopes: [read, logs], tools: [x]}}":                         true,
		"roles: {a: {subjects: ada, scopes: [logs], tools: [x, y]}}":                            true,
		"roles: {a: {subjects: bob, scopes: [read, logs], tools: [x, y]}}":                      true,
		"roles: {a: {subjects: ada, scopes: [read, logs], tools: [x, y], own_rows: true}}":      true,
		"roles: {a: {subjects: ada, scopes: read, tools: x}, b: {subjects: ada, scopes: logs}}": true,
	} {
		g.Configure(authOf(t, issuer, "", before))
		request := hold(t, g, issuer.Token(t, nil))
		g.Configure(authOf(t, issuer, "", after))
		if ended := request.Err() != nil; ended != ends {
			t.Errorf("%s: ended is %v", after, ended)
		}
	}
}

func TestNamesLastUseAndBlocks(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		issuer, e := accesstest.NewIssuer(t), accesstest.Engine(t, location, io.Discard)
		g, ctx := accesstest.Gate(t, authOf(t, issuer, "", ""), e), t.Context()
		used, secret := accesstest.Key(t, e, "default", call.ScopeRead)
		idle, _ := accesstest.Key(t, e, "default", call.ScopeRead)
		token := issuer.Token(t, claims{"email": "ada@example.com"})
		others := []context.Context{hold(t, g, secret), hold(t, g, issuer.Token(t, claims{"sub": "bob"}))}
		request, ada := hold(t, g, token), accesstest.Must(g.Check(ctx, token))(t)
		name := func(workspace string) string { return accesstest.Must(e.Store.DisplayName(ctx, workspace, "ada"))(t) }
		lastUse := func(id string) bool { return !accesstest.Must(e.Store.Key(ctx, "default", id))(t).LastUsed.IsZero() }
		testenv.Eventually(t, "uses are noted", func() bool { return name("default") == "ada@example.com" && lastUse(used) })
		if lastUse(idle) || name("other") != "" {
			t.Error("a use was noted for another key or workspace")
		}

		accesstest.Must(g.Check(ctx, issuer.Token(t, claims{"email": "countess@example.com"})))(t)
		testenv.Eventually(t, "a new name is noted", func() bool { return name("default") == "countess@example.com" })

		accesstest.Must(e.Store.SetBlocked(ctx, "other", "bob", true, "operator"))(t)
		accesstest.Must(e.Store.SetBlocked(ctx, "default", "ada", true, "operator"))(t)
		testenv.Eventually(t, "the open request ends", func() bool { return request.Err() != nil })
		if status := ask(g, "/mcp/shop", "Bearer "+token).Code; status != http.StatusForbidden || !g.Lapsed(ada, "/mcp/shop") {
			t.Errorf("a blocked subject gets %d", status)
		}
		if slices.ContainsFunc(others, func(c context.Context) bool { return c.Err() != nil }) {
			t.Error("another caller's request ended")
		}
		if err := e.Store.ForgetName(ctx, "default", "ada"); err != nil || name("default") != "" {
			t.Errorf("the name is not forgotten: %v", err)
		}
		if _, err := accesstest.Gate(t, authOf(t, issuer, "", ""), e).Check(ctx, token); err == nil {
			t.Error("a node that has just started lets a blocked subject in")
		}
		accesstest.Must(e.Store.SetBlocked(ctx, "default", "ada", false, "operator"))(t)
		testenv.Eventually(t, "the subject is back", func() bool { return ask(g, "/mcp/shop", "Bearer "+token).Code == http.StatusOK })
	})
}
