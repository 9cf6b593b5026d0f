// Package bridge joins MCP's two transports: Children serves stdio servers as
// Streamable HTTP, and Remote makes a Streamable HTTP server look like a stdio
// one. Neither guards anything, and neither translates between eras.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	defaultMaxSessions = 64
	defaultIdle        = 30 * time.Minute
	defaultProbeWait   = 10 * time.Second
)

var errClosed = fmt.Errorf("%w: decklog is shutting down", guard.ErrUnreached)

// Options say how to start a stdio server.
type Options struct {
	Command []string
	Env     []string  // the whole environment; nil is decklog's own
	Stderr  io.Writer // must be safe for concurrent use
	Log     *slog.Logger

	MaxSessions int           // legacy sessions at once; 64 unless set
	Idle        time.Duration // a session with nothing open ends after this; 30 minutes unless set
	Room        *Room         // for large answers, until their responses are closed; nil is no bound

	probeWait time.Duration // a child that is silent for this long counts as legacy
}

// Children is a Streamable HTTP server of both eras in front of stdio children:
// one for each legacy session, one that all modern calls share, and one for legacy
// calls outside a session. None starts before it is needed.
type Children struct {
	options Options
	params  headerParams
	hurry   context.Context // ends when Close may no longer wait
	hurryUp context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards the rest; taken before a link's
	closed   bool
	links    map[*link]struct{} // every child, until it is gone
	sessions map[string]*session
	modern   slot
	bare     slot // for legacy callers who skip the handshake
}

// NewChildren returns a transport that must be closed.
func NewChildren(o Options) *Children {
	o.MaxSessions, o.Idle = cmp.Or(o.MaxSessions, defaultMaxSessions), cmp.Or(o.Idle, defaultIdle)
	o.Log, o.Stderr = cmp.Or(o.Log, slog.New(slog.DiscardHandler)), cmp.Or(o.Stderr, io.Discard)
	o.probeWait = cmp.Or(o.probeWait, defaultProbeWait)
	c := &Children{options: o, links: make(map[*link]struct{}), sessions: make(map[string]*session)}
	c.modern.kind = kind{wire.MethodDiscover, probeParams, isModern, errLegacy}
	c.bare.kind = kind{wire.MethodList, "{}", func(answer wire.Frame) bool { return answer.Result != nil }, errNoHandshake}
	c.hurry, c.hurryUp = context.WithCancel(context.Background())
	return c
}

// Close returns once no child is left, which is sooner if ctx ends.
func (c *Children) Close(ctx context.Context) {
	defer c.hurryUp()
	defer context.AfterFunc(ctx, c.hurryUp)()
	c.mu.Lock()
	c.closed = true
	for l := range c.links {
		l.stop()
	}
	c.mu.Unlock()
	c.running.Wait()
}

// RoundTrip returns as soon as the child has sent something for the request. If
// the child fails, the error here or from the body wraps one of the guard's.
func (c *Children) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	response, err := c.serve(r)
	if err != nil {
		return nil, err
	}
	response.Request = r
	return response, nil
}

func (c *Children) serve(r *http.Request) (*http.Response, error) {
	hasSession := r.Header.Get(wire.HeaderSession) != ""
	switch {
	case r.Method == http.MethodPost && r.Body != nil:
	case hasSession && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		return c.serveSession(r, wire.Frame{})
	default:
		response := refusal(http.StatusMethodNotAllowed, nil, "send a POST, or a GET or DELETE with "+wire.HeaderSession)
		response.Header.Set("Allow", http.MethodPost)
		return response, nil
	}

	body, err := ReadFrame(r.Body, r.ContentLength)
	if err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	f, fault := wire.ParseClient(body)
	if fault == nil {
		fault = wire.CheckMirror(r.Header, f, c.params.of(f))
	}
	revision := wire.RequestRevision(f)
	switch {
	case fault != nil:
		return jsonResponse(http.StatusBadRequest, wire.Error(f.ID, fault.Code, fault.Reason).Raw), nil
	case revision.Modern():
		return c.serveShared(&c.modern, r, f)
	case f.Method == wire.MethodInitialize && f.IsRequest():
		return c.openSession(r, f)
	case hasSession:
		return c.serveSession(r, f)
	case revision != "" || wire.Revision(r.Header.Get(wire.HeaderVersion)).Modern():
		return c.serveShared(&c.modern, r, f)
	}
	return c.serveShared(&c.bare, r, f)
}
