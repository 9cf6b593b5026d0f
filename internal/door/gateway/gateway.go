// Package gateway is the door for clients that speak Streamable HTTP. It finds
// each request's server and session, and writes what the relay delivers.
package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/descriptors"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/oauth"
	"github.com/decklog/decklog/internal/wire"
)

// The defaults of Options.
const (
	DefaultMaxSessions = 10_000
	DefaultMaxChildren = 64
	DefaultSessionIdle = 30 * time.Minute
)

// Options say how a gateway serves.
type Options struct {
	Guard  *guard.Guard
	Gate   *access.Gate
	Grants *oauth.Grants // sign-ins to remote servers; may be nil
	Stderr io.Writer     // for what stdio servers print

	Descriptors *fair.Pool // the HTTP server's

	LogTools func(workspace, key, onlyRowsOf string) (guard.Upstream, upstream.Dial) // at /mcp

	MaxSessions int // legacy sessions in all
	MaxChildren int // legacy sessions of each stdio server
	SessionIdle time.Duration
	Drain       time.Duration // how long running calls get when their server is to go
}

// Gateway is the handler of /mcp and everything under it.
type Gateway struct {
	Options
	sessions *sessions
	requests *fair.Pool
	bodies   *fair.Pool      // bytes of large ones
	reading  *fair.Semaphore // large messages of servers
	unread   *fair.Semaphore // bytes of replies that wait for their clients
	spooled  *fair.Semaphore // and of those that wait on disk

	allSessions, allProcesses *sessionLimit

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.RWMutex       // guards the rest
	servers map[string]*server // by name; the log tools have none
	leaving []*server          // they have been removed or replaced, and are draining
}

// New returns a gateway for the servers in the guard's settings, which must be
// closed. It reaches for no server until a client does.
func New(o Options) *Gateway {
	o.MaxSessions, o.SessionIdle = cmp.Or(o.MaxSessions, DefaultMaxSessions), cmp.Or(o.SessionIdle, DefaultSessionIdle)
	o.MaxChildren = cmp.Or(o.MaxChildren, DefaultMaxChildren)
	g := &Gateway{
		Options: o, requests: fair.NewPool(maxRequests, fewRequests), bodies: fair.NewPool(largeBodies, maxBody),
		reading:     fair.NewSemaphore(maxAllReading, maxAllReadingPerCaller),
		unread:      fair.NewSemaphore(maxUnread, maxUnreadPerCaller),
		spooled:     fair.NewSemaphore(maxSpooled, maxSpooledPerCaller),
		allSessions: newSessionLimit(o.MaxSessions, sessionLimit{refusal: "too many MCP sessions are open"}),
		allProcesses: newSessionLimit(descriptors.Divide().Processes/descriptorsOfProcess,
			sessionLimit{refusal: "the limit on open files allows no more processes", processes: true}),
	}
	g.running, g.stop = context.WithCancel(context.Background())
	g.sessions = newSessions(g)
	g.servers = map[string]*server{"": g.newServer(config.Server{})}
	g.Configure(o.Guard.Settings().Config)
	g.workers.Go(g.sessions.expire)
	return g
}

// Mount adds the gateway's routes.
func (g *Gateway) Mount(mux *http.ServeMux) {
	handler := g.Gate.Require(http.HandlerFunc(g.serve))
	for _, pattern := range []string{"/mcp", "/mcp/", "/mcp/{server}", "/mcp/{server}/{profile...}"} {
		mux.Handle(pattern, handler)
	}
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	q := newRequest(g, w, r)
	defer q.discharge()
	switch {
	case !q.admit():
	case r.PathValue("server") != "" && !q.caller.MayUse(r.PathValue("server"), profileOf(r)):
		q.refuse(http.StatusNotFound, nil, "there is no such server or profile for this key, which is only for /mcp/"+strings.Join(q.caller.BoundTo(), ", /mcp/"))
	case !g.route(q):
		q.refuse(http.StatusNotFound, nil, "there is no such server or profile")
	case r.Method == http.MethodPost:
		q.post()
	case r.Method == http.MethodGet:
		q.get()
	case r.Method == http.MethodDelete:
		q.delete()
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		q.refuse(http.StatusMethodNotAllowed, nil, "MCP uses POST, GET and DELETE")
	}
}

func profileOf(r *http.Request) string { return strings.TrimSuffix(r.PathValue("profile"), "/") }

// route finds a request's server and profile. It does not tell another workspace's
// server from one that does not exist.
func (g *Gateway) route(q *request) bool {
	name := q.r.PathValue("server")
	q.owner = owner{q.caller.Share(), q.caller.OAuth, ""}
	if name == "" {
		q.owner.onlyRowsOf = q.caller.OnlyRowsOf()
	}
	q.profile, q.id = profileOf(q.r), q.r.Header.Get(wire.HeaderSession)
	g.mu.RLock()
	defer g.mu.RUnlock()
	current := g.servers[name]
	if q.id != "" && len(g.leaving) > 0 {
		// A call that is draining may need its client's answer or cancellation.
		for _, s := range append([]*server{current}, g.leaving...) {
			if s != nil && s.name == name && q.aim(s) && g.sessions.has(q.address) {
				return true
			}
		}
	}
	return current != nil && q.aim(current)
}

// Close refuses new requests, and drains every server. When it returns every call
// has its row and every process is gone.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.stop()
	for _, s := range g.servers {
		g.retire(s)
	}
	g.mu.Unlock()
	g.workers.Wait()
}
