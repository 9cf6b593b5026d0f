package gateway

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// session is a legacy MCP session, or all that one key sends to one server
// outside a session. Each has its own view of the server's tools.
type session struct {
	address
	gateway *Gateway
	caller  access.Principal
	server  *guard.Server
	counter *guard.Session
	ended   atomic.Bool
	// rejection is the server's JSON-RPC error, while it answers our own requests with status 400.
	rejection atomic.Pointer[[]byte]

	// The table of sessions guards these.
	users    int
	lastUsed time.Time
	counted  bool // against the caps

	mu       sync.Mutex // guards the rest; whoever takes a sent request out of open must end it
	client   string
	revision wire.Revision
	level    wire.Level
	open     map[*request]struct{}
	resumption
}

func newSession(a address, x *exchange, counter *guard.Session) *session {
	s := &session{address: a, gateway: x.gateway, caller: x.caller, counter: counter, open: map[*request]struct{}{}}
	u := a.upstream.Upstream
	u.Workspace, u.List = a.workspace, s.listTools
	s.server = x.gateway.Guard.NewServer(u)
	return s
}

func (s *session) agreed() (client string, revision wire.Revision, level wire.Level) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client, s.revision, s.level
}

func (s *session) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) > 0
}

// learn takes what a client's request settles for the session, and reports
// whether it is a logging/setLevel that is ours to answer.
func (s *session) learn(f wire.Frame) (ours bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.modern:
	case f.Method == wire.MethodInitialize:
		s.client = redact.Label(wire.ClientName(f.Params))
	case f.Method == wire.MethodSetLevel && f.IsRequest():
		if level := wire.RequestedLevel(f); level != 0 {
			s.level = level
		}
		return s.upstream.ourLogs.Load()
	}
	return false
}

// assume stands in for the handshake outside a session, where each request's
// header gives the revision.
func (s *session) assume(revision wire.Revision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision = revision
}

// overhear learns from the response to a request that is not a call, and
// returns it as the client may see it.
func (s *session) overhear(method string, profile config.Profile, f wire.Frame) wire.Frame {
	switch {
	case f.Result == nil:
	case method == wire.MethodList:
		return s.server.Show(profile, f)
	case method == wire.MethodInitialize, method == wire.MethodDiscover:
		added := false
		if s.gateway.Guard.Settings().Config.Notify != config.NotifyNever {
			f, added = wire.AddLogging(f)
		}
		if method == wire.MethodInitialize {
			s.upstream.ourLogs.Store(added)
			s.assume(wire.AgreedRevision(f.Result))
		}
	}
	return f
}
