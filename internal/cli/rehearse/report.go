package rehearse

import (
	"github.com/decklog/decklog/internal/record/calllog"
)

const examplesKept = 3

// Report is the outcome of a replay. The verdicts add up to Calls.
type Report struct {
	Calls     int64 `json:"calls"`
	Allowed   int64 `json:"allowed"`
	Refused   int64 `json:"refused"`
	Held      int64 `json:"held"`
	TimedOut  int64 `json:"timed_out"`
	Undecided int64 `json:"undecided"`
	Untried   int64 `json:"untried"`
	Skipped   int64 `json:"skipped"`

	// Broken counts the calls that succeeded, and would be refused or time out.
	Broken int64    `json:"broken"`
	Unused []string `json:"unused"` // the rules whose server, tool and effect fit none of the calls
	Rules  []*Group `json:"rules"`  // every finding but Allowed, commonest first

	groups map[Finding]*Group
}

// Group is the calls with one finding.
type Group struct {
	Finding
	Calls     int64    `json:"calls"`
	Succeeded int64    `json:"succeeded"` // how many of them did, live
	Examples  []string `json:"examples"`  // the ids of the first few
}

func (r *Report) add(row *calllog.Row, f Finding) {
	r.Calls++
	switch f.Verdict {
	case Allowed:
		r.Allowed++
		return
	case Refused:
		r.Refused++
	case Held:
		r.Held++
	case TimedOut:
		r.TimedOut++
	case Undecided:
		r.Undecided++
	case Untried:
		r.Untried++
	case Skipped:
		r.Skipped++
	}
	g := r.groups[f]
	if g == nil {
		g = &Group{Finding: f}
		r.groups[f], r.Rules = g, append(r.Rules, g)
	}
	g.Calls++
	if len(g.Examples) < examplesKept {
		g.Examples = append(g.Examples, row.ID)
	}
	if row.OK() {
		g.Succeeded++
		if f.Verdict == Refused || f.Verdict == TimedOut {
			r.Broken++
		}
	}
}
