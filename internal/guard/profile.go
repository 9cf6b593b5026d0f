package guard

import (
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/wire"
)

func excludes(p config.Profile, server, tool string) bool {
	return len(p.Tools) > 0 && !slices.ContainsFunc(p.Tools, func(g config.ToolGlob) bool { return g.Match(server, tool) })
}

// showTools returns the response to a tools/list without the tools that the caller's scopes,
// roles or profile would refuse, and with those that the profile adds on the last page.
func (c *Call) showTools(response wire.Frame) wire.Frame {
	p, needed := c.Profile, call.AnyEffect.Scopes()
	if c.Server.Own {
		needed = call.ScopeLogs
	}
	personal := len(c.Caller.Roles) > 0 || !c.Caller.Scopes.Has(needed)
	page, ok := wire.ParseToolPage(response.Result)
	if !ok || len(p.Tools) == 0 && !p.ReadOnly && !p.Propose && !personal {
		return response
	}
	var effects map[string]call.EffectSet
	if !c.Server.Own && (p.ReadOnly || personal) {
		effects = c.Server.effectsOf(page)
	}
	var shown [][]byte
	for _, t := range page.Tools {
		effect, known := effects[t.Name]
		scopes := needed
		if known {
			scopes = effect.Scopes()
		}
		switch {
		case excludes(p, c.Server.Name(), t.Name):
		case p.ReadOnly && known && effect.Changes():
		case !(c.Caller.Scopes & c.roleScopes(t.Name, "")).Has(scopes):
		case p.Propose && (t.Name == proposeTool || t.Name == applyTool):
		default:
			shown = append(shown, t.Raw)
		}
	}
	result := response.Result
	if len(shown) == len(page.Tools) && !p.Propose {
		return response
	}
	if p.Propose && page.Next == nil {
		shown = append(shown, []byte(proposeDefinition), []byte(applyDefinition))
	}
	if personal && wire.Get(result, "cacheScope") != nil {
		result = wire.Set(result, "cacheScope", wire.Quote("private"))
	}
	return response.With("result", wire.Set(result, "tools", wire.Batch(shown)))
}

// requirePerson makes a profile's call wait for a person, whatever a rule would
// approve by itself. Only a rule makes apply wait.
func (f *Flight) requirePerson() {
	a := f.decision.Approval
	if a == nil {
		a = &policy.Approval{Auto: true}
		if f.decision.Approval = a; f.wrapper == "" {
			a.Wait = config.ProfileWait
		}
	}
	if a.Auto {
		a.Rule, a.Auto = "profile "+f.Profile.Name, false
	}
}
