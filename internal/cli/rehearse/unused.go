package rehearse

import (
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
)

// unused finds the rules whose server, tool and effect fit no call. One with a
// misspelled name would otherwise look just like one that breaks nothing.
type unused struct {
	policy *policy.Policy
	rules  []string
	seen   map[callKind]bool
}

// maxKinds bounds the kinds of call that are remembered as seen.
const maxKinds = 10_000

type callKind struct {
	toolName
	effect call.Effect
}

func newUnused(p *policy.Policy) *unused {
	u := &unused{policy: p, seen: map[callKind]bool{}}
	for _, d := range p.AllRules() {
		if d.Rule != policy.BuiltIn && d.Preset == "" {
			u.rules = append(u.rules, d.Rule)
		}
	}
	return u
}

func (u *unused) see(c *policy.Call) {
	kind := callKind{toolName{c.Server, c.Tool}, c.Effect}
	if len(u.rules) == 0 || u.seen[kind] {
		return
	}
	if len(u.seen) == maxKinds {
		clear(u.seen)
	}
	u.seen[kind] = true
	for _, d := range u.policy.Rules(c.Server, c.Tool, c.Effect) {
		u.strike(d.Rule)
	}
}

func (u *unused) strike(rule string) {
	u.rules = slices.DeleteFunc(u.rules, func(r string) bool { return r == rule })
}
