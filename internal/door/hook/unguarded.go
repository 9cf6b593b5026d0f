package hook

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact"
)

// unrecorded is the answer when the guard gives none: a read goes on, unless a rule is about it.
func (h Hook) unrecorded(e *event, cause error) string {
	switch {
	case e.phase != before:
		return ""
	case e.fault != nil, e.held.Load(), e.effects().Changes():
		return "The call cannot be recorded, so the tool did not run. Tools that read still work. Tell the user: " + redact.Text(cause.Error())
	case h.restricts(e):
		return "A rule restricts this call, which cannot be recorded, so the tool did not run. Tell the user: " + redact.Text(cause.Error())
	}
	return ""
}

// restricts asks the rules alone. Which version of a changed file would be in
// force is not known without an engine, so it asks both.
func (h Hook) restricts(e *event) (restricted bool) {
	defer func() { restricted = recover() != nil || restricted }()
	c := policy.Call{
		Server: e.client.Name, Tool: e.tool, Effect: call.Read, Arguments: e.arguments,
		Key: call.User(), User: call.User(), Client: e.client.Name, Base: meaning.Base{Dir: e.folder()},
	}
	c.Base.Home, _ = os.UserHomeDir() // without one, a path under ~ is unknown
	if run, err := agent.JoinIn(h.Home, e.project()); err == nil {
		c.Project = run.Project()
	}
	ask := func(cfg *config.Config) error {
		if rules, err := policy.New(cfg, policy.Overrides{}); err == nil {
			restricted = restricted || cmp.Or(rules.Tool(c.Server, c.Tool).Effect, call.Read).Changes() || needsGuard(rules.Decide(c))
		}
		return errors.New("not to be kept as the last good version")
	}
	if cfg, _ := config.FindOrLastGood(h.Config, h.Home.Config(), ask); cfg != nil {
		_ = ask(cfg)
	}
	return restricted
}

// needsGuard is true of a call that must be refused, held, marked or charged to a budget.
func needsGuard(d policy.Decision) bool {
	return d.Deny != nil || d.Approval != nil && !d.Approval.Auto ||
		slices.ContainsFunc(d.Marks, func(m policy.Marking) bool { return !m.Advisory }) ||
		slices.ContainsFunc(d.Limits, func(l policy.Limit) bool { return l.IsBudget() && !l.Advisory })
}
