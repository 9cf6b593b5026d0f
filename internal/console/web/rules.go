package web

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
	"github.com/decklog/decklog/internal/store"
)

// One configuration holds the rules of every workspace, and a visitor can put any
// server and tool in an address.

// owns reports whether the visitor's workspace has called the tool, or is given its server.
func (v *visit) owns(tool tally.Tool, w window) (bool, error) {
	served := slices.ContainsFunc(v.engine.Guard.Settings().Config.Servers, func(s config.Server) bool {
		return s.Name == tool.Server && s.Workspace == v.Who.Workspace
	})
	// A name with a slash would also match the pattern for another server's tool.
	if w.whole.Tools[tool] != nil || served && !strings.Contains(tool.Name, "/") {
		return true, nil
	}
	rows, _, err := v.find(calllog.Filter{Server: tool.Server, Tool: tool.Name}, store.Page{Limit: 1})
	return len(rows) > 0 && rows[0].Server == tool.Server && rows[0].Tool == tool.Name, err
}

// rules describes those of a tool that the visitor owns.
func (v *visit) rules(tool tally.Tool, effect call.Effect, w window) ([]policy.Description, error) {
	keys, err := v.engine.Store.Keys(v.ctx, v.Who.Workspace)
	if err != nil {
		return nil, err
	}
	settings := v.engine.Guard.Settings()
	tenant := policy.Tenant{
		Callers: []string{v.Who.KeyID, v.Who.Name},
		Alone:   !slices.ContainsFunc(settings.Config.Servers, func(s config.Server) bool { return s.Workspace != v.Who.Workspace }),
	}
	for _, k := range keys {
		tenant.Callers = append(append(tenant.Callers, k.ID, k.Name), k.FormerNames...)
	}
	for caller := range w.whole.Callers {
		tenant.Callers = append(tenant.Callers, caller.ID)
	}
	return settings.Policy.RulesFor(tenant, tool.Server, tool.Name, effect), nil
}
