package guard

import (
	"slices"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/wire"
)

func excludes(p config.Profile, server, tool string) bool {
	return len(p.Tools) > 0 && !slices.ContainsFunc(p.Tools, func(g config.ToolGlob) bool { return g.Match(server, tool) })
}

// Show returns the response to a tools/list as a profile has it: without the
// tools that it would refuse, and with those that it adds on the last page.
func (s *Server) Show(p config.Profile, response wire.Frame) wire.Frame {
	page, ok := wire.ParseToolPage(response.Result)
	if !ok || len(p.Tools) == 0 && !p.ReadOnly && !p.Propose {
		return response
	}
	var changing map[string]bool
	if p.ReadOnly {
		changing = s.changing(page)
	}
	var shown [][]byte
	for _, t := range page.Tools {
		switch {
		case excludes(p, s.Name(), t.Name):
		case changing[t.Name]:
		case p.Propose && (t.Name == proposeTool || t.Name == applyTool):
		default:
			shown = append(shown, t.Raw)
		}
	}
	if p.Propose && page.Next == nil {
		shown = append(shown, []byte(proposeDefinition), []byte(applyDefinition))
	}
	return response.With("result", wire.Set(response.Result, "tools", wire.Batch(shown)))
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
