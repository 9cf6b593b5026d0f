package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
)

const drainPoll = 20 * time.Millisecond

// Configure serves the servers of a new configuration. A server keeps its sessions
// through a change of headers or profiles. With any other it is a new server, and
// the old one drains, as one does that is removed.
func (g *Gateway) Configure(cfg *config.Config) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running.Err() != nil {
		return
	}
	next := map[string]*server{"": g.servers[""]}
	for _, c := range cfg.Servers {
		s := g.servers[c.Name]
		if s == nil || !s.update(c) {
			s = g.newServer(c)
		}
		next[c.Name] = s
	}
	for name, s := range g.servers {
		if next[name] != s {
			g.retire(s)
		}
	}
	g.servers = next
}

// retire needs the lock.
func (g *Gateway) retire(s *server) {
	if s.draining.Swap(true) {
		return
	}
	g.leaving = append(g.leaving, s)
	g.workers.Go(func() {
		g.drain(s)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leaving = slices.DeleteFunc(g.leaving, func(other *server) bool { return other == s })
	})
}

// drain gives a server's running calls time to be answered, and then ends all that
// it has. Calls that wait for a person end at once; their approvals stay open.
func (g *Gateway) drain(s *server) {
	for deadline := time.Now().Add(g.Drain); time.Now().Before(deadline); time.Sleep(drainPoll) {
		busy := s.posts.Load() > 0
		for _, session := range g.sessions.of(s) {
			session.Abort(guard.ErrServerGone, true)
			busy = busy || session.busy()
		}
		if !busy {
			break
		}
	}
	for _, session := range g.sessions.shut(s) {
		session.Abort(guard.ErrServerGone, false)
		g.sessions.end(session)
	}
	var closing sync.WaitGroup
	for _, shared := range s.shared {
		closing.Go(func() { shared.Close(context.Background()) })
	}
	closing.Wait()
	s.closing.Wait()
	if s.remote != nil {
		s.remote.Close()
	}
}
