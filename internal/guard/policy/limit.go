package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
)

// Scope says whose calls share a count.
type Scope = config.Scope

// The scopes.
const (
	PerSession   = config.PerSession
	PerKey       = config.PerKey
	PerWorkspace = config.PerWorkspace
)

// BuiltIn is the Rule of the limit that stops a runaway loop of destructive calls.
const BuiltIn = "built-in"

const (
	builtInCalls = 60
	builtInEvery = time.Minute
)

// Limit is one count that a call must fit in.
type Limit struct {
	Rule string
	// ID names the counter. It is the same in every process, and outlasts
	// reloads, a new order of rules and a change of Calls, Max or Advisory.
	ID          string
	Calls       int
	Max, Amount call.Amount   // a budget's, in place of Calls, and what this call takes of it
	Every       time.Duration // 0 is for ever
	Per         Scope
	Advisory    bool // going over only leaves a warning
}

// IsBudget reports whether the limit adds up amounts.
func (l Limit) IsBudget() bool { return l.Max > 0 }

// Size is what the limit's window holds, in calls or as an Amount.
func (l Limit) Size() int64 { return int64(l.Calls) + int64(l.Max) }

// Weight is what the call takes of that.
func (l Limit) Weight() int64 {
	if l.IsBudget() {
		return int64(l.Amount)
	}
	return 1
}

// String describes the limit, as in "20 calls per key every 1h".
func (l Limit) String() string {
	s := human.Count(l.Calls, "call", "calls")
	if l.IsBudget() {
		s = l.Max.String()
	}
	s += " per " + l.Per.String()
	if l.Every > 0 {
		s += " every " + human.Duration(l.Every)
	}
	return s
}

func (r *rule) limit() Limit {
	return Limit{Rule: r.name, ID: r.counter, Calls: r.Limit.Calls, Max: r.Limit.Max, Every: r.Limit.Every, Per: r.Limit.Per, Advisory: r.advisory}
}

func (p *Policy) builtInLimit(server, tool string) Limit {
	id := BuiltIn + ":" + strconv.Itoa(len(server)) + ":" + server + "/" + tool
	return Limit{Rule: BuiltIn, ID: id, Calls: builtInCalls, Every: builtInEvery, Per: PerSession, Advisory: p.advisory}
}

// replacesBuiltIn is false for a rule that is only being tried out, which must
// not take a protection away.
func (p *Policy) replacesBuiltIn(r *rule) bool {
	return r.Limit != nil && !r.advisory || r.NoLimit && (!r.advisory || p.advisory)
}

// nameCounters gives each limit an ID made from what it counts. Rules that
// count the same calls are numbered enforced first, then tightest first, which
// does not depend on their order in the file.
func nameCounters(rules []rule) {
	var limited []*rule
	for i := range rules {
		if rules[i].Limit != nil {
			limited = append(limited, &rules[i])
		}
	}
	slices.SortStableFunc(limited, func(a, b *rule) int {
		switch {
		case a.advisory == b.advisory:
			return cmp.Compare(a.limit().Size(), b.limit().Size())
		case a.advisory:
			return 1
		}
		return -1
	})
	twins := map[string]int{}
	for _, r := range limited {
		counted := r.counted()
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", counted, twins[counted]))
		r.counter = fmt.Sprintf("%x", sum[:12])
		twins[counted]++
	}
}
