package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// Which calls a rule is about. A key that narrows them has a place in matches,
// unconditional, subject and counted.

// matches says whether a rule is about the call.
func (e *evaluation) matches(r *rule) verdict {
	c, nameless := &e.call, e.past != nil && e.past.Nameless
	if !r.coversServer(c.Server) || !nameless && !r.coversCall(c) {
		return fails
	}
	match := r.coversCaller(c).and(r.coversRoles(c))
	if match != fails && r.Flows != 0 {
		match = match.and(e.moves(r.Flows))
	}
	if match != fails && r.when != nil {
		match = match.and(e.of(r.when))
	}
	if match != fails && r.remembers() { // last, since it asks the store
		match = match.and(e.follows(r))
	}
	if nameless && match != fails && (len(r.Tools)+len(r.Effects) > 0 || r.Flows != 0) {
		return undecided
	}
	return match
}

func (v verdict) and(next verdict) verdict {
	if next == holds || v == fails || v == undecided && next != fails {
		return v
	}
	return next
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
		(len(r.Tools) == 0 || slices.ContainsFunc(r.Tools, func(g config.ToolGlob) bool { return g.Covers(server, tool) }))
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

// unconditional reports whether the rule asks only which server, tool and effect a call has.
func (r *rule) unconditional() bool {
	return r.When == nil && len(r.Keys)+len(r.Roles) == 0 && r.Flows == 0 && !r.remembers()
}

// subject says in words what the rule covers.
func (p *Policy) subject(r *rule) string {
	var parts []string
	add := func(label string, names []string) {
		if len(names) > 0 {
			parts = append(parts, label+" "+strings.Join(names, " or "))
		}
	}
	add("server", namesOf(r.Servers, config.Glob.String))
	add("tool", namesOf(r.Tools, config.ToolGlob.String))
	add("effect", namesOf(r.Effects, effectName))
	add("key", namesOf(r.Keys, config.Glob.String))
	add("role", r.Roles)
	add("flow", r.Flows.Words())
	if len(r.After) > 0 {
		parts = append(parts, "after "+p.markNames(r.After))
	}
	if len(r.UnlessAfter) > 0 {
		parts = append(parts, "unless after "+p.markNames(r.UnlessAfter))
	}
	if r.When != nil && r.Preset != "" {
		parts = append(parts, "as in: decklog presets "+r.Preset)
	} else if r.When != nil {
		parts = append(parts, "when "+oneLine(r.When))
	}
	if parts == nil {
		return "every call"
	}
	return strings.Join(parts, ", ")
}

// markNames points out a name that may be misspelt. Another process's rules could still set it.
func (p *Policy) markNames(names []string) string {
	return strings.Join(namesOf(names, func(name string) string {
		if !p.sets(name) {
			name += " (which no rule here sets)"
		}
		return name
	}), " and ")
}

// counted spells out which calls the rule's limit counts. Stored counts are
// found by it, so a change to its form starts them all afresh.
func (r *rule) counted() string {
	when := ""
	if r.When != nil {
		when = r.When.Source
	}
	counted := fmt.Sprintf("%q %q %q %q %q %s %d",
		setOf(r.Servers, config.Glob.Source), setOf(r.Tools, config.ToolGlob.Source), setOf(r.Effects, effectName),
		setOf(r.Keys, config.Glob.Source), when, r.Limit.Per, r.Limit.Every)
	if r.Limit.Sum != nil {
		counted += fmt.Sprintf(" sum %q", r.Limit.Sum.Source)
	}
	if r.remembers() || r.Flows != 0 {
		counted += fmt.Sprintf(" %q %q %d", slices.Sorted(slices.Values(r.After)), slices.Sorted(slices.Values(r.UnlessAfter)), r.Flows)
	}
	if len(r.Roles) > 0 {
		counted += fmt.Sprintf(" role %q", slices.Sorted(slices.Values(r.Roles)))
	}
	return counted
}

func setOf[T any](items []T, name func(T) string) []string {
	return slices.Compact(slices.Sorted(slices.Values(namesOf(items, name))))
}
