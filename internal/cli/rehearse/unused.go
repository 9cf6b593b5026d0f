package rehearse

import (
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/recent"
)

// unused finds the rules whose server, tool and effect fit no call. One with a
// misspelled name would otherwise look just like one that breaks nothing.
type unused struct {
	policy *policy.Policy
	rules  []string
	seen   recent.Map[callKind, bool]
}

type callKind struct {
	toolName
	effect call.Effect
}

func newUnused(p *policy.Policy) *unused {
	u := &unused{policy: p, seen: recent.Map[callKind, bool]{Limit: maxRemembered}}
	for _, d := range p.AllRules() {
		if d.Rule != policy.BuiltIn && d.Preset == "" {
			u.rules = append(u.rules, d.Rule)
		}
	}
	return u
}

func (u *unused) see(c *policy.Call) {
	kind := callKind{toolName{c.Server, c.Tool}, c.Effect}
	if seen, _ := u.seen.Find(kind); seen || len(u.rules) == 0 {
		return
	}
	u.seen.Put(kind, true)
	for _, d := range u.policy.Rules(c.Server, c.Tool, c.Effect) {
		u.strike(d.Rule)
	}
}

func (u *unused) strike(rule string) {
	u.rules = slices.DeleteFunc(u.rules, func(r string) bool { return r == rule })
}
