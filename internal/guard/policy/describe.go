package policy

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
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
		if spans(r) && p.replacesBuiltIn(r) && r.When == nil && len(r.Keys)+len(r.Roles) == 0 && r.Flows == 0 && !r.remembers() {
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
		if !slices.ContainsFunc(p.rules, func(r rule) bool { return slices.Contains(r.Marks, name) }) {
			name += " (which no rule here sets)"
		}
		return name
	}), " and ")
}

func (r *rule) does() string {
	var parts []string
	if r.Deny != "" {
		parts = append(parts, "deny")
	}
	if r.sum != nil {
		parts = append(parts, "let "+oneLine(r.Limit.Sum)+" add up to "+r.limit().String())
	} else if r.Limit != nil {
		parts = append(parts, "allow "+r.limit().String())
	}
	if len(r.Marks) > 0 {
		parts = append(parts, "mark "+strings.Join(r.Marks, " and "))
	}
	if r.NoLimit {
		parts = append(parts, "lift the built-in limit")
	}
	if a := r.Approval; a != nil {
		text := "need approval (wait " + human.Duration(a.Wait) + ", expires " + human.Duration(a.Expires) + ")"
		if q := quorumOf(a); q != nil {
			text += " by " + q.String()
		} else if a.AskClient {
			text += ", which the client may give"
		}
		if a.Auto != nil {
			text += ", automatic when " + oneLine(a.Auto)
		}
		parts = append(parts, text)
	}
	if r.Timeout > 0 {
		parts = append(parts, "time out after "+human.Duration(r.Timeout))
	}
	switch r.Mask {
	case redact.Secrets:
		parts = append(parts, "mask secrets in the result")
	case redact.All:
		parts = append(parts, "mask secrets and personal data in the result")
	}
	return strings.Join(parts, "; ")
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
