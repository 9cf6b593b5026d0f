package gateway

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
)

const (
	maxSessionsPerKey = 1000
	maxSessionless    = 10_000  // idle ones give way, at the cost of a new tool list
	maxCounters       = 100_000 // any one gives way
)

var (
	errTooManySessions = errors.New("too many MCP sessions are open")
	errKeyHasTooMany   = errors.New("this key has too many MCP sessions open; end some with DELETE")
)

// owner is whose a session is.
type owner struct {
	workspace, key string
	oauth          bool
}

// address finds a session. A session id is not authentication: with another
// key, server or profile it finds nothing.
type address struct {
	owner
	upstream *upstream
	profile  string
	id       string // the server's Mcp-Session-Id; empty for a key's calls outside any session
	modern   bool
}

// sessions is every session of a gateway.
type sessions struct {
	gateway *Gateway

	mu          sync.Mutex // guards the rest, and each session's users and lastUsed
	byAddress   map[address]*session
	open        int // legacy sessions, and those being opened
	openByOwner map[owner]int
	// counters are what "per: session" counts over outside a session: the key.
	counters map[owner]*guard.Session
}

func newSessions(g *Gateway) *sessions {
	return &sessions{gateway: g, byAddress: map[address]*session{}, openByOwner: map[owner]int{}, counters: map[owner]*guard.Session{}}
}

// enter returns the session at an address, or nil. The caller must leave it.
func (t *sessions) enter(a address, x *exchange) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byAddress[a]
	if s == nil {
		if a.id != "" {
			return nil
		}
		t.makeRoom()
		if t.counters[a.owner] == nil {
			t.counters[a.owner] = guard.NewSession()
		}
		s = newSession(a, x, t.counters[a.owner])
		t.byAddress[a] = s
	}
	s.users++
	return s
}

func (t *sessions) makeRoom() {
	for a, s := range t.byAddress {
		if len(t.byAddress)-t.open < maxSessionless {
			break
		}
		if a.id == "" && s.users == 0 {
			delete(t.byAddress, a)
		}
	}
	for o := range t.counters {
		if len(t.counters) < maxCounters {
			break
		}
		delete(t.counters, o)
	}
}

// reserve returns a session for an initialize. It is kept only if the server
// names it before the caller leaves.
func (t *sessions) reserve(a address, x *exchange) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.open >= t.gateway.MaxSessions:
		return nil, errTooManySessions
	case a.key != "" && t.openByOwner[a.owner] >= maxSessionsPerKey:
		return nil, errKeyHasTooMany
	}
	s := newSession(a, x, guard.NewSession())
	t.open++
	t.openByOwner[a.owner]++
	s.users, s.counted = 1, true
	return s, nil
}

func (t *sessions) name(s *session, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.id = id
	if old := t.byAddress[s.address]; old != nil { // the server has started over, and uses its ids again
		t.forget(old)
	}
	t.byAddress[s.address] = s
}

func (t *sessions) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users--
	if s.lastUsed = time.Now(); s.counted && s.id == "" {
		t.forget(s)
	}
}

func (t *sessions) forget(s *session) {
	if t.byAddress[s.address] == s {
		delete(t.byAddress, s.address)
	}
	if !s.counted {
		return
	}
	s.counted = false
	t.open--
	if t.openByOwner[s.owner]--; t.openByOwner[s.owner] == 0 {
		delete(t.openByOwner, s.owner)
	}
}

func (t *sessions) all() []*session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.byAddress))
}

// takeIdle removes the sessions that have had no request, stream or call since a time.
func (t *sessions) takeIdle(since time.Time) (idle []*session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byAddress {
		if s.users == 0 && s.lastUsed.Before(since) && !s.busy() {
			t.forget(s)
			idle = append(idle, s)
		}
	}
	return idle
}

func (g *Gateway) expireSessions() {
	g.every(min(max(g.SessionIdle/4, choreInterval), time.Minute), func() {
		for _, s := range g.sessions.takeIdle(time.Now().Add(-g.SessionIdle)) {
			s.closeUpstream(g.running)
		}
	})
}

// end forgets a session, and ends the calls that are open in it.
func (s *session) end(cause error) {
	t := s.gateway.sessions
	t.mu.Lock()
	t.forget(s)
	t.mu.Unlock()
	s.ended.Store(true)
	s.abortCalls(cause, func(*request) bool { return true })
}

// forgottenBy ends the session if a reply says that the server does not know it.
func (s *session) forgottenBy(resp *http.Response) bool {
	forgotten := s.id != "" && resp.StatusCode == http.StatusNotFound
	if forgotten {
		s.end(guard.ErrServerGone)
	}
	return forgotten
}
