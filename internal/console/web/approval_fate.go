package web

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/store"
)

const (
	rowDelay = 5 * time.Second // how long after a call's end its row may still be on its way
	// A process that dies leaves no outcome, so a page stops expecting one.
	outcomeWait = 10 * time.Minute
)

// fate is what has become of an approval's call. Only one that succeeded is good.
type fate struct {
	Label, Tone, Text string
	Started           time.Time
	Call              string // its row, if the visitor can open that
	Refresh           int    // seconds; 0 once nothing more can happen
}

func (v *visit) fateOf(id string) (*fate, error) {
	if id == "" {
		return nil, nil
	}
	a, err := v.engine.Guard.Approvals.Get(v.ctx, v.Who.Workspace, id)
	if err != nil {
		return nil, err
	}
	f, err := v.fate(a)
	return &f, err
}

func (v *visit) fate(a approval.Approval) (fate, error) {
	switch a.State {
	case approval.Denied:
		return fate{Tone: "bad", Text: "This call will not run."}, nil
	case approval.Expired:
		if why, voided := strings.CutPrefix(a.Reason, approval.Voided); voided {
			return fate{Label: "voided", Tone: "warn", Text: "This call will not run, because " + why + ". The agent has to ask again."}, nil
		}
		return fate{Tone: "calm", Text: "It expired, and the call did not run. The agent has to ask again."}, nil
	case approval.Spent:
		return v.outcome(a)
	}
	f := fate{Tone: "calm", Refresh: 1}
	if a.State == approval.Approved {
		f.Label, f.Tone, f.Text = "not run yet", "warn", "The call has not run. "
	}
	hindrance, err := v.hindrance(a)
	switch {
	case hindrance != "":
		f.Tone, f.Text = "warn", f.Text+hindrance
	case a.Waiting:
		f.Text += "The agent is waiting."
	default:
		f.Text += "The agent is no longer waiting. An approved call runs only if the agent repeats it exactly before " + clock(a.Expires) + "."
	}
	return f, err
}

// hindrance says what keeps an open approval's call from running, whatever is decided.
func (v *visit) hindrance(a approval.Approval) (string, error) {
	key, err := v.engine.Store.Key(v.ctx, a.Workspace, a.Caller)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return "", err
	case !key.Revoked.IsZero():
		return "The key that asked has been revoked, so it cannot run.", nil
	case key.Expired(v.Now):
		return "The key that asked has expired, so it cannot run.", nil
	}
	blocked, err := v.engine.Store.BlockedPeople(v.ctx)
	if err != nil || slices.ContainsFunc(blocked, func(p store.Person) bool { return p.Workspace == a.Workspace && p.Subject == a.Caller }) {
		return "The person who asked has been blocked, so it cannot run.", err
	}
	paused, err := v.engine.Store.Paused(v.ctx, a.Workspace, a.Server)
	switch {
	case paused && a.Effect.Changes():
		return "Changes are paused, so it cannot run until they are resumed and the agent repeats it.", err
	case a.Refused == call.ToolChanged && !a.Waiting:
		return "The tool or its rule changed while the agent waited, so this approval no longer covers the call.", err
	case a.Refused != "" && a.Refused != call.Cancelled && !a.Waiting:
		return "The agent was refused with " + string(a.Refused) + ", and is no longer waiting. It can run only if the agent repeats it.", err
	}
	return "", err
}

// outcome reads the audit trail, which outlasts the row and needs no scope logs.
func (v *visit) outcome(a approval.Approval) (fate, error) {
	id := cmp.Or(a.UsedBy, a.Call) // an older binary does not note which call spent it
	entries, err := v.engine.Store.EntriesOfCall(v.ctx, a.Workspace, id)
	if err != nil {
		return fate{}, err
	}
	f := fate{Started: a.Decided}
	var end audit.Entry
	for _, e := range entries {
		switch e.Kind {
		case audit.Intent:
			f.Started = e.Time
		case audit.Result, audit.Late:
			end = e
		}
	}
	code := string(end.Error)
	switch {
	case end.Outcome == audit.Succeeded && end.Kind == audit.Late:
		f.Label, f.Tone, f.Text = "succeeded late", "warn", "The call succeeded, but only after the agent had stopped waiting. The agent does not know that."
	case end.Outcome == audit.Succeeded:
		f.Label, f.Tone, f.Text = "succeeded", "good", "The call ran and succeeded."
	case end.Outcome == audit.Failed:
		f.Label, f.Tone, f.Text = "failed", "bad", "The call ran and failed with "+code+"."
	case end.Outcome == audit.NotRun:
		f.Label, f.Tone, f.Text = "not run", "bad", "The call failed with "+code+" before it reached the tool. The agent has to ask again."
	case end.Error == call.Timeout:
		f.Label, f.Tone, f.Text = "timed out", "bad", "The call timed out. It may still have taken effect, so check before you approve it again."
	case end.Error != "":
		f.Label, f.Tone, f.Text = "outcome unknown", "bad", "The call ended with "+code+". It may still have taken effect, so check before you approve it again."
	case end.Outcome != "":
		f.Label, f.Tone, f.Text = "started", "warn", "The call reached the tool, which went on with it as "+end.Reason+"."
	case a.UsedBy != "" && v.Now.Sub(f.Started) < outcomeWait:
		f.Label, f.Tone, f.Text, f.Refresh = "running", "accent", "The call is running.", 1
	default:
		f.Label, f.Tone, f.Text = "outcome unknown", "warn", "The call was let through, and no outcome is on record for it here. It may have taken effect."
	}
	if !v.SeesCalls() || end.Outcome == "" {
		return f, nil
	}
	if _, err := v.call(id); err == nil { // the outcome is worth showing without its link
		f.Call = id
	} else if v.Now.Sub(end.Time) < rowDelay {
		f.Refresh = 1
	}
	return f, nil
}
