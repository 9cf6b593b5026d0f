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
	patience     = 5 * time.Second // from Submit to a verdict or an error
	downPatience = time.Second     // the same, once the store is known to be down
	maxBatch     = 1024            // requests, and notes, in one transaction
	maxQueued    = 1 << 16         // requests, and notes, waiting in one workspace
)

var (
	errClosed  = errors.New("the ledger is closed")
	errTooSlow = errors.New("the store did not answer in time")
	errFull    = errors.New("too many calls are waiting for the store")
)

// Ledger commits requests in groups, first in first out within a workspace. It
// is safe for concurrent use.
type Ledger struct {
	store Store
	log   *slog.Logger
	down  atomic.Bool
	lost  atomic.Int64

	ctx     context.Context // bounds every commit; ends when Close runs out of patience
	cancel  context.CancelFunc
	running sync.WaitGroup // one goroutine for each lane

	mu     sync.Mutex       // guards closed, lanes, and the queues of every lane
	lanes  map[string]*lane // by workspace; those come from the configuration
	closed bool
}

// New returns a ledger that must be closed.
func New(s Store, log *slog.Logger) *Ledger {
	ctx, cancel := context.WithCancel(context.Background())
	return &Ledger{store: s, log: log, ctx: ctx, cancel: cancel, lanes: map[string]*lane{}}
}

// Submit queues a request and never blocks.
func (l *Ledger) Submit(r Request) *Receipt {
	now := time.Now()
	if r.Time.IsZero() {
		r.Time = now
	}
	receipt := &Receipt{ledger: l, request: r, deadline: now.Add(l.patience()), done: make(chan struct{})}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		receipt.settle(Verdict{}, errClosed)
		return receipt
	}
	lane := l.lane(r.Workspace)
	if len(lane.receipts) >= maxQueued {
		receipt.settle(Verdict{}, errFull)
		return receipt
	}
	lane.receipts = append(lane.receipts, receipt)
	lane.wake()
	return receipt
}

// Note queues an entry about a call whose intent is in the trail, and never
// blocks. The entry shares the next synced commit, or gets its own within 50 ms.
// One that the store refuses for five minutes is logged and counted as lost.
func (l *Ledger) Note(workspace string, e audit.Event) {
	now := time.Now()
	if e.Time.IsZero() {
		e.Time = now
	}
	if err := l.queueNote(workspace, heldNote{Note{Event: e}, now}); err != nil {
		l.lose(workspace, 1, err)
	}
}

func (l *Ledger) queueNote(workspace string, n heldNote) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	lane := l.lane(workspace)
	if len(lane.notes) >= maxQueued {
		return errFull
	}
	lane.notes = append(lane.notes, n)
	if len(lane.notes) == 1 { // the lane has no timer for notes yet
		lane.wake()
	}
	return nil
}

// Down reports whether the store has failed or kept a request waiting too long,
// and has committed nothing since. The ledger keeps trying the store meanwhile,
// so Down turns false again without any request.
func (l *Ledger) Down() bool { return l.down.Load() }

// Lost counts the notes that were given up on.
func (l *Ledger) Lost() int64 { return l.lost.Load() }

// Close commits what is queued, for five seconds at most.
func (l *Ledger) Close() {
	giveUp := time.AfterFunc(l.patience(), l.cancel)
	defer giveUp.Stop()
	l.mu.Lock()
	l.closed = true
	for _, lane := range l.lanes {
		lane.wake()
	}
	l.mu.Unlock()
	l.running.Wait()
	l.cancel()
}

// lane returns the workspace's lane, and starts it if need be. l.mu is held.
func (l *Ledger) lane(workspace string) *lane {
	found := l.lanes[workspace]
	if found == nil {
		found = &lane{ledger: l, workspace: workspace, woken: make(chan struct{}, 1)}
		l.lanes[workspace] = found
		l.running.Go(found.run)
	}
	return found
}

// patience is short while the store is down, so that a client that makes one
// call after another does not sit out the full time for each.
func (l *Ledger) patience() time.Duration {
	if l.Down() {
		return downPatience
	}
	return patience
}

func (l *Ledger) markDown(cause error) {
	if !l.down.Swap(true) {
		l.log.Error("the audit trail cannot be written; changes are refused until it can", "error", cause)
	}
}

func (l *Ledger) markUp() {
	if l.down.Swap(false) {
		l.log.Info("the audit trail can be written again")
	}
}

func (l *Ledger) lose(workspace string, notes int, cause error) {
	total := l.lost.Add(int64(notes))
	l.log.Error("gave up on outcome entries; the trail shows those calls' outcomes as unknown",
		"workspace", workspace, "entries", notes, "total", total, "error", cause)
}
