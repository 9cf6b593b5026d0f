package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/wire"
)

// deleteWait is how long the reply to a DELETE waits for the session to end at its server.
const deleteWait = time.Second

// request is one HTTP request of a client's, and the relay's way back to it.
type request struct {
	reply
	address
	gateway  *Gateway
	caller   access.Principal
	session  *session
	exchange relay.Exchange
	charged  charges
}

func newRequest(g *Gateway, w http.ResponseWriter, r *http.Request) *request {
	q := &request{gateway: g, caller: access.From(r.Context())}
	q.w, q.r = w, r
	x := &q.exchange
	x.Client, x.Arrived, x.Caller, x.Header, x.Connection = q, time.Now(), q.caller.Caller(), r.Header, r.Context()
	return q
}

// aim points the request at a server, and reports whether the caller may use that and the profile.
func (q *request) aim(s *server) bool {
	c := s.config.Load()
	q.server, q.owner.Workspace = s, c.Workspace
	if s.name == "" {
		q.owner.Workspace = q.caller.Workspace
		return q.r.URL.Path == "/mcp" || q.r.URL.Path == "/mcp/"
	}
	q.exchange.Profile, _ = s.profile(q.profile)
	return q.caller.Sees(c.Workspace) && q.exchange.Profile.Name == q.profile
}

// unscoped reports whether the caller may have nothing of its server, not even a word of which tools it has.
func (q *request) unscoped() bool {
	return q.server.name != "" && q.caller.Scopes&call.AnyEffect.Scopes() == 0
}

// enter finds the request's session, or answers it. f is its message, if it has one.
func (q *request) enter(f wire.Frame) bool {
	// A call is the guard's to refuse, which leaves a row.
	if q.unscoped() && !f.IsCall() && q.r.Method != http.MethodDelete {
		if q.caller.OAuth {
			q.gateway.Gate.InsufficientScope(q.w, q.r, call.ScopeRead)
		}
		q.refuse(http.StatusForbidden, f.ID, "you have no scope for this server; ask the operator for read, write, send or destructive")
		return false
	}
	revision, version := wire.RequestRevision(f), wire.Revision(q.r.Header.Get(wire.HeaderVersion))
	// Only a modern request has its revision in its body, be that one that nobody speaks.
	q.modern = version.Modern() || revision.Modern() || revision != "" && q.id == ""
	if q.modern {
		q.id = ""
	}
	opening := f.Method == wire.MethodInitialize && f.IsRequest() && q.id == "" && (!revision.Modern() || q.server.command == nil)
	q.modern = q.modern && !opening // whatever its header says, what it opens is legacy
	if q.id != "" && q.server.command != nil && version != "" && !slices.Contains(wire.Revisions, version) {
		q.refuse(http.StatusBadRequest, f.ID, "the session does not speak that "+wire.HeaderVersion)
		return false
	}
	err := q.chargeDescriptor(opening || q.id != "")
	if err == nil {
		q.session, err = q.gateway.sessions.enter(q, opening)
	}
	switch {
	case errors.Is(err, errNoSession):
		q.refuse(http.StatusNotFound, f.ID, err.Error())
	case errors.Is(err, errKeyHasTooMany):
		q.refuse(http.StatusTooManyRequests, f.ID, err.Error())
	case err != nil:
		q.refuse(http.StatusServiceUnavailable, f.ID, err.Error())
	default:
		q.sessionID, q.budget = q.id, &q.session.budget
		if opening {
			q.open = func() string { return q.gateway.sessions.name(q.session) }
		}
	}
	return err == nil
}

func (q *request) post() {
	g, x := q.gateway, &q.exchange
	body, ok := q.readBody()
	if !ok {
		return
	}
	release := g.Guard.Throttle(x.Caller, body)
	f, fault := wire.ParseClient(body)
	release()
	if f.Method != wire.MethodListen { // a subscription never ends by itself, so nobody waits for it
		q.server.posts.Add(1)
		defer q.server.posts.Add(-1)
	}
	// Responses and cancellations still pass, since a draining call may be waiting for one.
	if (f.IsRequest() || f.IsBatch() || f.IsCall()) && q.draining(f.ID) || !q.enter(f) {
		return
	}
	defer g.sessions.leave(q.session)
	q.batch, q.requestID, x.Waiting = f.IsBatch(), f.ID, q.waiting
	if f.IsCall() && !q.unscoped() {
		x.Check = q.checkMirror
	} else if !f.IsCall() && fault == nil {
		fault = q.checkMirror(f, nil)
	}
	if slices.ContainsFunc(f.Messages(), func(m wire.Frame) bool { return m.Method == wire.MethodListen }) {
		defer q.endWithToken()()
	}
	q.begin()
	if q.session.Open(x, f, fault) {
		x.Run()
	}
	q.send()
}

// draining answers a request for a server that takes no more.
func (q *request) draining(id wire.ID) bool {
	switch {
	case !q.server.draining.Load():
		return false
	case q.id != "" && q.gateway.running.Err() == nil:
		q.refuse(http.StatusNotFound, id, errNoSession.Error())
	default:
		q.refuseBody(http.StatusServiceUnavailable, errStopping.Error())
	}
	return true
}

// checkMirror refuses headers that disagree with the body. Whether a plain script,
// which names no revision in its header, may leave them out is a remote server's to say.
func (q *request) checkMirror(f wire.Frame, params []wire.HeaderParam) *wire.Fault {
	h := q.r.Header
	if q.modern && h[wire.HeaderVersion] == nil && q.server.remote != nil {
		h = http.Header{}
		wire.Mirror(h, f, params)
		maps.Copy(h, q.r.Header)
	}
	return wire.CheckMirror(h, f, params)
}

// waiting shows a client early that its call is held, and not lost.
func (q *request) waiting(reason guard.Wait) {
	if reason == guard.ForLong {
		q.keepAlive.Reset(firstKeepAliveWhenHeld)
	}
}

// Status allows for what the relay does not know: how the caller signed in, and whether the reply has begun.
func (q *request) Status(f *guard.Flight, proposed int) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.streaming:
		return http.StatusOK
	case proposed != http.StatusOK, q.batch: // its other calls may have run
	case f.Refusal() == call.Forbidden && q.caller.OAuth && f.WithinRoles() && q.caller.RolesAllow(f.Scope()):
		q.gateway.Gate.InsufficientScope(q.w, q.r, f.Scope())
		return http.StatusForbidden
	case f.Refusal() == call.Forbidden && q.caller.OAuth && q.caller.Scopes == 0:
		return http.StatusForbidden
	case f.Refusal() == call.UpstreamUnavailable && q.id != "" && q.session.relay.Life().Err() != nil:
		return http.StatusNotFound // so that the client starts again
	}
	return proposed
}

// get relays a stream that the client opens for the server's own messages, or to resume another.
func (q *request) get() {
	if q.enter(wire.Frame{}) {
		defer q.gateway.sessions.leave(q.session)
		defer q.endWithToken()()
		q.restoreEventID()
		q.begin()
		q.session.Listen(&q.exchange)
		q.send()
	}
}

func (q *request) delete() {
	if !q.enter(wire.Frame{}) {
		return
	}
	defer q.gateway.sessions.leave(q.session)
	if q.id == "" {
		q.w.Header().Set("Allow", http.MethodPost)
		q.refuse(http.StatusMethodNotAllowed, nil, "a DELETE needs an "+wire.HeaderSession)
		return
	}
	q.session.Abort(context.Canceled, false)
	q.gateway.sessions.end(q.session)
	select {
	case <-q.session.closed:
	case <-time.After(deleteWait):
	}
	q.w.WriteHeader(http.StatusNoContent)
}
