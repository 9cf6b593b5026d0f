package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
)

// control runs do under the workspace's chain lock. Every change to its pauses,
// limits, approvals and tools does, so each sees all that came before it, on any
// node, and the trail has them in that order. It needs the store's key.
func (s *Store) control(ctx context.Context, workspace string, d durability, do func(*tx) error) error {
	err := s.locked(ctx, workspace, d, do)
	if err == nil {
		s.SignLater(workspace)
	}
	return err
}

// locked is control that leaves nothing to sign.
func (s *Store) locked(ctx context.Context, workspace string, d durability, do func(*tx) error) error {
	return s.write(ctx, d, func(t *tx) error {
		if err := lockChain(ctx, t, workspace); err != nil {
			return err
		}
		if err := s.key.claim(ctx, t, t.chain.fingerprint); err != nil {
			return err
		}
		return do(t)
	})
}

// Admit implements admission.Store. Only an approval, a mark, a refund and a doubtful
// note cost statements of their own; all else is done once for the batch, or once for
// each counter in it.
func (s *Store) Admit(ctx context.Context, b admission.Batch) (verdicts []admission.Verdict, err error) {
	d := unsynced
	if len(b.Notes) > 0 || slices.ContainsFunc(b.Requests, func(r admission.Request) bool { return len(r.Events) > 0 || r.Spend != "" }) {
		d = synced
	}
	var locked, committing bool
	control := s.control
	if slices.ContainsFunc(b.Requests, func(r admission.Request) bool { return r.Spend != "" }) {
		control = s.anchored
	}
	err = control(ctx, b.Workspace, d, func(t *tx) (err error) {
		locked = true
		err = s.apartFromLocalCounts(ctx, b, func() (err error) {
			verdicts, err = s.admit(ctx, t, b)
			return err
		})
		committing = err == nil
		return err
	})
	switch {
	case err == nil:
		s.anchors.countUnsigned(len(b.Notes) + len(b.Requests))
		return verdicts, nil
	case committing:
		return nil, fmt.Errorf("commit to the audit trail: %w", err)
	case locked && ctx.Err() == nil:
		return nil, fmt.Errorf("%w: %w", admission.ErrRejected, err)
	default:
		return nil, fmt.Errorf("%w: %w", admission.ErrUnreached, err)
	}
}

// decision is one batch being decided.
type decision struct {
	tx        *tx
	workspace string
	pauses    []admission.Pause
	counters  *counters
}

func (s *Store) admit(ctx context.Context, t *tx, b admission.Batch) ([]admission.Verdict, error) {
	events, err := notesToAppend(ctx, t, b)
	if err != nil {
		return nil, err
	}
	// The calls of a batch are let through together, so they count from one moment.
	var now time.Time
	for _, r := range b.Requests {
		if r.Time.After(now) {
			now = r.Time
		}
		for _, c := range r.Refunds { // before any counter is read
			if err := refund(ctx, t, b.Workspace, c); err != nil {
				return nil, err
			}
		}
	}
	a := decision{tx: t, workspace: b.Workspace, counters: s.newCounters(t, b.Workspace, now)}
	if t.chain.hadPauses {
		if a.pauses, err = pausesOf(ctx, t, b.Workspace); err != nil {
			return nil, err
		}
	}
	var marks []policy.Mark
	verdicts := make([]admission.Verdict, len(b.Requests))
	for i, r := range b.Requests {
		if verdicts[i], err = a.decide(ctx, r); err != nil {
			return nil, err
		}
		if verdicts[i].OK() {
			events, marks = append(events, r.Events...), append(marks, r.Marks...)
		}
	}
	if err := a.counters.save(ctx); err != nil {
		return nil, err
	}
	if err := setMarks(ctx, t, b.Workspace, marks); err != nil {
		return nil, err
	}
	return verdicts, appendEvents(ctx, t, b.Workspace, events...)
}

// decide changes nothing unless it lets the call run: the one check that writes
// comes last.
func (a decision) decide(ctx context.Context, r admission.Request) (admission.Verdict, error) {
	if r.Change && (covered(a.pauses, r.Server) || covered(a.pauses, r.Alias)) {
		return admission.Verdict{Paused: true}, nil
	}
	claim, err := a.counters.claim(ctx, r.Key, r.Limits)
	if err != nil || claim.over != nil {
		return admission.Verdict{Over: claim.over}, err
	}
	if r.Spend != "" {
		if spent, err := spendApproval(ctx, a.tx, a.workspace, r); err != nil || !spent {
			return admission.Verdict{NotApproved: true}, err
		}
	}
	return admission.Verdict{Warned: claim.warned, Charges: claim.take(r.Limits)}, nil
}

// notesToAppend leaves out the doubtful notes that the trail does not need.
func notesToAppend(ctx context.Context, t *tx, b admission.Batch) ([]audit.Event, error) {
	events := make([]audit.Event, 0, len(b.Notes)+len(b.Requests))
	for _, n := range b.Notes {
		if n.Doubtful {
			needed, err := isNeeded(ctx, t, b.Workspace, n.Event)
			if err != nil {
				return nil, err
			}
			if !needed {
				continue
			}
		}
		events = append(events, n.Event)
	}
	return events, nil
}

// isNeeded reports whether the trail has the intent of a note's call, and no
// entry of the note's kind after it.
func isNeeded(ctx context.Context, t *tx, workspace string, note audit.Event) (bool, error) {
	const enough = 16 // a call has a handful of entries
	records, err := readEntries(ctx, t, workspace, entryPage{topic: note.Topic(), newestFirst: true, from: math.MaxInt64, size: enough})
	if err != nil {
		return false, err
	}
	for _, r := range records {
		e, err := r.Entry()
		if err != nil {
			return false, err
		}
		if e.Call == note.Call && (e.Kind == audit.Intent || e.Kind == note.Kind) {
			return e.Kind == audit.Intent, nil
		}
	}
	return false, nil
}
