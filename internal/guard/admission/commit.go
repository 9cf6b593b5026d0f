package admission

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
)

// noteLife is how long a note is retried.
const noteLife = 5 * time.Minute

// group is a Batch with those who wait for it.
type group struct {
	notes    []heldNote
	receipts []*Receipt
}

func (g group) size() int { return len(g.notes) + len(g.receipts) }

// halves splits the group and keeps its order.
func (g group) halves() (first, second group) {
	notes := min(g.size()/2, len(g.notes))
	receipts := g.size()/2 - notes
	return group{g.notes[:notes], g.receipts[:receipts]}, group{g.notes[notes:], g.receipts[receipts:]}
}

// commit runs one transaction and settles every receipt in it.
func (q *queue) commit(g group) {
	size := g.size()
	g.receipts = slices.DeleteFunc(g.receipts, tooLate)
	if g.size() == 0 && size > 0 {
		return
	}
	verdicts, err := q.admit(g)
	switch {
	case err == nil:
		q.committer.markUp()
		for i, r := range g.receipts {
			if !r.settle(verdicts[i], nil) && verdicts[i].OK() {
				q.retract(r.request)
				q.committer.Refund(q.workspace, verdicts[i].Charges)
			}
		}
	case errors.Is(err, ErrRejected) && g.size() > 1:
		// Halving finds the part at fault, and lets all the others through.
		first, second := g.halves()
		q.commit(first)
		q.commit(second)
	default:
		q.fail(g, err)
	}
}

// tooLate reports whether nobody waits for the verdict any more. Such a request
// is never sent to the store.
func tooLate(r *Receipt) bool {
	if !time.Now().Before(r.deadline) {
		r.settle(Verdict{}, errTooSlow)
	}
	return r.settled.Load()
}

// admit gives the store until the last deadline among the receipts.
func (q *queue) admit(g group) ([]Verdict, error) {
	b := Batch{Workspace: q.workspace, Notes: make([]Note, len(g.notes)), Requests: make([]Request, len(g.receipts))}
	for i, n := range g.notes {
		b.Notes[i] = n.Note
	}
	var deadline time.Time
	for i, r := range g.receipts {
		b.Requests[i] = r.request
		if r.deadline.After(deadline) {
			deadline = r.deadline
		}
	}
	if deadline.IsZero() {
		deadline = time.Now().Add(q.committer.timeout())
	}
	ctx, cancel := context.WithDeadline(q.committer.ctx, deadline)
	defer cancel()
	return q.committer.store.Admit(ctx, b)
}

// fail refuses the group's requests and keeps its notes for another try.
func (q *queue) fail(g group, err error) {
	q.lastErr, q.retryAt = err, time.Now().Add(retryDelay)
	rejected := errors.Is(err, ErrRejected)
	maybeSaved := !rejected && !errors.Is(err, ErrUnreached)
	if !rejected {
		q.committer.markDown(err)
	}
	for _, r := range g.receipts {
		r.settle(Verdict{}, err)
		if maybeSaved {
			q.retract(r.request)
		}
	}
	lost := 0
	for _, n := range g.notes {
		if time.Since(n.since) > noteLife {
			lost++
			continue
		}
		n.Doubtful = n.Doubtful || maybeSaved
		q.failed = append(q.failed, n)
	}
	if excess := len(q.failed) - maxQueued; excess > 0 {
		q.failed, lost = q.failed[excess:], lost+excess
	}
	if lost > 0 {
		q.committer.lose(q.workspace, lost, err)
	}
}

// retract follows an intent that may be in the trail, and whose call was told
// not to run, with the outcome not_run. A crash before that is saved leaves the
// intent alone, which reads as unknown.
func (q *queue) retract(r Request) {
	now := time.Now()
	for _, e := range r.Events {
		if e.Kind != audit.Intent {
			continue
		}
		outcome := audit.Event{
			Kind: audit.Result, Time: now, Call: e.Call, Server: e.Server, Tool: e.Tool,
			Outcome: audit.NotRun, Error: call.AuditUnavailable,
		}
		q.failed = append(q.failed, heldNote{Note{Event: outcome, Doubtful: true}, now})
	}
}
