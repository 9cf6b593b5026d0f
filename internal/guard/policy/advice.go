package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// Advice points out rules that are valid, but hardly do what their author meant.
// cfg is the policy's own, and builtIn names a server that it need not list.
func (p *Policy) Advice(cfg *config.Config, builtIn string) (notes []string) {
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	for i := range p.rules {
		r := &p.rules[i]
		for _, name := range slices.Concat(r.After, r.UnlessAfter) {
			if !p.sets(name) {
				notef("No rule here sets the mark %q: check its spelling, unless another configuration sets it.", name)
			}
		}
		for _, g := range r.Servers {
			if len(cfg.Servers) > 0 && !g.Match(builtIn) && !slices.ContainsFunc(cfg.Servers, func(s config.Server) bool { return g.Match(s.Name) }) {
				notef("Nothing under servers matches %q on line %d: check its spelling, unless it is for a wrapper or a hook.", g, r.Line)
			}
		}
		for _, g := range r.Tools {
			rest, joined := strings.CutPrefix(g.Source(), config.JoinedPrefix)
			server, _, hasTool := strings.Cut(rest, "__")
			if strings.Contains(g.Source(), "(") {
				notef("%q on line %d is matched against a tool's name alone. To look at a command or a path, add a condition under when.", g, r.Line)
			} else if joined && (!hasTool || strings.ContainsAny(server, "*?[")) {
				notef("%q on line %d covers no wrapped server's tools. Write server/tool, as in shop/* or */delete_*.", g, r.Line)
			}
		}
		if r.stopsOtherTools() {
			notef("Line %d stops any tool's call that lacks an argument in its condition. Name a tool, or start with has(args.NAME) &&.", r.Line)
		}
		if r.Approval != nil && len(r.Approval.By) > 0 && !cfg.Auth.Roles.Where(func(role config.Role) bool { return slices.Contains(r.Approval.By, role.Name) }).Scopes().Has(call.ScopeApprove) {
			notef("No role that line %d asks to approve has the scope approve.", r.Line)
		}
	}
	return notes
}

func (p *Policy) sets(mark string) bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return slices.Contains(r.Marks, mark) })
}

// stopsOtherTools is true of a rule for any tool whose condition needs one tool's arguments.
func (r *rule) stopsOtherTools() bool {
	if r.when == nil || r.Preset != "" || len(r.Tools) > 0 || r.Deny == "" && r.Approval == nil {
		return false
	}
	bare := evaluation{call: Call{Arguments: []byte("{}")}}
	return bare.of(r.when) == unevaluable
}
