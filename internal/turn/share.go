package turn

import (
	"context"
	"sync"
)

// Shares keeps one caller's slow checks from filling the queue for a turn.
// The zero value is ready.
type Shares struct {
	mu      sync.Mutex // guards callers, and their users
	callers map[string]*share
}

type share struct {
	turns chan struct{}
	users int
}

// Take goes around work that may Examine json, and waits until the caller has a turn to spare.
func (s *Shares) Take(ctx context.Context, caller string, json []byte) (done func(), err error) {
	if len(json) <= small {
		return func() {}, nil
	}
	turns := s.count(caller, 1)
	select {
	case turns <- struct{}{}:
		return func() { <-turns; s.count(caller, -1) }, nil
	case <-ctx.Done():
		s.count(caller, -1)
		return nil, ctx.Err()
	}
}

func (s *Shares) count(caller string, users int) (turns chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers == nil {
		s.callers = make(map[string]*share)
	}
	own := s.callers[caller]
	if own == nil {
		own = &share{turns: make(chan struct{}, Width-1)}
		s.callers[caller] = own
	}
	if own.users += users; own.users == 0 {
		delete(s.callers, caller)
	}
	return own.turns
}
