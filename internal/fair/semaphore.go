// Package fair divides a limited resource so that no one caller, and no one
// workspace, can take all of it. A Pool refuses, and a Semaphore waits.
package fair

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Semaphore is a weighted semaphore in which each caller and each workspace has
// a cap. Waiters are served in order, but one at its cap waits behind itself alone.
type Semaphore struct {
	total                   *semaphore.Weighted
	perWorkspace, perCaller int64

	mu         sync.Mutex // guards the rest, and the users of each quota
	callers    map[Caller]*quota
	workspaces map[string]*quota
}

// A quota is one cap. It is kept while anything is held or awaited under it.
type quota struct {
	*semaphore.Weighted
	users int
}

// NewSemaphore returns a semaphore of weight total, of which one caller may hold
// perCaller, and its workspace half of the rest besides. Even where that rounds up
// to the total, it keeps a workspace's many callers from filling the queue.
func NewSemaphore(total, perCaller int64) *Semaphore {
	perCaller = min(perCaller, total)
	return &Semaphore{
		total: semaphore.NewWeighted(total), perWorkspace: total - (total-perCaller)/2, perCaller: perCaller,
		callers: map[Caller]*quota{}, workspaces: map[string]*quota{},
	}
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
func (s *Semaphore) Acquire(ctx context.Context, c Caller, n int64) (release func(), err error) {
	release, ok := s.acquire(c, n, func(w *semaphore.Weighted, n int64) bool { return w.Acquire(ctx, n) == nil })
	if !ok {
		return nil, ctx.Err()
	}
	return release, nil
}

// TryAcquire is Acquire without the wait. It does not pass those who are waiting.
func (s *Semaphore) TryAcquire(c Caller, n int64) (release func(), ok bool) {
	return s.acquire(c, n, (*semaphore.Weighted).TryAcquire)
}

func (s *Semaphore) acquire(c Caller, n int64, take func(*semaphore.Weighted, int64) bool) (release func(), ok bool) {
	n = min(n, s.perCaller)
	s.mu.Lock()
	caps := []*semaphore.Weighted{join(s.callers, c, s.perCaller), join(s.workspaces, c.Workspace, s.perWorkspace), s.total}
	s.mu.Unlock()
	if c.Workspace == "" {
		caps = slices.Delete(caps, 1, 2)
	}
	giveBack := func(held []*semaphore.Weighted) {
		for _, w := range slices.Backward(held) {
			w.Release(n)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		leave(s.callers, c)
		leave(s.workspaces, c.Workspace)
	}
	for i, w := range caps {
		if !take(w, n) {
			giveBack(caps[:i])
			return nil, false
		}
	}
	return sync.OnceFunc(func() { giveBack(caps) }), true
}

func join[K comparable](quotas map[K]*quota, user K, size int64) *semaphore.Weighted {
	if quotas[user] == nil {
		quotas[user] = &quota{Weighted: semaphore.NewWeighted(size)}
	}
	quotas[user].users++
	return quotas[user].Weighted
}

func leave[K comparable](quotas map[K]*quota, user K) {
	quotas[user].users--
	if quotas[user].users == 0 {
		delete(quotas, user)
	}
}
