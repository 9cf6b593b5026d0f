package rehearse

import (
	"slices"
	"time"

	"github.com/decklog/decklog/internal/guard/policy"
)

// counts keeps each limit's count between two bounds, since it is not always
// known whether a call would have run, nor when exactly it was charged.
type counts struct {
	least policy.Counter // the calls that surely ran, each as early as it can have been charged
	most  policy.Counter // those that may have, each as late
	lost  bool           // there were more counts than a Counter holds
}

// charge is one call's claim on its limits.
type charge struct {
	*counts
	early, late time.Time      // its arrival; when it was forwarded or refused
	sure, maybe []policy.Limit // the limits that surely cover it; all that may
	full        []policy.Limit // of maybe, those that may be used up
}

func (c *counts) charge(t *trial) charge {
	return charge{
		counts: c, early: t.Time, late: t.Time.Add(max(0, t.Duration-t.Run)),
		sure: t.scoped(t.lenient.Limits), maybe: t.scoped(t.strict.Limits),
	}
}

// scoped returns the enforced limits, each named for whose calls share its count.
func (t *trial) scoped(limits []policy.Limit) (scoped []policy.Limit) {
	for _, l := range limits {
		switch l.Per {
		case policy.PerSession:
			l.ID += "\x00" + t.Session
		case policy.PerKey:
			l.ID += "\x00" + caller(t.Row)
		}
		if !l.Advisory {
			scoped = append(scoped, l)
		}
	}
	return scoped
}

// surelyOver names a rule whose limit is full at the lowest count, if there is one.
func (c *charge) surelyOver() (rule string) {
	if over := c.least.Peek(c.late, c.sure); over != nil && !c.lost {
		return over.Limit.Rule
	}
	return ""
}

// maybeOver names a rule whose limit is full at the highest count, if there is one.
func (c *charge) maybeOver() (rule string) {
	for i, l := range c.maybe {
		if c.lost || c.most.Peek(c.early, c.maybe[i:i+1]) != nil {
			c.full = append(c.full, l)
		}
	}
	if len(c.full) == 0 {
		return ""
	}
	return c.full[0].Rule
}

// count follows maybeOver. certain says that only a limit can have stopped the call.
func (c *charge) count(certain bool) {
	if c.lost || len(c.maybe) == 0 {
		return
	}
	var sure []policy.Limit
	switch {
	case certain && len(c.full) == 0:
		sure = c.sure
	case certain && len(c.full) == 1 && c.full[0].Every == 0 && !c.full[0].IsBudget() && slices.Contains(c.sure, c.full[0]):
		sure = c.full // either the call ran, or this limit was already full for good
	}
	c.lost = !c.most.Assume(c.early, c.late, c.maybe) || !c.least.Assume(c.early, c.early, sure)
}
