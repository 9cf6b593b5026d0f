// Package admission is the last step before a call runs. In one transaction it
// checks for a pause, counts stored limits, spends an approval and appends the
// call's intent to the audit trail. Calls that arrive together share a commit.
package admission

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

const (
	commitTimeout = 5 * time.Second // from Submit to a verdict or an error
	downTimeout   = time.Second     // the same, once the store is known to be down
	maxBatch      = 1024            // requests, and notes, in one transaction
	maxQueued     = 1 << 16         // requests, and notes, waiting in one workspace
)

var (
	errClosed  = errors.New("the committer is closed")
	errTooSlow = errors.New("the store did not answer in time")
	errFull    = errors.New("too many calls are waiting for the store")
)

// What is known of an outage, from least to most.
const (
	outage int32 = iota + 1
	outageExplained
	outageHalted
)

// Committer commits requests in groups, first in first out within a workspace. It
// is safe for concurrent use.
type Committer struct {
	store Store
	log   *slog.Logger
	down  atomic.Int32 // 0, or how much of the outage has been logged
	lost  atomic.Int64 // notes that were given up on

	ctx     context.Context // bounds every commit; ends when Close times out
	cancel  context.CancelFunc
	running sync.WaitGroup // one goroutine for each queue

	mu     sync.Mutex        // guards closed, queues, and what waits in them
	queues map[string]*queue // by workspace; those come from the configuration
	closed bool
}

// New returns a committer that must be closed.
func New(s Store, log *slog.Logger) *Committer {
	ctx, cancel := context.WithCancel(context.Background())
	return &Committer{store: s, log: log, ctx: ctx, cancel: cancel, queues: map[string]*queue{}}
}

// Submit queues a request and never blocks.
func (c *Committer) Submit(r Request) *Receipt {
	now := time.Now()
	if r.Time.IsZero() {
		r.Time = now
	}
	receipt := &Receipt{committer: c, request: r, deadline: now.Add(c.timeout()), done: make(chan struct{})}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		receipt.settle(Verdict{}, errClosed)
		return receipt
	}
	q := c.queue(r.Workspace)
	if len(q.receipts) >= maxQueued {
		receipt.settle(Verdict{}, errFull)
		return receipt
	}
	q.receipts = append(q.receipts, receipt)
	q.wake()
	return receipt
}

// Refund gives back the charges of a call that did not run, ahead of any later
// request, and never blocks. It is tried once, since a commit that reports failure
// may have been saved: a budget had better be short than refunded twice.
func (c *Committer) Refund(workspace string, charges []Charge) {
	if len(charges) > 0 {
		c.Submit(Request{Workspace: workspace, Refunds: charges})
	}
}

// Note queues an entry about a call whose intent is in the trail, and never
// blocks. The entry shares the next synced commit, or gets its own within 50 ms.
// One that the store refuses for five minutes is logged and counted as lost.
func (c *Committer) Note(workspace string, e audit.Event) {
	now := time.Now()
	if e.Time.IsZero() {
		e.Time = now
	}
	if err := c.queueNote(workspace, heldNote{Note{Event: e}, now}); err != nil {
		c.lose(workspace, 1, err)
	}
}

func (c *Committer) queueNote(workspace string, n heldNote) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errClosed
	}
	q := c.queue(workspace)
	if len(q.notes) >= maxQueued {
		return errFull
	}
	q.notes = append(q.notes, n)
	if len(q.notes) == 1 { // the queue has no timer for notes yet
		q.wake()
	}
	return nil
}

// Down reports whether the store has failed or kept a request waiting too long,
// and has committed nothing since. The committer keeps trying the store meanwhile,
// so Down turns false again without any request.
func (c *Committer) Down() bool { return c.down.Load() != 0 }

// Close commits what is queued, for five seconds at most.
func (c *Committer) Close() {
	giveUp := time.AfterFunc(c.timeout(), c.cancel)
	defer giveUp.Stop()
	c.mu.Lock()
	c.closed = true
	for _, q := range c.queues {
		q.wake()
	}
	c.mu.Unlock()
	c.running.Wait()
	c.cancel()
}

// queue returns the workspace's queue, and starts it if need be. c.mu is held.
func (c *Committer) queue(workspace string) *queue {
	found := c.queues[workspace]
	if found == nil {
		found = &queue{committer: c, workspace: workspace, woken: make(chan struct{}, 1)}
		c.queues[workspace] = found
		c.running.Go(found.run)
	}
	return found
}

// timeout is short while the store is down, so that a client that makes one
// call after another does not sit out the full time for each.
func (c *Committer) timeout() time.Duration {
	if c.Down() {
		return downTimeout
	}
	return commitTimeout
}

func (c *Committer) markDown(cause error) {
	// A wait can run out just before the store says why, and a store can be replaced while it is down.
	level := outage
	if IsHalt(cause) {
		level = outageHalted
	} else if !errors.Is(cause, errTooSlow) {
		level = outageExplained
	}
	if was := c.down.Load(); was < level && c.down.CompareAndSwap(was, level) {
		c.log.Error("the audit trail cannot be written; changes are refused until it can", "error", Gist(cause))
	}
}

func (c *Committer) markUp() {
	if c.down.Swap(0) != 0 {
		c.log.Info("the audit trail can be written again")
	}
}

func (c *Committer) lose(workspace string, notes int, cause error) {
	total := c.lost.Add(int64(notes))
	c.log.Error("gave up on outcome entries; the trail shows those calls' outcomes as unknown",
		"workspace", workspace, "entries", notes, "total", total, "error", cause)
}
