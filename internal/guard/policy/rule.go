package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// rule is a configured rule, ready to run.
type rule struct {
	config.Rule
	name       string // its own, or else such as decklog.yaml:12
	advisory   bool
	when, auto *condition
	sum        *sum
	counter    string // the ID of its limit
}

func compileRule(cfg *config.Config, source config.Rule) (r rule, err error) {
	r = rule{
		Rule:     source,
		name:     cmp.Or(source.Name, fmt.Sprintf("%s:%d", filepath.Base(cmp.Or(cfg.Path, "decklog.yaml")), source.Line)),
		advisory: cfg.Advisory,
	}
	if source.Enforce != nil {
		r.advisory = !*source.Enforce
	}
	if source.Preset != "" && source.When != nil {
		r.when = presetCondition(source.When.Source)
	} else {
		r.when, err = compileCondition(cfg.Path, "when", source.When)
	}
	if err == nil && source.Approval != nil {
		r.auto, err = compileCondition(cfg.Path, "auto", source.Approval.Auto)
	}
	if err == nil && source.Limit != nil {
		r.sum, err = compileWith(cfg.Path, "sum", source.Limit.Sum, compileSum)
	}
	return r, err
}

// IsName reports whether a rule has this for its own name.
func (p *Policy) IsName(name string) bool {
	return name != "" && slices.ContainsFunc(p.rules, func(r rule) bool { return r.Name == name })
}

func (r *rule) remembers() bool { return len(r.After)+len(r.UnlessAfter) > 0 }

// covers reports whether the rule is about this tool or method, whoever calls it and with
// whatever arguments. A tool of unknown effect counts as destructive.
func (r *rule) covers(server, tool string, effect call.Effect) bool {
	return r.coversServer(server) && r.coversCall(&Call{Kind: MethodCall, Server: server, Tool: tool, Effect: effect})
}

func (r *rule) coversServer(server string) bool {
	return len(r.Servers) == 0 || matchesAny(r.Servers, server)
}

func (r *rule) coversTool(server, tool string, effect call.Effect) bool {
	return r.coversEffect(effect) &&
		(len(r.Tools) == 0 || slices.ContainsFunc(r.Tools, func(g config.ToolGlob) bool { return g.Match(server, tool) }))
}

func (r *rule) coversEffect(effect call.Effect) bool {
	return len(r.Effects) == 0 || slices.Contains(r.Effects, cmp.Or(effect, call.Destructive))
}

// coversCaller sees to it that a rename neither lifts a restriction nor keeps a privilege.
func (r *rule) coversCaller(c *Call) verdict {
	named := func(name string) bool { return name != "" && matchesAny(r.Keys, name) }
	switch {
	case len(r.Keys) == 0, named(c.Key), named(c.KeyName), named(c.User):
		return holds
	case slices.ContainsFunc(c.FormerNames, named):
		return formerly
	}
	return fails
}

func (r *rule) coversRoles(c *Call) verdict {
	switch {
	case len(r.Roles) == 0, slices.ContainsFunc(r.Roles, c.Roles.Has):
		return holds
	case c.RolesUnknown:
		return undecided
	}
	return fails
}

func matchesAny(globs []config.Glob, name string) bool {
	return slices.ContainsFunc(globs, func(g config.Glob) bool { return g.Match(name) })
}
