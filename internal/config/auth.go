package config

// Auth says how callers of the gateway prove who they are. The zero value asks
// for API keys.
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
}

func readAuth(v value) Auth {
	if !v.isMapping() {
		if !v.is("keys", "none") {
			v.failf("%s: expected keys, none or {oidc: {issuer: URL, audience: NAME}}", v.name)
		}
		return Auth{None: v.is("none")}
	}
	oidc := new(OIDC)
	v.fields(fields{"oidc": oidc.read}, "oidc")
	return Auth{OIDC: oidc}
}

func (o *OIDC) read(v value) {
	v.fields(fields{
		"issuer":          func(v value) { o.Issuer = v.httpURL() },
		"audience":        func(v value) { o.Audience = v.text() },
		"workspace":       func(v value) { o.Workspace = v.text() },
		"workspace_claim": func(v value) { o.WorkspaceClaim = v.text() },
	}, "issuer", "audience")
	if o.Workspace != "" && o.WorkspaceClaim != "" {
		v.failf("%s: give workspace or workspace_claim, not both", v.name)
	}
}
