package guard

import (
	"cmp"
	"context"
	"sync"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// naming ties a server that the operator has not named to the first name that
// its command or URL was seen with, so that it cannot slip from under its rules.
type naming struct {
	origin audit.Digest
	copy   string

	mu       sync.Mutex // guards the rest
	kept     admission.Naming
	declared string           // the first on this connection
	asked    bool             // kept takes account of the store's naming
	sent     admission.Naming // what the store has, or was last given
	warned   bool
}

// Name returns the name that rows, rules, pauses and pins use.
func (s *Server) Name() string {
	name, _ := s.names()
	return name
}

// names also returns what the server goes by on this connection, if that
// differs. One command can start different servers, so what restricts the
// alias holds too. It grants nothing.
func (s *Server) names() (name, alias string) {
	if s.Upstream.Name != "" {
		return s.Upstream.Name, ""
	}
	n := &s.naming
	n.mu.Lock()
	defer n.mu.Unlock()
	name, alias = cmp.Or(n.kept.Name, s.Fallback), cmp.Or(n.declared, s.Fallback)
	if alias == name {
		return name, ""
	}
	return name, alias
}

func (s *Server) recallName() {
	n := &s.naming
	n.origin = s.guard.Keys.Bytes("origin", []byte(s.Origin), []byte(s.Dir))
	n.copy = s.guard.copyPath("name", string(n.origin))
	n.kept = readCopy[admission.Naming](n.copy)
}

// Introduce takes the server's own name from the result of a handshake.
func (s *Server) Introduce(result []byte) { s.hear(result, true) }

// hear takes a name from any result. Only a handshake, which the client
// chooses to make, can replace a provisional one.
func (s *Server) hear(result []byte, handshake bool) {
	if s.Upstream.Name != "" {
		return
	}
	name := redact.Label(wire.ServerName(result))
	// Some servers answer a probe that they do not know with {}, and introduce themselves later.
	if name == "" && (!handshake || wire.Get(result, "capabilities") == nil && wire.Get(result, "protocolVersion") == nil) {
		return
	}
	n := &s.naming
	n.mu.Lock()
	defer n.mu.Unlock()
	kept, declared := n.kept, n.declared
	n.declared = cmp.Or(n.declared, name)
	if handshake || n.kept.Name == "" {
		n.keep(n.kept.Or(admission.Naming{Name: cmp.Or(n.declared, s.Fallback)}))
	}
	if n.kept != kept || n.declared != declared {
		s.guard.meanwhile(func(ctx context.Context) { _ = s.settleName(ctx) }) // after a failure each call asks for itself
	}
}

// keep needs the lock.
func (n *naming) keep(kept admission.Naming) {
	if kept != n.kept {
		n.kept = kept
		writeCopy(n.copy, kept)
	}
}

// settleName takes the store's name for the server, or gives it one. It waits
// only to read, which a locked store still allows.
func (s *Server) settleName(ctx context.Context) error {
	if s.Upstream.Name != "" {
		return nil
	}
	n, g := &s.naming, s.guard
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keep(n.kept.Or(admission.Naming{Name: s.Fallback, Provisional: true}))
	if !n.asked {
		n.mu.Unlock()
		stored, err := g.Store.ServerName(ctx, n.origin)
		n.mu.Lock()
		if err != nil {
			return err
		}
		n.asked, n.sent = true, stored
		n.keep(stored.Or(n.kept))
	}
	if n.declared != "" && n.declared != n.kept.Name && !n.warned {
		n.warned = true
		g.Log.Warn("the server declares another name than at first; it keeps the first, and what restricts either applies. To choose one, pass --name",
			"server", n.kept.Name, "declares", n.declared)
	}
	if ours := n.kept; ours != n.sent {
		n.sent = ours
		g.meanwhile(func(ctx context.Context) {
			stored, _ := g.Store.NameServer(ctx, n.origin, ours) // after a failure the next process gives it the copy
			n.mu.Lock()
			defer n.mu.Unlock()
			n.keep(stored.Or(n.kept))
		})
	}
	return nil
}

// meanwhile runs work for the store off a call's path. Close does not cut it
// short: a wrapper that made no call has still seen its server.
func (g *Guard) meanwhile(work func(context.Context)) {
	g.workers.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), storeWait)
		defer cancel()
		work(ctx)
	})
}
