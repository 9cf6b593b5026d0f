package policy

import (
	"regexp"
	"slices"
	"sync"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// Tenant is a workspace that reads rules from a file that others may share.
type Tenant struct {
	Callers []string // its keys' ids and names, subjects and users
	Alone   bool     // the file serves no other workspace
}

// namesOthers matches a condition that may hold the name of another server, tool or caller.
var namesOthers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^.\w])(server|tool|key|user)\b`) })

// RulesFor is Rules without what is another tenant's: the rules for other callers,
// and within a rule the other servers, tools and callers that it names.
func (p *Policy) RulesFor(t Tenant, server, tool string, effect call.Effect) []Description {
	own := *p
	own.rules = nil
	for _, r := range p.rules {
		keys := keep(r.Keys, func(g config.Glob) bool { return slices.ContainsFunc(t.Callers, g.Match) })
		if !r.covers(server, tool, effect) || len(keys) == 0 && len(r.Keys) > 0 {
			continue
		}
		r.Keys = keys
		r.Servers = keep(r.Servers, func(g config.Glob) bool { return g.Match(server) })
		r.Tools = keep(r.Tools, func(g config.ToolGlob) bool { return g.Covers(server, tool) })
		r.When = t.reads(r.When)
		if r.Approval != nil {
			r.Approval = new(*r.Approval)
			r.Approval.Auto = t.reads(r.Approval.Auto)
		}
		own.rules = append(own.rules, r)
	}
	return own.Rules(server, tool, effect)
}

func (t Tenant) reads(c *config.Condition) *config.Condition {
	if c == nil || t.Alone || !namesOthers().MatchString(c.Written) {
		return c
	}
	return &config.Condition{Written: "a condition on the server, tool or caller holds"}
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
