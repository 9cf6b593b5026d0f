package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// After its first exit the shared child restarts at once. Then the pause
	// doubles, until a child has lasted for steadyAfter.
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	steadyAfter              = 10 * time.Second

	// refusedFor is how long a server that does not fit is not asked again.
	refusedFor = 10 * time.Minute
	// lingerFor is how long a cancelled request is taken to be still at work.
	lingerFor = time.Minute

	metaSubscription = "io.modelcontextprotocol/subscriptionId"
	probeParams      = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"decklog","version":"1"}}}`

	codeNoMethod     = "-32601"
	codeBadParams    = "-32602"
	codeNoCapability = "-32021"
	codeWrongVersion = "-32022"
)

var (
	errLegacy      = errors.New("the server speaks only revisions that begin with initialize")
	errNoHandshake = errors.New("send initialize first, and then its " + wire.HeaderSession)
	errSilent      = fmt.Errorf("%w: it has not answered since it started", guard.ErrUnreached)
	errPausing     = fmt.Errorf("%w: it keeps ending, and will be started again shortly", guard.ErrUnreached)
)

// kind is a question that shows whether a child can serve some callers.
type kind struct {
	method, params string
	fits           func(answer wire.Frame) bool
	misfit         error
}

// isModern is asked because a legacy child might run a modern call all the
// same, and answer in a form that clients reject.
func isModern(answer wire.Frame) bool {
	return wire.Get(answer.Result, "supportedVersions") != nil || errorCode(answer) == codeWrongVersion || errorCode(answer) == codeNoCapability
}

// slot holds a shared child, and what is known of those before it.
type slot struct {
	kind
	child     *shared
	notBefore time.Time
	pause     time.Duration
	proven    bool // one has fitted
	refused   bool // the last one did not
}

// shared is a child that serves many callers, none of whom has a session.
type shared struct {
	link
	children *Children
	slot     *slot
	started  time.Time
	probed   chan struct{}
	verdict  error // set before probed is closed

	lastCancel time.Time
}

func (c *Children) serveShared(at *slot, r *http.Request, f wire.Frame) (*http.Response, error) {
	switch {
	case f.IsBatch():
		return refusal(http.StatusBadRequest, nil, "a batch needs a legacy session"), nil
	case !f.IsRequest():
		// It is dropped: its ids are one caller's, and the child is everyone's.
		return emptyResponse(http.StatusAccepted), nil
	}
	modern := at == &c.modern
	s, err := c.sharedChild(r.Context(), at)
	switch {
	case errors.Is(err, at.misfit), err != nil && f.Method == wire.MethodDiscover && c.unproven(at):
		// A 400 without a modern error code makes a client fall back to initialize.
		return refusal(http.StatusBadRequest, f.ID, err.Error()), nil
	case err != nil:
		return nil, err
	case modern && wire.RequestRevision(f) == "":
		return jsonResponse(http.StatusBadRequest, wire.Error(f.ID, wire.CodeInvalidParams, "the request's _meta has no protocol version").Raw), nil
	}
	answer, response, err := s.exchange(r.Context(), f, AcceptsEvents(r))
	if answer.Raw == nil || !modern {
		return response, err
	}
	if f.Method == wire.MethodList {
		c.params.learn(answer.Result)
	}
	response.StatusCode = modernStatus(answer)
	return response, nil
}

func errorCode(f wire.Frame) string { return string(wire.Get(f.Error, "code")) }

func modernStatus(answer wire.Frame) int {
	switch errorCode(answer) {
	case codeNoMethod:
		return http.StatusNotFound
	case codeBadParams, codeNoCapability, codeWrongVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// unproven allows for servers that exit, or say nothing, when they are probed.
func (c *Children) unproven(at *slot) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !at.proven && !c.closed
}

// sharedChild returns a child that has shown itself to fit.
func (c *Children) sharedChild(ctx context.Context, at *slot) (*shared, error) {
	s, err := c.startShared(at)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.probed:
		return s, s.verdict
	default:
	}
	var patience <-chan time.Time
	if c.unproven(at) {
		patience = time.After(time.Until(s.started.Add(c.options.probeWait)))
	}
	select {
	case <-s.probed:
		return s, s.verdict
	case <-patience:
		return nil, errSilent
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Children) startShared(at *slot) (*shared, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at.child != nil {
		return at.child, nil
	}
	s := &shared{children: c, slot: at, started: time.Now(), probed: make(chan struct{})}
	if s.started.Before(at.notBefore) {
		if at.refused {
			return nil, at.misfit
		}
		return nil, errPausing
	}
	if err := c.start(&s.link, s); err != nil {
		at.after(0)
		return nil, err
	}
	at.child = s
	c.running.Go(s.probe)
	return s, nil
}

func (at *slot) after(lifetime time.Duration) {
	if lifetime > steadyAfter {
		at.pause = 0
	}
	at.notBefore, at.refused = time.Now().Add(at.pause), false
	at.pause = min(max(2*at.pause, firstPause), longestPause)
}

func (s *shared) probe() {
	defer close(s.probed)
	answer, response, err := s.exchange(context.Background(), wire.Request(wire.ID("0"), s.slot.method, []byte(s.slot.params)), false)
	if err == nil {
		response.Body.Close()
	}
	c := s.children
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		s.verdict = err
		s.stop()
	case s.slot.fits(answer):
		s.slot.proven = true
	default:
		s.verdict = s.slot.misfit
		s.exited()
		s.stop()
		s.slot.proven, s.slot.refused, s.slot.notBefore = false, true, time.Now().Add(refusedFor)
	}
}

func (s *shared) exited() {
	if s.slot.child == s {
		s.slot.child = nil
		s.slot.after(time.Since(s.started))
	}
}

// exchange sends a request, whose new id also serves as its progress token.
func (s *shared) exchange(ctx context.Context, f wire.Frame, events bool) (wire.Frame, *http.Response, error) {
	out := newStream(events, 1)
	s.mu.Lock()
	p := s.number(f, out)
	frame := f.Raw
	if p.token != nil {
		frame = wire.Set(frame, "params", setMeta(f.Params, "progressToken", p.sentID()))
	}
	err := s.send(wire.Set(frame, "id", p.sentID()), p)
	s.mu.Unlock()
	if err != nil {
		return wire.Frame{}, nil, err
	}
	out.attach(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cancel(p)
	})
	return out.respond(false)
}

// cancel tells the child that a caller has gone, if its request is unanswered.
func (s *shared) cancel(p *pending) {
	if s.pending[p.serial] == nil {
		return
	}
	delete(s.pending, p.serial)
	_ = s.send(wire.Cancellation(p.sentID(), "the caller has gone").Raw) // nobody awaits a cancellation
	if p.method != wire.MethodListen {
		s.lastCancel = time.Now()
	}
}

// route passes on only what can be told to belong to one caller.
func (s *shared) route(f wire.Frame) {
	switch subscription := subscriptionID(f.Params); {
	case f.IsRequest():
		s.decline(f, "outside a session there is no client to ask")
	case f.Method == wire.MethodCancelled: // how a server on stdio ends a subscription
		if p := s.find(wire.Get(f.Params, "requestId")); p != nil && p.method == wire.MethodListen {
			delete(s.pending, p.serial)
			p.stream.end(io.EOF)
		}
	case subscription != nil:
		if p := s.find(subscription); p != nil && !p.stream.offer(f.With("params", setMeta(f.Params, metaSubscription, p.id))) {
			p.stream.end(errBehind)
			s.cancel(p)
		}
	case f.Method == wire.MethodProgress:
		if p := s.find(wire.Get(f.Params, "progressToken")); p != nil && p.token != nil {
			p.stream.offer(f.With("params", wire.Set(f.Params, "progressToken", p.token)))
		}
	case f.Method == "notifications/message":
		if p := s.alone(); p != nil && p.level != 0 && wire.ParseLevel(wire.String(wire.Get(f.Params, "level"))) >= p.level {
			p.stream.offer(f)
		}
	}
}

// alone returns the only request that the child is working on. A log message
// names no request, so beside any other it could reach the wrong caller.
func (s *shared) alone() (only *pending) {
	if time.Since(s.lastCancel) < lingerFor {
		return nil
	}
	for _, p := range s.pending {
		if p.method == wire.MethodListen {
			continue
		}
		if only != nil {
			return nil
		}
		only = p
	}
	return only
}

func subscriptionID(object []byte) wire.ID { return wire.Get(object, "_meta", metaSubscription) }

func setMeta(object []byte, key string, value []byte) []byte {
	return wire.Set(object, "_meta", wire.Set(wire.Get(object, "_meta"), key, value))
}
