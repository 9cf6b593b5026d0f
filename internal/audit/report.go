package audit

import (
	"errors"
	"fmt"
)

// Report is the result of verifying a chain.
type Report struct {
	OK        bool   `json:"ok"`
	Workspace string `json:"workspace"`
	// Entries counts the entries from the first that link up.
	Entries int64 `json:"entries"`
	// Signed counts those that a checkpoint has confirmed.
	Signed int64 `json:"signed"`
	// WithoutOutcome counts the intents whose call is still running, or whose
	// process died. They are unknown, not failed. It is zero after a fault.
	WithoutOutcome int64    `json:"without_outcome"`
	Fault          *Fault   `json:"fault"`
	NotProved      []string `json:"not_proved"` // each completes "This does not prove …"
	// Break is why decklog signs nothing, until a person acknowledges it.
	Break string `json:"break,omitempty"`
	// Acknowledged holds the last entries by which a person did.
	Acknowledged []Entry `json:"acknowledged,omitempty"`
	// Rekeyed says that the entries that passed had more than one key file.
	Rekeyed bool `json:"-"`
}

const maxBreaks = 100 // in a report

// WithBreak fails a report for a break that nobody has acknowledged, if there is one.
func (r Report) WithBreak(problem string) Report {
	r.Break = problem
	if r.OK && problem != "" {
		r.OK, r.Fault, r.Signed, r.WithoutOutcome, r.NotProved = false, &Fault{Problem: problem}, 0, 0, []string{"that this is the only fault"}
	}
	return r
}

// Fault is the first thing found wrong with a chain.
type Fault struct {
	Index   int64  `json:"index,omitzero"` // 0 when no one entry can be named
	Problem string `json:"problem"`
}

func (f *Fault) Error() string { return f.Problem }

func entryFault(index int64, format string, args ...any) error {
	return &Fault{Index: index, Problem: fmt.Sprintf("entry %d ", index) + fmt.Sprintf(format, args...)}
}

// report describes a reading of the chain that ended with err.
func (v *verifier) report(err error) (Report, error) {
	r := Report{Workspace: v.workspace, Entries: v.head.Size, Acknowledged: v.breaks, Rekeyed: v.rekeyed}
	if fault, ok := errors.AsType[*Fault](err); ok {
		r.Fault = fault
		if fault.Index > 0 {
			r.Entries = min(r.Entries, fault.Index-1)
		}
		r.NotProved = []string{"that this is the only fault: checking stops at the first"}
		return r, nil
	}
	if err != nil {
		return Report{}, err
	}
	r.OK, r.WithoutOutcome = true, v.intents.count()
	if len(v.against) == 0 {
		r.NotProved = []string{"that the chain was not cut short, rolled back or rewritten with new hashes: that takes a checkpoint kept elsewhere"}
	} else {
		r.Signed = v.against[0].Size
		r.NotProved = []string{
			fmt.Sprintf("that entries after %d were not removed or rewritten: that takes a newer checkpoint", r.Signed),
			"that nothing was rewritten before the checkpoint was signed",
		}
		if v.against[0].own {
			r.NotProved[1] = "that the home was not rolled back or rewritten together with the store: that takes a checkpoint kept elsewhere"
		}
	}
	r.NotProved = append(r.NotProved, "that every change passed through decklog")
	return r, nil
}
