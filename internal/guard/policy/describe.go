package policy

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// Description is a rule in words. Names and conditions are as the file has
// them, with no variable expanded.
type Description struct {
	Rule     string `json:"rule"`   // such as decklog.yaml:12, or BuiltIn
	Covers   string `json:"covers"` // such as "tool refund, when args.amount > 500"
	Does     string `json:"does"`   // such as "deny"
	Enforced bool   `json:"enforced"`
	Preset   string `json:"preset,omitempty"`
}

// AllRules describes every rule in the file's order, then the built-in limit.
func (p *Policy) AllRules() []Description {
	return p.describe(func(*rule) bool { return true }, func(r *rule) bool {
		return len(r.Servers)+len(r.Tools)+len(r.Effects) == 0
	})
}

// Rules describes the rules that could cover a tool, for some caller and some
// arguments. For a destructive tool the built-in limit comes last.
func (p *Policy) Rules(server, tool string, effect call.Effect) []Description {
	covers := func(r *rule) bool { return r.covers(server, tool, effect) }
	all := p.describe(covers, covers)
	if effect != call.Destructive {
		all = slices.DeleteFunc(all, func(d Description) bool { return d.Rule == BuiltIn })
	}
	return all
}

// describe lists the shown rules, and the built-in limit unless a rule that
// spans all the tools in question always replaces it.
func (p *Policy) describe(shown, spans func(*rule) bool) []Description {
	var all []Description
	builtIn := true
	for i := range p.rules {
		r := &p.rules[i]
		if does := r.does(); does != "" && shown(r) {
			all = append(all, Description{Rule: r.name, Covers: p.subject(r), Does: does, Enforced: !r.advisory, Preset: r.Preset})
		}
		if spans(r) && p.replacesBuiltIn(r) && r.unconditional() {
			builtIn = false
		}
	}
	if builtIn {
		all = append(all, Description{
			Rule:     BuiltIn,
			Covers:   "each tool declared destructive that has no other limit",
			Does:     "allow " + p.builtInLimit("", "").String(),
			Enforced: !p.advisory,
		})
	}
	return all
}

func oneLine(c *config.Condition) string { return strings.ReplaceAll(c.Written, "\n", " ") }

func effectName(e call.Effect) string { return string(e) }

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}
