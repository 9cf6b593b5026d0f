package gateway

import (
	"context"
	"time"

	"github.com/decklog/decklog/internal/guard"
)

const sweepEvery = 500 * time.Millisecond

// expire ends the sessions that are of no more use, until the gateway stops.
func (t *sessions) expire() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		select {
		case <-t.gateway.running.Done():
			return
		case now := <-tick.C:
			t.sweep(now)
		}
	}
}

func (t *sessions) sweep(now time.Time) {
	g := t.gateway
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.all {
		switch _, hasProfile := s.server.profile(s.profile); {
		case s.dismissed:
		case g.Gate.Lapsed(s.caller, s.path):
			t.dismiss(s, context.Canceled)
		case s.idleSince(now.Add(-g.SessionIdle)):
			t.remove(s)
		case hasProfile:
			s.drainUntil = time.Time{}
		case !s.calling() || !s.drainUntil.IsZero() && now.After(s.drainUntil):
			t.dismiss(s, guard.ErrServerGone)
		case s.drainUntil.IsZero(): // as for a removed server, running calls may finish
			s.drainUntil = now.Add(g.Drain)
			g.workers.Go(func() { s.Abort(guard.ErrServerGone, true) })
		}
	}
}

// dismiss ends a session's requests, and then the session. It needs the lock.
func (t *sessions) dismiss(s *session, cause error) {
	s.dismissed = true
	t.gateway.workers.Go(func() {
		s.Dismiss(cause)
		t.end(s)
	})
}
