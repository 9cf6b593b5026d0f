package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
)

// MarkLease is how long a process takes a mark that it has stored to be there
// still, which spares a burst of calls a commit each. Clearing waits it out.
const MarkLease = 250 * time.Millisecond

// runMarkLifetime only keeps the store from growing: nobody tells us that a run has ended.
const runMarkLifetime = 30 * 24 * time.Hour

// Holder is who has a mark: a run, or a caller who could start another at will.
type Holder string

// RunHolder names a run.
func RunHolder(id string) Holder { return Holder("run:" + id) }

// CallerHolder names a key, or else an OS user.
func CallerHolder(id string) Holder { return Holder("caller:" + id) }

// HolderOf tells whose marks a past call had. Over HTTP its run is its session, or name@key.
func HolderOf(row *calllog.Row) Holder {
	if row.KeyID != "" || row.RunID == "" || row.RunID == row.Session || strings.HasSuffix(row.RunID, "@anonymous") {
		return CallerHolder(cmp.Or(row.KeyID, row.User))
	}
	return RunHolder(row.RunID)
}

// Run returns the run's id, or "" for a caller.
func (h Holder) Run() string {
	if id, ok := strings.CutPrefix(string(h), "run:"); ok {
		return id
	}
	return ""
}

// Mark is what a holder's calls have left for later rules to see.
type Mark struct {
	Name      string    `json:"name"`
	Holder    Holder    `json:"holder"`
	Call      string    `json:"call"` // the id of the first call that set it
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Set       time.Time `json:"set"`
	Expires   time.Time `json:"expires"`
	Succeeded bool      `json:"succeeded"` // so it satisfies unless_after
}

// MarkLifetime is how long a mark outlasts the latest call that set it.
func (p *Policy) MarkLifetime(h Holder) time.Duration {
	if h.Run() != "" {
		return runMarkLifetime
	}
	return p.markLifetime
}

// Marking is a mark that a call is to set.
type Marking struct {
	Name     string
	Doubtful bool // the rule may not cover the call, so its success satisfies nothing
	Advisory bool // the call runs even if the mark cannot be kept
}

func (d *Decision) mark(m Marking) {
	i := slices.IndexFunc(d.Marks, func(other Marking) bool { return other.Name == m.Name })
	if i < 0 {
		d.Marks = append(d.Marks, m)
		return
	}
	d.Marks[i] = Marking{m.Name, m.Doubtful && d.Marks[i].Doubtful, m.Advisory && d.Marks[i].Advisory}
}

// MarkState is how far a holder has got with one mark.
type MarkState uint8

// The states, in order.
const (
	Unmarked  MarkState = iota
	Marked              // by a call that was let through, however it ended
	Succeeded           // by one that succeeded
)

// Memory tells the marks of whoever makes a call. The bounds differ if it cannot be sure.
type Memory interface {
	Recall(name string) (least, most MarkState)
}

// Remembers reports whether any decision can depend on a Memory.
func (p *Policy) Remembers() bool { return p.remembers }

// follows says whether the earlier calls are those that the rule is about.
func (e *evaluation) follows(r *rule) verdict {
	after := e.reached(r.After, Marked)
	if after == fails || len(r.UnlessAfter) == 0 {
		return after
	}
	switch lifted := e.reached(r.UnlessAfter, Succeeded); lifted {
	case holds:
		return fails
	case fails:
		return after
	default:
		return lifted
	}
}

func (e *evaluation) reached(names []string, state MarkState) verdict {
	all := holds
	for _, name := range names {
		least, most := Unmarked, Succeeded
		if e.call.Memory != nil {
			least, most = e.call.Memory.Recall(name)
		}
		switch {
		case most < state:
			return fails
		case least < state && e.past != nil:
			all = undecided
		case least < state:
			all = unevaluable
		}
	}
	return all
}
