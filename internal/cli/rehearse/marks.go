package rehearse

import (
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
)

// marks keeps each mark between two bounds, as counts does each limit.
type marks map[markKey]*markBounds

type markKey struct {
	holder policy.Holder
	name   string
}

// markBounds says until when each state surely holds, and until when it may.
type markBounds struct {
	surely, perhaps [policy.Succeeded + 1]time.Time
}

// memory is the marks as one call found them.
type memory struct {
	marks
	row *calllog.Row
}

func (m memory) Recall(name string) (least, most policy.MarkState) {
	b := m.marks[markKey{policy.HolderOf(m.row), name}]
	for state := policy.Marked; b != nil && state <= policy.Succeeded; state++ {
		if m.row.Time.Before(b.surely[state]) {
			least = state
		}
		if m.row.Time.Before(b.perhaps[state]) {
			most = state
		}
	}
	return least, most
}

// inherit follows a conversation into the run that resumes it, as a hook does.
func (r *replayer) inherit(row *calllog.Row) {
	if row.Source != calllog.Hook {
		return
	}
	earlier, _ := r.runs.Find(row.Session)
	holder := policy.HolderOf(row)
	r.runs.Put(row.Session, holder)
	if earlier == "" || earlier == holder {
		return
	}
	for key, from := range r.marks {
		if key.holder != earlier {
			continue
		}
		to := r.marks.of(markKey{holder, key.name})
		for state := range to.surely {
			to.surely[state], to.perhaps[state] = later(to.surely[state], from.surely[state]), later(to.perhaps[state], from.perhaps[state])
		}
	}
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (m marks) of(key markKey) *markBounds {
	if m[key] == nil {
		m[key] = new(markBounds)
	}
	return m[key]
}

// set notes the marks that a call may have set, of which it surely set some.
func (m marks) set(rules *policy.Policy, row *calllog.Row, verdict Verdict, sure, maybe []policy.Marking) {
	if len(maybe) == 0 || verdict == Refused || verdict == Skipped {
		return
	}
	holder := policy.HolderOf(row)
	until := row.Time.Add(row.Duration + rules.MarkLifetime(holder))
	succeeded := row.OK() && row.ResultType == "" && !slices.Contains(row.Warnings, call.OutcomeUnconfirmed) && verdict != TimedOut
	for _, mark := range maybe {
		b := m.of(markKey{holder, mark.Name})
		b.perhaps[policy.Marked] = until
		if succeeded || !ran(row) || verdict == Untried {
			b.perhaps[policy.Succeeded] = until
		}
		i := slices.IndexFunc(sure, func(s policy.Marking) bool { return s.Name == mark.Name })
		if i < 0 || verdict == Held || verdict == Undecided {
			continue
		}
		b.surely[policy.Marked] = until
		if succeeded && !sure[i].Doubtful {
			b.surely[policy.Succeeded] = until
		}
	}
}
