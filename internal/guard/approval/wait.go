package approval

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/call"
)

const (
	pollInterval = 75 * time.Millisecond

	// A held call renews a lease, so that one whose process died is not shown as waiting for long.
	leaseLife, leaseRenewal = 15 * time.Second, 10 * time.Second
	notePatience            = time.Second // nothing's validity depends on a lease
)

func lease(now, deadline time.Time) time.Time {
	if end := now.Add(leaseLife); deadline.After(end) {
		return end
	}
	return deadline
}

// Leave notes that a held call has ended without using its approval, and why.
func (d *Desk) Leave(id string, why call.Code) { d.note(context.Background(), id, time.Time{}, why) }

func (d *Desk) note(ctx context.Context, id string, until time.Time, why call.Code) {
	ctx, cancel := context.WithTimeout(ctx, notePatience)
	defer cancel()
	_ = d.store.NoteWaiting(ctx, id, until, why) // the lease runs out by itself
}

// Wait returns the approval once it is no longer pending. When ctx ends first,
// it returns the last state seen and no error. It rides out a store that fails
// after the first look.
func (d *Desk) Wait(ctx context.Context, workspace, id string) (Approval, error) {
	// Even a wait that is already over gets one look.
	first, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	a, err := d.Get(first, workspace, id)
	cancel()
	if err != nil {
		return Approval{}, err
	}
	deadline, _ := ctx.Deadline()
	if a.State == Pending && !a.Waiting { // an apply comes to an approval that it did not open
		d.note(ctx, id, lease(time.Now(), deadline), "")
	}
	for a.State == Pending && ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, leaseRenewal)
		decided := d.watch.await(turn, id)
		cancel()
		if decided {
			if latest, err := d.Get(ctx, workspace, id); err == nil {
				a = latest
			}
		} else if ctx.Err() == nil {
			d.note(ctx, id, lease(time.Now(), deadline), "")
		}
	}
	return a, nil
}

// watch notices decisions made in any process, with one query per interval
// however many calls wait. One of the waiters polls for all, and when it leaves
// another takes over.
type watch struct {
	store   Store
	polling chan struct{} // full while a waiter polls

	mu      sync.Mutex               // guards waiting; whoever removes another's channel closes it
	waiting map[chan struct{}]string // to the approval's id
}

func newWatch(s Store) *watch {
	return &watch{store: s, polling: make(chan struct{}, 1), waiting: map[chan struct{}]string{}}
}

// await reports whether the approval stopped being pending before ctx ended.
func (w *watch) await(ctx context.Context, id string) bool {
	decided := make(chan struct{})
	w.mu.Lock()
	w.waiting[decided] = id
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waiting, decided)
	}()

	var tick <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false
		case <-decided:
			return true
		case w.polling <- struct{}{}: // chosen at most once, since it fills the channel
			defer func() { <-w.polling }()
			tick = nextTick()
		case <-tick:
			w.poll(ctx)
			tick = nextTick()
		}
	}
}

// nextTick keeps to a fixed beat, so that changing the poller delays nobody.
func nextTick() <-chan time.Time {
	now := time.Now()
	return time.After(now.Truncate(pollInterval).Add(pollInterval).Sub(now))
}

// poll wakes the waiters whose approvals are no longer pending.
func (w *watch) poll(ctx context.Context) {
	w.mu.Lock()
	asked := maps.Clone(w.waiting)
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pending, err := w.store.PendingApprovals(ctx, slices.Compact(slices.Sorted(maps.Values(asked))))
	if err != nil {
		return // the next tick tries again
	}
	slices.Sort(pending)

	w.mu.Lock()
	defer w.mu.Unlock()
	for decided, id := range asked {
		if _, still := slices.BinarySearch(pending, id); !still {
			delete(w.waiting, decided)
			close(decided)
		}
	}
}
