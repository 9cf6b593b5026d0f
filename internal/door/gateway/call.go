package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// call takes a tools/call through the guard and, if it may run, to the server.
func (x *exchange) call(f wire.Frame, fault *wire.Fault) {
	tool := wire.ParseToolCall(f, fault)
	if !x.enter(f, tool.Meta.Revision) {
		return
	}
	defer x.leave()
	s := x.session

	// Closing the response cancels a modern call, and says nothing of a legacy one.
	parent := x.r.Context()
	if !x.modern {
		parent = context.WithoutCancel(parent)
	} else if tool.Fault == nil {
		tool.Fault = x.checkMirror(f, s.server.HeaderParams(parent, tool.Meta, tool.Name))
	}
	x.ctx, x.hangUp = context.WithCancelCause(parent)

	c := x.describe(tool)
	q := s.accept(x, f)
	if q == nil {
		x.reply.answer(http.StatusOK, nil, x.gateway.Guard.TurnAway(c, fmt.Sprintf("%d open requests", maxOpen)))
		return
	}
	x.requests = []*request{q}
	flight := x.admit(q, c)
	if !flight.Admitted() {
		x.refuseCall(q, flight)
		return
	}
	frame, err := s.send(q, flight)
	if err != nil {
		flight.Status = x.ourStatus()
		x.reply.answer(flight.Status, nil, flight.Fail(err))
		s.withdraw(q)
		return
	}
	header := x.callHeader(flight, frame)
	if !x.lingers(flight) {
		x.run(q, header, frame)
		return
	}
	closed := x.reply.closing()
	x.gateway.workers.Go(func() {
		defer x.reply.close()
		defer context.AfterFunc(x.gateway.running, func() { x.hangUp(guard.ErrServerGone) })()
		x.run(q, header, frame)
	})
	<-closed
}

// lingers reports whether the server's reply is worth reading after we have
// answered in its place, which takes a goroutine besides the client's.
func (x *exchange) lingers(flight *guard.Flight) bool {
	sharedChild := x.upstream.local && x.session.id == "" // like a modern server, it is told by our hanging up
	return !x.modern && !sharedChild && flight.Audited()
}

func (x *exchange) describe(tool wire.ToolCall) guard.Call {
	s := x.session
	c := guard.Call{
		ToolCall: tool, Arrived: x.arrived, Server: s.server, Session: s.counter,
		Caller: x.caller.Caller(), Profile: x.profile, Header: x.r.Header,
	}
	c.Caller.Client, c.Revision, c.LogLevel = s.agreed()
	return c
}

func (x *exchange) admit(q *request, c guard.Call) *guard.Flight {
	var unwatch func() bool
	c.Waiting = func(reason guard.Wait) {
		if reason != guard.ForLong || q.held.Swap(true) {
			return
		}
		x.reply.keepAlive()
		// In either era a held call ends with its connection: nothing could resume
		// it, so it would spend its approval on an answer that nobody gets.
		unwatch = context.AfterFunc(x.r.Context(), func() { x.hangUp(context.Canceled) })
		if x.gateway.draining.Load() {
			x.hangUp(guard.ErrServerGone)
		}
	}
	flight := x.gateway.Guard.Admit(x.ctx, c)
	if unwatch != nil {
		unwatch()
	}
	return flight
}

func (x *exchange) refuseCall(q *request, flight *guard.Flight) {
	defer x.hangUp(nil)
	status := x.ourStatus()
	var rejection []byte
	switch {
	case flight.Fault != nil && flight.Fault.Code != wire.CodeInvalidParams:
		status = http.StatusBadRequest
	case flight.Refusal() == call.Forbidden && x.session.rejection.Load() != nil:
		// With no tool list the scope is a guess. What the client lacks is a session, or the server's era.
		status, rejection = http.StatusBadRequest, *x.session.rejection.Load()
	case flight.Refusal() == call.Forbidden && x.caller.OAuth && !q.held.Load():
		status = http.StatusForbidden
		x.gateway.Gate.InsufficientScope(x.reply.w, x.r, flight.Scope())
	}
	flight.Status = status
	answer, _ := flight.Refused()
	if rejection != nil {
		answer.Response = wire.Frame{Raw: wire.Set(rejection, "id", q.ID)}
	}
	x.reply.answer(status, nil, answer)
	x.session.withdraw(q)
}

// ourStatus is the status of an answer that the guard has worded.
func (x *exchange) ourStatus() int {
	if x.session.ended.Load() {
		return x.reply.statusOr(http.StatusNotFound) // so that the client starts again
	}
	return x.reply.statusOr(http.StatusOK)
}

func (x *exchange) callHeader(flight *guard.Flight, frame []byte) http.Header {
	h := x.header()
	if parent := flight.Traceparent(); parent != "" {
		h.Set("Traceparent", parent)
	}
	if flight.Applies() && x.modern {
		maps.DeleteFunc(h, func(name string, _ []string) bool { return strings.HasPrefix(name, wire.HeaderParamPrefix) })
		wire.Mirror(h, wire.Split(frame), x.session.server.HeaderParams(x.ctx, flight.Meta, flight.Name))
	}
	return h
}

// run makes the request of a call. When it returns the call has been answered,
// or waits under its timeout for an answer on a later stream.
func (x *exchange) run(q *request, header http.Header, frame []byte) {
	defer x.hangUp(nil)
	err := x.roundTrip(header, frame)
	switch cause := context.Cause(x.ctx); {
	case errors.Is(cause, errResumed):
		return
	case cause != nil:
		err = cause
	case x.resumable.Load() && (err == nil || errors.Is(err, guard.ErrServerGone) && x.session.alive()):
		return
	case err == nil:
		err = guard.ErrServerGone // unless it has answered
	}
	q.abort(err, false)
	q.settled.Wait()
	q.timer.Stop()
}
