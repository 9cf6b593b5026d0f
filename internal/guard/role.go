package guard

import (
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// roleScopes is what the caller's roles grant for a tool, or else a method, of the
// call's server. A role that lists tools must spell a method out, as a profile must.
func (c *Call) roleScopes(tool, method string) (scopes call.Scopes) {
	if len(c.Caller.Roles) == 0 {
		return call.AllScopes
	}
	server := c.Server.Name()
	covers := func(g config.ToolGlob) bool {
		if method != "" {
			return g.NamesMethod(server, method)
		}
		return g.Match(server, tool)
	}
	for _, r := range c.Caller.Roles {
		if len(r.Tools) == 0 || c.Server.Own || slices.ContainsFunc(r.Tools, covers) {
			scopes |= r.Scopes
		}
	}
	return scopes
}

// WithinRoles reports whether the caller's roles, if it has any, allow the call.
func (f *Flight) WithinRoles() bool {
	if f.task != nil {
		return f.roleScopes(f.task.Tool, "").Has(f.Scope())
	}
	return f.roleScopes(f.Name, f.Method).Has(f.Scope())
}

func outsideRoles() *refusal {
	return refusef(call.Forbidden, "None of your roles allows this call, so it did not run. A retry will not help; ask the operator for a role that does.")
}
