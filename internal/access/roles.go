package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// grant works out what a caller may do under this mode. Scopes that the key or token
// names itself narrow its roles', so an agent's token does not carry its user's right to approve.
func (m *mode) grant(p Principal) Principal {
	var named call.Scopes
	switch t := p.token; {
	case p.key != nil && len(p.key.Roles) > 0:
		named, p.Roles = p.key.Scopes, m.roles.Named(p.key.Roles)
	case t == nil:
		return p
	case m.roles == nil:
		p.Scopes, p.Roles, p.byRoles = t.Scopes|t.appScopes, nil, false
		return p
	default:
		named, p.Roles = t.Scopes, m.roles.Where(t.holds)
	}
	p.Scopes, p.byRoles = p.Roles.Scopes()&cmp.Or(named, call.AllScopes), true
	return p
}

func (p *person) holds(r config.Role) bool {
	return slices.Contains(r.Subjects, p.ID) || slices.Contains(r.Subjects, p.Sub) ||
		slices.ContainsFunc(p.Groups, func(group string) bool { return hasGroup(r, group) })
}

// hasGroup takes Keycloak's "/finance" for "finance".
func hasGroup(r config.Role, group string) bool {
	return slices.Contains(r.Groups, group) || slices.Contains(r.Groups, strings.TrimPrefix(group, "/"))
}

// RolesAllow reports whether a credential that named these scopes would get them.
func (p Principal) RolesAllow(scopes call.Scopes) bool {
	return !p.byRoles || p.Roles.Scopes().Has(scopes)
}

// OnlyRowsOf returns the key id or subject to whose rows the principal's view of the log is limited, or "".
func (p Principal) OnlyRowsOf() string {
	if !p.byRoles || !p.Scopes.Has(call.ScopeLogs) || slices.ContainsFunc(p.Roles, func(r config.Role) bool { return r.Scopes.Has(call.ScopeLogs) && !r.OwnRows }) {
		return ""
	}
	return p.KeyID
}

// keeps reports whether p may do all that an earlier grant allowed.
func (p Principal) keeps(earlier Principal) bool {
	if !p.Scopes.Has(earlier.Scopes) || earlier.Scopes.Has(call.ScopeLogs) && p.OnlyRowsOf() != "" && earlier.OnlyRowsOf() == "" {
		return false
	}
	before := earlier.Roles
	if !earlier.byRoles {
		before = config.Roles{{Scopes: earlier.Scopes}}
	}
	return !p.byRoles || !slices.ContainsFunc(before, func(old config.Role) bool {
		wider := p.Roles.Where(func(r config.Role) bool { return hasToolsOf(r, old) })
		return !wider.Scopes().Has(old.Scopes & earlier.Scopes & call.ToolScopes)
	})
}

func hasToolsOf(r, other config.Role) bool {
	lacks := func(g config.ToolGlob) bool {
		return !slices.ContainsFunc(r.Tools, func(own config.ToolGlob) bool { return own.Source() == g.Source() })
	}
	return len(r.Tools) == 0 || len(other.Tools) > 0 && !slices.ContainsFunc(other.Tools, lacks)
}
