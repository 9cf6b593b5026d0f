package admission

import (
	"slices"
	"time"
)

const (
	noteDelay  = 20 * time.Millisecond  // how long a note waits for an intent to share a sync with
	retryDelay = 200 * time.Millisecond // between tries of failed notes, or of a store that is down
)

// queue holds one workspace's requests and notes for its goroutine. Whatever
// arrives during one commit makes up the next.
type queue struct {
	committer *Committer
	workspace string
	woken     chan struct{}

	// Guarded by committer.mu.
	receipts []*Receipt
	notes    []heldNote

	// Only the queue's goroutine touches these.
	failed  []heldNote // kept apart from requests, so that a bad note harms none
	retryAt time.Time
	lastErr error
}

type heldNote struct {
	Note
	since time.Time
}

func (q *queue) wake() {
	select {
	case q.woken <- struct{}{}:
	default:
	}
}

func (q *queue) run() {
	for {
		g, notesAt, closed := q.take()
		if g.size() > 0 {
			q.commit(g)
		} else if closed {
			q.finish()
			return
		}
		switch {
		case q.needsRetry() && !time.Now().Before(q.retryAt):
			q.retry()
		case g.size() == 0:
			q.sleep(notesAt)
		}
	}
}

// take empties the queue into the next group. If it leaves notes waiting for
// a commit to join, notesAt is when they are due.
func (q *queue) take() (g group, notesAt time.Time, closed bool) {
	q.committer.mu.Lock()
	defer q.committer.mu.Unlock()
	closed = q.committer.closed
	g.receipts = takeBatch(&q.receipts)
	if len(q.notes) == 0 {
		return g, time.Time{}, closed
	}
	notesAt = q.notes[0].since.Add(noteDelay)
	syncing := slices.ContainsFunc(g.receipts, func(r *Receipt) bool { return len(r.request.Events) > 0 })
	if syncing || closed || !time.Now().Before(notesAt) {
		g.notes = takeBatch(&q.notes)
	}
	return g, notesAt, closed
}

// takeBatch removes up to one batch from the front of a queue.
func takeBatch[T any](waiting *[]T) []T {
	n := min(len(*waiting), maxBatch)
	batch := (*waiting)[:n:n]
	*waiting = (*waiting)[n:]
	if len(*waiting) == 0 {
		*waiting = nil
	}
	return batch
}

func (q *queue) needsRetry() bool { return len(q.failed) > 0 || q.committer.Down() }

// sleep waits for new work, for notes to fall due, or for the next retry.
func (q *queue) sleep(until time.Time) {
	if q.needsRetry() && (until.IsZero() || q.retryAt.Before(until)) {
		until = q.retryAt
	}
	if until.IsZero() {
		<-q.woken
		return
	}
	select {
	case <-q.woken:
	case <-time.After(time.Until(until)):
	}
}

// retry commits failed notes again. With none, the empty commit finds out
// whether the store is back.
func (q *queue) retry() {
	q.commit(group{notes: takeBatch(&q.failed)})
	q.retryAt = time.Now().Add(retryDelay)
}

// finish gives each failed note a last try.
func (q *queue) finish() {
	last := q.failed
	q.failed = nil
	for notes := range slices.Chunk(last, maxBatch) {
		q.commit(group{notes: notes})
	}
	if len(q.failed) > 0 {
		q.committer.lose(q.workspace, len(q.failed), q.lastErr)
	}
}
