package admission

import (
	"slices"
	"time"
)

const (
	noteDelay  = 20 * time.Millisecond  // how long a note waits for an intent to share a sync with
	retryDelay = 200 * time.Millisecond // between tries of failed notes, or of a store that is down
)

// lane is one workspace's queue and the goroutine that commits it. Whatever
// arrives during one commit makes up the next.
type lane struct {
	ledger    *Ledger
	workspace string
	woken     chan struct{}

	// Guarded by ledger.mu.
	receipts []*Receipt
	notes    []heldNote

	// Only the lane's goroutine touches these.
	failed  []heldNote // kept apart from requests, so that a bad note harms none
	retryAt time.Time
	lastErr error
}

type heldNote struct {
	Note
	since time.Time
}

func (ln *lane) wake() {
	select {
	case ln.woken <- struct{}{}:
	default:
	}
}

func (ln *lane) run() {
	for {
		g, notesAt, closed := ln.take()
		if g.size() > 0 {
			ln.commit(g)
		} else if closed {
			ln.finish()
			return
		}
		switch {
		case ln.troubled() && !time.Now().Before(ln.retryAt):
			ln.retry()
		case g.size() == 0:
			ln.sleep(notesAt)
		}
	}
}

// take empties the queues into the next group. If it leaves notes waiting for
// company, notesAt is when they are due.
func (ln *lane) take() (g group, notesAt time.Time, closed bool) {
	ln.ledger.mu.Lock()
	defer ln.ledger.mu.Unlock()
	closed = ln.ledger.closed
	g.receipts = takeBatch(&ln.receipts)
	if len(ln.notes) == 0 {
		return g, time.Time{}, closed
	}
	notesAt = ln.notes[0].since.Add(noteDelay)
	syncing := slices.ContainsFunc(g.receipts, func(r *Receipt) bool { return len(r.request.Events) > 0 })
	if syncing || closed || !time.Now().Before(notesAt) {
		g.notes = takeBatch(&ln.notes)
	}
	return g, notesAt, closed
}

// takeBatch removes up to one batch from the front of a queue.
func takeBatch[T any](queue *[]T) []T {
	n := min(len(*queue), maxBatch)
	batch := (*queue)[:n:n]
	if *queue = (*queue)[n:]; len(*queue) == 0 {
		*queue = nil
	}
	return batch
}

func (ln *lane) troubled() bool { return len(ln.failed) > 0 || ln.ledger.Down() }

// sleep waits for new work, for notes to fall due, or for the next retry.
func (ln *lane) sleep(until time.Time) {
	if ln.troubled() && (until.IsZero() || ln.retryAt.Before(until)) {
		until = ln.retryAt
	}
	if until.IsZero() {
		<-ln.woken
		return
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-ln.woken:
	case <-timer.C:
	}
}

// retry commits failed notes again. With none, the empty commit finds out
// whether the store is back.
func (ln *lane) retry() {
	ln.commit(group{notes: takeBatch(&ln.failed)})
	ln.retryAt = time.Now().Add(retryDelay)
}

// finish gives each failed note a last try.
func (ln *lane) finish() {
	last := ln.failed
	ln.failed = nil
	for notes := range slices.Chunk(last, maxBatch) {
		ln.commit(group{notes: notes})
	}
	if len(ln.failed) > 0 {
		ln.ledger.lose(ln.workspace, len(ln.failed), ln.lastErr)
	}
}
