package relay

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// lateWait is how long a response is read after we have given up on a change,
// whose late answer belongs in the audit trail.
const lateWait = time.Minute

// notice returns the cancellation of the request that the server knows by this id.
type notice func(sentID wire.ID) wire.Frame

func saying(reason string) notice {
	return func(id wire.ID) wire.Frame { return wire.Cancellation(id, reason) }
}

// abandon ends a request without its server's answer, and tells the server if there
// is a notice. One that has not been sent never will be, and its own goroutine ends it.
func (r *Relay) abandon(m *message, cause error, tell notice) {
	x := m.exchange
	r.mu.Lock()
	if m.sentID == nil && m.owed && m.cause == nil {
		m.cause = cause
		if len(x.messages) == 1 {
			x.hangUp(cause)
		} else if m.interrupt != nil {
			m.interrupt(cause)
		}
	}
	taken := r.take(m)
	if taken && !errors.Is(cause, guard.ErrUnreached) {
		r.swallow(m)
	}
	r.mu.Unlock()
	if !taken {
		return
	}
	if tell != nil {
		x.sending.Lock()
		r.tell(x.session, tell(m.sentID), &x.outgoing)
		x.sending.Unlock()
	}
	m.fail(cause)
}

// cancel applies a client's notifications/cancelled, and reports whether it named an open request.
func (s *Session) cancel(f wire.Frame) bool {
	r, key := s.relay, wire.ID(wire.Get(f.Params, "requestId")).Key()
	r.mu.Lock()
	var m *message
	// Outside a session, two that share an id are from two clients, and either may be meant.
	if same := s.open[key]; len(same) == 1 || len(same) > 1 && r.Sharing == Private {
		m = same[0]
	}
	r.mu.Unlock()
	if m == nil {
		return false
	}
	r.abandon(m, context.Canceled, func(id wire.ID) wire.Frame {
		if id.Key() == key {
			return f
		}
		return f.With("params", wire.Set(f.Params, "requestId", id))
	})
	return true
}

// leave follows the closing of an HTTP client's connection. That cancels a modern
// request and says nothing of a legacy one. But a held call ends in either era:
// nothing could resume it, so it would spend its approval on an answer that nobody gets.
func (x *Exchange) leave() {
	r := x.session.relay
	if x.frame.Raw == nil { // a GET
		x.hangUp(context.Canceled)
	}
	for i := range x.messages {
		switch m := &x.messages[i]; {
		case x.modern, x.held.Load(), m.call == nil && r.Sharing == Multiplexed:
			r.abandon(m, context.Canceled, saying("the caller has gone"))
		case m.call == nil:
			r.setAside(m)
		}
	}
}

// fail ends a request that the server will not answer.
func (m *message) fail(cause error) {
	x := m.exchange
	if m.reply != nil {
		m.reply <- reply{err: cause}
		m.answer(Delivery{})
		return
	}
	d := x.failure(m.ID, cause)
	switch flight := m.flight; {
	case flight != nil && d.Rejection != nil && d.Status < http.StatusInternalServerError:
		status := x.Client.Status(flight, d.Status)
		flight.Status, flight.ResultBytes = status, int64(len(d.Rejection.Body))
		d.Frame = flight.Reply(d.Frame).Response
	case flight != nil:
		status := x.Client.Status(flight, http.StatusOK)
		flight.Status = status
		d = answered(status, flight.Fail(cause))
	case errors.Is(cause, context.Canceled):
		d = ours(http.StatusOK, wire.Frame{})
	case !x.isHTTP():
		if result := m.untilSignIn(cause); result != nil {
			d = ours(http.StatusOK, wire.Result(m.ID, result))
		}
	}
	m.answer(d)
}

// failure is what a client gets for a message, other than a call, that has failed.
func (x *Exchange) failure(id wire.ID, cause error) Delivery {
	d := ours(http.StatusBadGateway, wire.Error(id, wire.CodeInternalError, "decklog: "+cause.Error()))
	if rejection, ok := errors.AsType[*upstream.Rejection](cause); ok && x.isHTTP() {
		d.Status, d.Header, d.Rejection = rejection.Status, rejection.Header, rejection
	} else if u, ok := errors.AsType[*guard.Unreached](cause); ok && u.RetryAfter > 0 {
		d.Frame, d.Header = wire.RetryAfter(d.Frame, u.RetryAfter)
		if u.Status == http.StatusTooManyRequests {
			d.Status = u.Status
		}
	}
	return d
}
