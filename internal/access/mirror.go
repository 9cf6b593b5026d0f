package access

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/wait"
)

const fetchTimeout = 5 * time.Second

// mirror keeps a copy of something remote, so that no request pays for a fetch
// and no number of requests can cause more than one in each gap.
type mirror[T any] struct {
	fetch    func(ctx context.Context, old T) (T, error)
	interval time.Duration     // between fetches that nobody asked for
	gap      time.Duration     // the least time between two fetches
	retry    time.Duration     // after a failed one
	changed  func(error)       // hears when fetches start to fail, and nil when they work again
	replaced func(old, next T) // if set, runs once current returns next

	latest  atomic.Pointer[snapshot[T]]
	wake    chan struct{}
	stopped <-chan struct{}
}

// snapshot is the outcome of one fetch. After a failure it has the last good value.
type snapshot[T any] struct {
	value    T
	err      error
	loaded   bool // some fetch has worked
	began    time.Time
	replaced chan struct{}
}

// start returns the loop that keeps the copy fresh until ctx ends.
func (m *mirror[T]) start(ctx context.Context) (loop func()) {
	m.wake, m.stopped = make(chan struct{}, 1), ctx.Done()
	m.latest.Store(&snapshot[T]{replaced: make(chan struct{})})
	return func() {
		for ctx.Err() == nil {
			if m.refresh(ctx) != nil {
				wait.For(ctx, m.retry)
				continue
			}
			wait.For(ctx, m.gap)
			select {
			case <-time.After(m.interval - m.gap):
			case <-m.wake:
			case <-ctx.Done():
			}
		}
	}
}

func (m *mirror[T]) refresh(ctx context.Context) error {
	old := m.latest.Load()
	next := &snapshot[T]{began: time.Now(), replaced: make(chan struct{})}
	limited, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if next.value, next.err = m.fetch(limited, old.value); next.err != nil {
		next.value = old.value
	}
	next.loaded = old.loaded || next.err == nil
	m.latest.Store(next)
	close(old.replaced)
	if m.replaced != nil {
		m.replaced(old.value, next.value)
	}
	if (next.err == nil) != (old.err == nil) && ctx.Err() == nil {
		m.changed(next.err)
	}
	return next.err
}

func (m *mirror[T]) current() T { return m.latest.Load().value }

// loaded is current, but waits for the first fetch.
func (m *mirror[T]) loaded(ctx context.Context) (T, error) {
	if r := m.latest.Load(); r.loaded {
		return r.value, nil
	}
	return m.fresh(ctx)
}

// fresh returns a copy that was fetched after this call. While fetches fail it
// gives ErrUnavailable at once.
func (m *mirror[T]) fresh(ctx context.Context) (T, error) {
	asked := time.Now()
	for {
		r := m.latest.Load()
		if r.err != nil {
			return r.value, ErrUnavailable
		}
		if !r.began.Before(asked) {
			return r.value, nil
		}
		select {
		case m.wake <- struct{}{}:
		default:
		}
		select {
		case <-r.replaced:
		case <-m.stopped:
			return r.value, ErrUnavailable
		case <-ctx.Done():
			return r.value, ErrUnavailable
		}
	}
}
