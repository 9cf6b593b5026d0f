// Package gateway serves MCP over Streamable HTTP in front of other servers,
// and takes every tool call through the guard on the way.
package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
)

// The defaults of Options.
const (
	DefaultMaxSessions = 10_000
	DefaultMaxChildren = 64
	DefaultSessionIdle = 30 * time.Minute
)

const (
	maxRequests   = 20_000 // open streams count
	choreInterval = 250 * time.Millisecond
)

// Options say what a gateway serves. The servers are those in the guard's settings.
type Options struct {
	Guard  *guard.Guard
	Gate   *access.Gate
	Stderr io.Writer // for what stdio servers print

	LogTools http.RoundTripper // answers at /mcp

	MaxSessions int // legacy sessions in all
	MaxChildren int // legacy sessions of each stdio server
	SessionIdle time.Duration
}

// Gateway is the handler of /mcp and everything under it.
type Gateway struct {
	Options
	upstreams map[string]*upstream // by name; the log tools have none
	sessions  *sessions
	first     *config.Config // that the upstreams were made from

	requests    atomic.Int64 // handlers that are running
	bodyBytes   atomic.Int64 // of large bodies that they hold
	resultBytes atomic.Int64 // of large results on their way
	owed        atomic.Int64 // what Drain waits for
	draining    atomic.Bool

	running context.Context // ends when the drain does, and every stream with it
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New returns a gateway, which must be drained in the end. It reaches for no
// server until a client does.
func New(o Options) *Gateway {
	o.MaxSessions, o.SessionIdle = cmp.Or(o.MaxSessions, DefaultMaxSessions), cmp.Or(o.SessionIdle, DefaultSessionIdle)
	o.MaxChildren = cmp.Or(o.MaxChildren, DefaultMaxChildren)
	g := &Gateway{Options: o, upstreams: map[string]*upstream{"": logUpstream(o)}}
	g.running, g.stop = context.WithCancel(context.Background())
	g.sessions = newSessions(g)
	cfg := o.Guard.Settings().Config
	for _, server := range cfg.Servers {
		g.upstreams[server.Name] = newUpstream(server, cfg, o, bridge.NewRoom(&g.resultBytes))
	}
	g.first = cfg
	g.workers.Go(g.expireSessions)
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
	x := &exchange{gateway: g, r: r, arrived: time.Now(), caller: access.From(r.Context())}
	x.reply.init(w, r)
	defer x.reply.close()
	defer g.requests.Add(-1)
	if g.requests.Add(1) > maxRequests {
		x.reply.refuse(http.StatusServiceUnavailable, nil, "too many requests are open")
		return
	}
	var found bool
	if x.upstream, x.profile, found = g.route(r, x.caller); !found {
		x.reply.refuse(http.StatusNotFound, nil, "there is no such server or profile")
		return
	}
	switch r.Method {
	case http.MethodPost:
		x.post()
	case http.MethodGet:
		x.get()
	case http.MethodDelete:
		x.delete()
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		x.reply.refuse(http.StatusMethodNotAllowed, nil, "MCP uses POST, GET and DELETE")
	}
}

// route does not tell another workspace's server from one that does not exist.
func (g *Gateway) route(r *http.Request, caller access.Principal) (*upstream, config.Profile, bool) {
	u := g.upstreams[r.PathValue("server")]
	if u == nil || u.Own && r.URL.Path != "/mcp" && r.URL.Path != "/mcp/" || !u.Own && !caller.Sees(u.Workspace) {
		return nil, config.Profile{}, false
	}
	profile, found := u.profile(r.PathValue("profile"))
	return u, profile, found
}

// every calls chore at a steady beat until the gateway stops.
func (g *Gateway) every(interval time.Duration, chore func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-g.running.Done():
			return
		case <-tick.C:
			chore()
		}
	}
}

// Drain refuses new requests, and gives those that are at a server this long
// to be answered. When it returns every call has its row and every child is gone.
func (g *Gateway) Drain(wait time.Duration) {
	g.draining.Store(true)
	g.abortAll(func(q *request) bool { return q.held.Load() && !q.sent })
	deadline := time.Now().Add(wait)
	for g.owed.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	for g.stop(); g.owed.Load() > 0; time.Sleep(10 * time.Millisecond) {
		g.abortAll(func(*request) bool { return true })
	}
	g.workers.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), tellWait)
	defer cancel()
	for _, s := range g.sessions.all() {
		if !s.upstream.local { // a child ends with its transport
			s.closeUpstream(ctx)
		}
	}
	var closing sync.WaitGroup
	for _, u := range g.upstreams {
		closing.Go(u.close)
	}
	closing.Wait()
}

func (g *Gateway) abortAll(which func(*request) bool) {
	for _, s := range g.sessions.all() {
		s.abortCalls(guard.ErrServerGone, which)
	}
}
