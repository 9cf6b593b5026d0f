package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/relay"
)

const (
	maxSessionless = 10_000  // idle ones give way, at the cost of a new tool list
	maxCounters    = 100_000 // any one gives way
)

var (
	errNoSession = errors.New("there is no such MCP session; initialize again")
	errStopping  = errors.New("the gateway is stopping")
)

// owner is whose a session is.
type owner struct {
	fair.Caller
	oauth      bool
	onlyRowsOf string // at the log tools, whose session keeps the view that it began with
}

// address finds a session. A session id is not authentication: with another
// key, server or profile it finds nothing.
type address struct {
	owner   owner
	server  *server
	profile string
	id      string // the Mcp-Session-Id; empty for a key's calls outside any session
	modern  bool
}

// session is a legacy MCP session, or all that one key sends to one server outside any.
type session struct {
	*relay.Session
	relay   *relay.Relay
	private bool // it began with an initialize
	budget  budget
	closed  chan struct{} // once it has ended at its server

	// The table of sessions guards these.
	address
	users      int
	lastUsed   time.Time
	caller     access.Principal // as at its last request,
	path       string           // and where that went
	drainUntil time.Time        // set once its profile is gone
	dismissed  bool
}

func (s *session) busy() bool {
	calls, others := s.Owed()
	return calls+others > 0
}

func (s *session) calling() bool {
	calls, _ := s.Owed()
	return calls > 0
}

// idleSince needs the table's lock.
func (s *session) idleSince(t time.Time) bool {
	return s.users == 0 && s.lastUsed.Before(t) && !s.busy()
}

// sessions is every session of a gateway.
type sessions struct {
	gateway *Gateway

	mu          sync.Mutex // guards the rest; taken before a relay's
	all         map[*session]struct{}
	byAddress   map[address]*session
	open        int // legacy sessions, and those being opened
	openByOwner map[owner]int
	// counters are what "per: session" counts over outside a session: the key.
	counters map[owner]*guard.Session
}

func newSessions(g *Gateway) *sessions {
	return &sessions{
		gateway: g, all: map[*session]struct{}{}, byAddress: map[address]*session{},
		openByOwner: map[owner]int{}, counters: map[owner]*guard.Session{},
	}
}

func (t *sessions) has(a address) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byAddress[a] != nil
}

// enter returns a request's session, or for an initialize a new one, which
// is kept only if it is given a name. The caller must leave it.
func (t *sessions) enter(q *request, initialize bool) (*session, error) {
	a := q.address
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byAddress[a]
	switch {
	case a.id != "" && (s == nil || s.relay.Life().Err() != nil):
		return nil, errNoSession
	case a.server.shut:
		return nil, errStopping
	case initialize:
		if err := t.reserve(a); err != nil {
			return nil, err
		}
		s = t.add(a, q.caller, true)
	case s == nil:
		s = t.add(a, q.caller, false)
		t.byAddress[a] = s
	}
	s.users++
	s.caller, s.path = q.caller, q.r.URL.Path
	return s, nil
}

func (t *sessions) add(a address, caller access.Principal, private bool) *session {
	t.trim()
	s := &session{address: a, private: private, closed: make(chan struct{})}
	o := relay.SessionOptions{Caller: a.owner.Caller, OurLogging: &a.server.ourLogging}
	if !private {
		if t.counters[a.owner] == nil {
			t.counters[a.owner] = guard.NewSession()
		}
		o.Counter = t.counters[a.owner]
	}
	s.relay, o.Server = t.gateway.connect(a, caller, private)
	s.Session = s.relay.NewSession(o)
	s.budget = budget{bytes: t.gateway.unread, caller: a.owner.Caller, life: s.relay.Life()}
	if s.relay.Sharing == relay.Multiplexed {
		s.budget.disk = t.gateway.spooled
	}
	t.all[s] = struct{}{}
	if s.private {
		context.AfterFunc(s.relay.Life(), func() { t.end(s) })
	}
	return s
}

// trim bounds what is kept besides legacy sessions.
func (t *sessions) trim() {
	for s := range t.all {
		if len(t.all)-t.open < maxSessionless {
			break
		}
		if !s.private && s.idleSince(time.Now()) {
			t.remove(s)
		}
	}
	for o := range t.counters {
		if len(t.counters) < maxCounters {
			break
		}
		delete(t.counters, o)
	}
}

// name gives a new session the id of the server's, if there is one.
func (t *sessions) name(s *session) (id string) {
	id = s.relay.SessionID()
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, alive := t.all[s]; id == "" || !alive {
		return id
	}
	s.id = id
	if t.byAddress[s.address] != nil { // the server has started over, and uses its ids again
		s.id = rand.Text()
	}
	t.byAddress[s.address] = s
	return s.id
}

func (t *sessions) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
	if s.private && s.id == "" {
		t.remove(s)
	}
}

func (t *sessions) end(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(s)
}

// remove forgets a session at once, and ends it at its server in the background.
func (t *sessions) remove(s *session) {
	if _, alive := t.all[s]; !alive {
		return
	}
	delete(t.all, s)
	if t.byAddress[s.address] == s {
		delete(t.byAddress, s.address)
	}
	if s.private {
		t.unreserve(s.address)
	}
	if s.relay.Sharing == relay.Multiplexed {
		return
	}
	s.server.closing.Go(func() {
		defer close(s.closed)
		s.relay.Close(context.Background())
		if s.private {
			s.server.stopped(s.owner)
		}
	})
}

func (t *sessions) of(server *server) (found []*session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.all {
		if s.server == server {
			found = append(found, s)
		}
	}
	return found
}

// shut returns a server's sessions, and lets it have no more.
func (t *sessions) shut(server *server) []*session {
	t.mu.Lock()
	server.shut = true
	t.mu.Unlock()
	return t.of(server)
}
