package gateway

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// exchange is one HTTP request of a client's, and the one that we make of it.
type exchange struct {
	gateway  *Gateway
	r        *http.Request
	reply    reply
	arrived  time.Time
	caller   access.Principal
	upstream *upstream
	profile  config.Profile
	session  *session
	charged  int64 // of the gateway's bodyBytes

	modern   bool
	opening  bool       // it is an initialize, whose reply may name a session
	requests []*request // in its body

	// ctx is the life of our request to the server, and before that of a call's admission.
	ctx    context.Context
	hangUp context.CancelCauseFunc
	// resumable is set once the client has an event id from which to resume the reply.
	resumable atomic.Bool
}

// enter finds the exchange's session, or answers it. f is its message, if it has one.
func (x *exchange) enter(f wire.Frame, revision wire.Revision) bool {
	version := wire.Revision(x.r.Header.Get(wire.HeaderVersion))
	x.modern = revision.Modern() || version.Modern()
	a := address{owner: owner{x.upstream.Workspace, x.caller.KeyID, x.caller.OAuth}, upstream: x.upstream, profile: x.profile.Name, modern: x.modern}
	if x.upstream.Own {
		a.workspace = x.caller.Workspace
	}
	if !x.modern {
		a.id = x.r.Header.Get(wire.HeaderSession)
	}
	if x.opening = f.Method == wire.MethodInitialize && a.id == ""; x.opening {
		a.modern = false // whatever its header says, what it opens is legacy
		var err error
		switch x.session, err = x.gateway.sessions.reserve(a, x); {
		case errors.Is(err, errKeyHasTooMany):
			x.reply.refuse(http.StatusTooManyRequests, f.ID, err.Error())
		case err != nil:
			x.reply.refuse(http.StatusServiceUnavailable, f.ID, err.Error())
		}
		return err == nil
	}
	if x.session = x.gateway.sessions.enter(a, x); x.session == nil {
		x.reply.refuse(http.StatusNotFound, f.ID, "there is no such MCP session; initialize again")
		return false
	}
	if a.id == "" && !x.modern {
		x.session.assume(version)
	}
	return true
}

func (x *exchange) leave() { x.gateway.sessions.leave(x.session) }

// bind makes our request end with the client's, or with the gateway.
func (x *exchange) bind() (unbind func()) {
	x.ctx, x.hangUp = context.WithCancelCause(x.r.Context())
	stop := context.AfterFunc(x.gateway.running, func() { x.hangUp(guard.ErrServerGone) })
	return func() {
		stop()
		x.hangUp(nil)
	}
}

// header returns what the server gets of the client's header: only what MCP and
// tracing give a meaning to, so that no credential or cookie goes along.
func (x *exchange) header() http.Header {
	h := make(http.Header, 8)
	for name, values := range x.r.Header {
		switch name {
		case "Accept", "User-Agent", "Traceparent", "Tracestate", "X-Request-Id", "X-Trace-Id", wire.HeaderVersion:
			h[name] = values
		case wire.HeaderSession, wire.HeaderLastEvent:
			if x.session.id != "" {
				h[name] = values[:1]
			}
		default:
			// On a legacy request nothing has checked these against the body.
			if x.modern && strings.HasPrefix(name, "Mcp-") {
				h[name] = values
			}
		}
	}
	return h
}

func (x *exchange) post() {
	g := x.gateway
	defer func() { g.bodyBytes.Add(-x.charged) }()
	body, ok := x.readBody()
	if !ok {
		return
	}
	f, fault := wire.ParseClient(body)
	// A subscription never ends by itself, so nobody waits for it.
	if f.Method != wire.MethodListen {
		g.owed.Add(1)
		defer g.owed.Add(-1)
	}
	// Responses and cancellations still pass, since a draining call may be waiting for one.
	if g.draining.Load() && (f.IsRequest() || f.IsBatch() || f.Method == wire.MethodCall || g.running.Err() != nil) {
		x.refuseBody(http.StatusServiceUnavailable, "the gateway is stopping")
		return
	}
	if f.Method == wire.MethodCall {
		x.call(f, fault)
		return
	}
	if !x.enter(f, wire.RequestRevision(f)) {
		return
	}
	defer x.leave()
	defer x.bind()()
	if fault == nil {
		fault = wire.CheckMirror(x.r.Header, f, nil)
	}
	switch {
	case fault != nil:
		x.reply.answer(http.StatusBadRequest, nil, guard.Answer{Response: x.refusal(f, fault)})
	case x.session.learn(f):
		x.reply.answer(http.StatusOK, nil, guard.Answer{Response: wire.AnswerSetLevel(f)})
	default:
		x.pass(f)
	}
}

// refusal returns the error for a message that is not passed on. Each call in a
// batch gets its row.
func (x *exchange) refusal(f wire.Frame, fault *wire.Fault) wire.Frame {
	var refusals [][]byte
	x.hangUp(guard.ErrServerGone) // so that no call waits for a tool list
	for _, part := range f.Messages() {
		if part.Method == wire.MethodCall {
			flight := x.gateway.Guard.Admit(x.ctx, x.describe(wire.ParseToolCall(part, fault)))
			flight.Status = http.StatusBadRequest
			answer, _ := flight.Refused()
			refusals = append(refusals, answer.Response.Raw)
		} else if part.IsRequest() {
			refusals = append(refusals, wire.Refusal(part.ID, fault).Raw)
		}
	}
	switch {
	case len(refusals) == 0:
		return wire.Refusal(nil, fault)
	case f.IsBatch():
		return wire.Frame{Raw: wire.Batch(refusals)}
	}
	return wire.Frame{Raw: refusals[0]}
}

// pass sends on a message, or a batch, that holds no call.
func (x *exchange) pass(f wire.Frame) {
	s := x.session
	var frames [][]byte
	for _, part := range f.Messages() {
		frame := part.Raw
		if part.IsRequest() {
			q := s.accept(x, part)
			if q == nil {
				x.dropRequests()
				x.reply.refuse(http.StatusTooManyRequests, f.ID, "too many requests are open in this session")
				return
			}
			x.requests = append(x.requests, q)
			frame, _ = s.send(q, nil) // only a call can be cancelled first
		} else if part.Method == wire.MethodCancelled {
			frame = s.cancel(part)
		}
		if frame != nil {
			frames = append(frames, frame)
		}
	}
	if len(frames) == 0 {
		x.reply.answer(http.StatusAccepted, nil, guard.Answer{})
		return
	}
	body := frames[0]
	if f.IsBatch() {
		body = f.Rebatch(frames)
	}
	err := x.roundTrip(x.header(), body)
	unanswered := x.dropRequests()
	switch {
	case err == nil || x.resumable.Load():
	case x.reply.status.Load() == 0:
		x.reply.refuse(http.StatusBadGateway, f.ID, err.Error())
	default:
		for _, q := range unanswered {
			x.reply.refuse(http.StatusBadGateway, q.ID, err.Error())
		}
	}
}

// dropRequests forgets the requests that the reply did not answer, and returns
// them. A later stream may still answer them.
func (x *exchange) dropRequests() (unanswered []*request) {
	for _, q := range x.requests {
		if taken, _ := x.session.claim(q, nil, true); taken != nil {
			unanswered = append(unanswered, q)
			q.settle()
		}
	}
	return unanswered
}

// get relays a stream that the client opens for the server's own messages, or to resume another.
func (x *exchange) get() {
	if !x.enter(wire.Frame{}, "") {
		return
	}
	defer x.leave()
	defer x.bind()()
	s := x.session
	defer s.unlisten(&x.reply)
	resuming := s.id != "" && x.r.Header.Get(wire.HeaderLastEvent) != ""
	released := resuming && s.release()

	resp, err := x.upstream.send(x.ctx, http.MethodGet, x.header(), nil)
	// The server takes a moment to notice that we have let go.
	for try := 0; released && err == nil && resp.StatusCode == http.StatusConflict && try < 20; try++ {
		resp.Body.Close()
		time.Sleep(50 * time.Millisecond)
		resp, err = x.upstream.send(x.ctx, http.MethodGet, x.header(), nil)
	}
	if err == nil {
		defer resp.Body.Close()
		err = x.relay(resp)
	}
	if err == nil || x.ctx.Err() != nil {
		return
	}
	if resuming && x.reply.status.Load() == 0 {
		s.abortCalls(guard.ErrServerGone, (*request).detached)
		if s.owes() && x.reply.stream(nil, nil) {
			s.listen(&x.reply)
		}
	}
	if x.reply.status.Load() == 0 {
		x.reply.refuse(http.StatusBadGateway, nil, err.Error())
	}
}

// delete ends a session, unless the server says that it does not end them.
func (x *exchange) delete() {
	if !x.enter(wire.Frame{}, "") {
		return
	}
	defer x.leave()
	defer x.bind()()
	s := x.session
	if s.id != "" {
		s.abortCalls(context.Canceled, func(*request) bool { return true })
	}
	resp, err := x.upstream.send(x.ctx, http.MethodDelete, x.header(), nil)
	if s.id != "" && (err != nil || resp.StatusCode != http.StatusMethodNotAllowed) {
		s.end(context.Canceled)
	}
	if err == nil {
		defer resp.Body.Close()
		err = x.relay(resp)
	}
	if err != nil {
		x.reply.refuse(http.StatusBadGateway, nil, err.Error())
	}
}
