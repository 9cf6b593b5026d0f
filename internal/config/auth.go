package config

import "strings"

// Auth says how callers of the gateway prove who they are, and what their roles
// grant. The zero value asks for API keys.
type Auth struct {
	None  bool // anyone may call; for loopback only
	OIDC  *OIDC
	Roles Roles
}

// OIDC names the issuer whose tokens are accepted, and the audience they must have.
type OIDC struct {
	Issuer, Audience string
	// A token belongs to Workspace, or to the one that its WorkspaceClaim names.
	// With neither it belongs to "default".
	Workspace, WorkspaceClaim string

	SubjectClaim, GroupsClaim, NameClaim string // "" looks where issuers put them
	ScopePrefix                          string // that the issuer has before each of our scopes

	ClientID, ClientSecret string   // of the dashboard, which has no sign-on without the first
	LoginScopes            []string // that it asks for, in place of the usual ones
}

func (a *Auth) read(v value) {
	if !v.isMapping() {
		if !v.is("keys", "none") {
			v.failf("%s: expected keys, none or {oidc: {issuer: URL, audience: NAME}}", v.name)
		}
		a.None = v.is("none")
		return
	}
	a.OIDC = new(OIDC)
	v.fields(fields{"oidc": a.OIDC.read}, "oidc")
}

func (o *OIDC) read(v value) {
	v.fields(fields{
		"issuer":          func(v value) { o.Issuer = v.httpURL() },
		"audience":        func(v value) { o.Audience = v.text() },
		"workspace":       func(v value) { o.Workspace = v.text() },
		"workspace_claim": func(v value) { o.WorkspaceClaim = v.text() },
		"subject_claim":   func(v value) { o.SubjectClaim = v.text() },
		"groups_claim":    func(v value) { o.GroupsClaim = v.text() },
		"name_claim":      func(v value) { o.NameClaim = v.text() },
		"scope_prefix":    func(v value) { o.ScopePrefix = v.text() },
		"client_id":       func(v value) { o.ClientID = v.text() },
		"client_secret":   func(v value) { o.ClientSecret = v.textOrEmpty() },
		"login_scopes":    func(v value) { o.LoginScopes = readEach(v.some(), value.text) },
	}, "issuer", "audience")
	if strings.ContainsFunc(o.ScopePrefix, func(c rune) bool { return c <= ' ' || c > '~' || c == '"' || c == '\\' }) {
		v.failf("scope_prefix: a scope is ASCII, with no space, quote or backslash")
	}
	if o.ClientID == "" && (o.ClientSecret != "" || o.LoginScopes != nil) {
		v.failf("%s: client_secret and login_scopes need a client_id", v.name)
	}
	if o.Workspace != "" && o.WorkspaceClaim != "" {
		v.failf("%s: give workspace or workspace_claim, not both", v.name)
	}
}
