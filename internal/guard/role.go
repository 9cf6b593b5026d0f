package guard

import (
	"context"
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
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

// scoped refuses a caller who may call nothing before the server is asked for its tools,
// which could start it, and in words that do not tell which tools it has.
func (f *Flight) scoped(context.Context) *refusal {
	if f.Caller.Scopes&call.AnyEffect.Scopes() != 0 || f.Server.Own || f.Caller.Unidentified {
		return nil
	}
	f.identify(nil)
	f.effects = call.Read.Set() // the scope that an OAuth client is told to ask for
	if p, _ := f.Server.cachedPin(redact.Label(f.Name)); p.exists() && f.Method == "" {
		f.row.Tool, f.row.Effect = redact.Label(f.Name), p.Effects.Heaviest()
	}
	if f.Fault != nil {
		return malformed(f.Fault)
	}
	return refusef(call.Forbidden, "You have no scope for this server, so the tool did not run. A retry will not help; ask the operator for read, write, send or destructive.")
}
