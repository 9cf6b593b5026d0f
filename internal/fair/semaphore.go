// Package fair divides a limited resource so that no one caller can take all of it.
package fair

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Semaphore is a weighted semaphore in which each caller has a cap. Waiters
// are served in order, but a caller at its cap waits behind itself alone.
type Semaphore struct {
	total     *semaphore.Weighted
	perCaller int64

	mu      sync.Mutex // guards callers, and the users of each
	callers map[string]*quota
}

// A quota is one caller's cap. It is kept while the caller holds or awaits anything.
type quota struct {
	*semaphore.Weighted
	users int
}

// NewSemaphore returns a semaphore of weight total, of which one caller may hold perCaller.
func NewSemaphore(total, perCaller int64) *Semaphore {
	return &Semaphore{total: semaphore.NewWeighted(total), perCaller: min(perCaller, total), callers: make(map[string]*quota)}
}

// NewCPUSemaphore returns a semaphore for work that keeps a core busy, each of
// weight 1. It admits half as many as there are cores, and at least two. One
// caller may hold all but one.
func NewCPUSemaphore() *Semaphore {
	n := int64(max(2, runtime.GOMAXPROCS(0)/2))
	return NewSemaphore(n, n-1)
}

// Acquire waits for weight n, or for the caller's whole cap if n is larger.
// After an error, which is ctx's, nothing is held. Only the first call of release counts.
func (s *Semaphore) Acquire(ctx context.Context, caller string, n int64) (release func(), err error) {
	release, ok := s.acquire(caller, n, func(w *semaphore.Weighted, n int64) bool { return w.Acquire(ctx, n) == nil })
	if !ok {
		return nil, ctx.Err()
	}
	return release, nil
}

// TryAcquire is Acquire without the wait. It does not pass those who are waiting.
func (s *Semaphore) TryAcquire(caller string, n int64) (release func(), ok bool) {
	return s.acquire(caller, n, (*semaphore.Weighted).TryAcquire)
}

func (s *Semaphore) acquire(caller string, n int64, take func(*semaphore.Weighted, int64) bool) (release func(), ok bool) {
	n = min(n, s.perCaller)
	own := s.join(caller)
	if !take(own.Weighted, n) {
		s.leave(caller)
		return nil, false
	}
	if !take(s.total, n) {
		own.Release(n)
		s.leave(caller)
		return nil, false
	}
	return sync.OnceFunc(func() {
		s.total.Release(n)
		own.Release(n)
		s.leave(caller)
	}), true
}

func (s *Semaphore) join(caller string) *quota {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.callers[caller]
	if own == nil {
		own = &quota{Weighted: semaphore.NewWeighted(s.perCaller)}
		s.callers[caller] = own
	}
	own.users++
	return own
}

func (s *Semaphore) leave(caller string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.callers[caller]
	own.users--
	if own.users == 0 {
		delete(s.callers, caller)
	}
}
