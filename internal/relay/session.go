package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// MaxOpen is how many requests a session may have open.
	MaxOpen      = 4096
	maxOpenBytes = 256 << 20
	// At either limit a request waits this long for another to be answered, so
	// that a long file of calls can be piped in. If none is, requests are refused
	// at once until one is.
	fullWait = 250 * time.Millisecond

	// handshakeWait is how long a call that was sent right behind initialize waits
	// for its answer, which gives the revision and the server's name.
	handshakeWait = 30 * time.Second
)

var (
	errFull    = fmt.Errorf("%d requests or %d MiB in flight", MaxOpen, maxOpenBytes>>20)
	errIDInUse = errors.New("a request with this id is still in flight")
)

// SessionOptions describe a session.
type SessionOptions struct {
	Server  guard.Upstream // the relay supplies List
	Counter *guard.Session // what a limit "per: session" counts over; a new one unless set
	Caller  fair.Caller    // whose share of the server it uses
	// OurLogging says that the server has no logging, and we claimed it. Sessions
	// of one server share it, since a stateless server's handshake opens none.
	OurLogging *atomic.Bool
}

// Session is one client of a relay: a stdio connection, a legacy MCP session, or all
// that one key sends outside any. Each has its own view of the server's tools.
type Session struct {
	relay      *Relay
	server     *guard.Server
	counter    *guard.Session
	caller     fair.Caller
	ourLogging *atomic.Bool
	// rejection is the server's JSON-RPC error, while it answers our own requests with status 400.
	rejection atomic.Pointer[[]byte]
	// promisedLists says that we answered initialize in the server's place.
	promisedLists atomic.Bool

	// The relay's lock guards the rest.
	open       map[string][]*message // by the client's id, oldest first
	count      int
	size       int
	freed      chan struct{} // made when the session fills up, and closed at the next answer
	client     string
	showsForms bool
	revision   wire.Revision
	level      wire.Level
	mask       redact.Level  // the strongest of its calls so far; a pipe does not say which call a log is about
	handshake  chan struct{} // open while initialize is unanswered
}

// NewSession adds a client to the relay. It needs no closing.
func (r *Relay) NewSession(o SessionOptions) *Session {
	s := &Session{relay: r, counter: o.Counter, caller: o.Caller, ourLogging: cmp.Or(o.OurLogging, new(atomic.Bool)), open: map[string][]*message{}}
	if s.counter == nil {
		s.counter = guard.NewSession()
	}
	o.Server.List = s.listTools
	s.server = r.Guard.NewServer(o.Server)
	if r.Sharing != Multiplexed {
		r.owner.Store(s)
	}
	return s
}

// admit opens a request. The lock must be held, and is let go during a wait.
func (s *Session) admit(m *message) error {
	for s.count >= MaxOpen || s.size > maxOpenBytes {
		if s.freed != nil {
			return errFull
		}
		freed := make(chan struct{})
		s.freed = freed
		s.relay.mu.Unlock()
		select {
		case <-freed:
		case <-time.After(fullWait):
		}
		s.relay.mu.Lock()
	}
	key := m.ID.Key()
	// With one way back, the client could not tell the two answers apart.
	if s.relay.Client != nil && s.open[key] != nil {
		return errIDInUse
	}
	m.key, s.open[key] = key, append(s.open[key], m)
	s.count++
	s.size += len(m.Raw)
	return nil
}

// forget closes a request ahead of its answer, on which the client may use the id
// again at once. The lock must be held.
func (s *Session) forget(m *message) {
	wasOpen := m.owed && m.key != ""
	m.owed = false
	if !wasOpen {
		return
	}
	if same := s.open[m.key]; len(same) > 1 {
		s.open[m.key] = slices.DeleteFunc(same, func(other *message) bool { return other == m })
	} else {
		delete(s.open, m.key)
	}
	s.count--
	s.size -= len(m.Raw)
	if s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}

// Owed counts the open tool calls, and the other requests. A subscription is left out: it never ends by itself.
func (s *Session) Owed() (calls, others int) {
	for _, m := range s.requests() {
		if m.Method == wire.MethodCall {
			calls++
		} else if m.Method != wire.MethodListen {
			others++
		}
	}
	return calls, others
}

func (s *Session) requests() (all []*message) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, same := range s.open {
		all = append(all, same...)
	}
	return all
}

// Abort ends the session's calls, or just those that wait for a person. cause is
// guard.ErrServerGone or context.Canceled.
func (s *Session) Abort(cause error, heldOnly bool) {
	for _, m := range s.requests() {
		if m.call != nil && (!heldOnly || m.exchange.held.Load()) {
			s.relay.abandon(m, cause, saying("cancelled"))
		}
	}
}

// learn takes what a client's request settles for the session, and reports
// whether it is a logging/setLevel that is ours to answer.
func (s *Session) learn(m *message) (ours bool) {
	if m.Method == wire.MethodSetLevel {
		s.awaitHandshake(m.exchange.ctx)
	}
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	switch {
	case m.Method == wire.MethodInitialize:
		s.client = redact.Label(wire.ClientName(m.Params))
		s.showsForms = wire.ShowsForms(wire.Get(m.Params, "capabilities"))
		if s.handshake == nil {
			s.handshake = make(chan struct{})
		}
	case m.Method == wire.MethodSetLevel && !m.exchange.modern:
		s.level = cmp.Or(wire.RequestedLevel(m.Frame), s.level)
		return s.ourLogging.Load()
	}
	return false
}

// agree ends the handshake. result is nil if it failed.
func (s *Session) agree(result []byte) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	if result != nil {
		s.revision = wire.AgreedRevision(result)
	}
	if s.handshake != nil {
		close(s.handshake)
		s.handshake = nil
	}
}

func (s *Session) awaitHandshake(ctx context.Context) {
	s.relay.mu.Lock()
	handshake := s.handshake
	s.relay.mu.Unlock()
	if handshake == nil {
		return
	}
	select {
	case <-handshake:
	case <-ctx.Done():
	case <-time.After(handshakeWait):
		s.agree(nil)
	}
}
