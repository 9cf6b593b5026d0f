package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxOpen = 4096 // requests in one session
	// How long a server's stream is read after its answer, and after we have given
	// up on a change, whose late answer belongs in the audit trail.
	answeredWait = time.Second
	lateWait     = time.Minute
)

// request is a client's request from its arrival until it has had its one answer.
type request struct {
	wire.Frame
	exchange *exchange
	held     atomic.Bool // it has waited for a person
	charged  int64       // of the gateway's bodyBytes
	settled  sync.WaitGroup

	// The session's lock guards these.
	flight *guard.Flight // for a tools/call, once it is sent
	sent   bool
	sentID wire.ID // the id that the server knows it by
	timer  *time.Timer
	after  afterwards
}

// afterwards takes a response to a request that has ended, and returns what a
// resumed stream may show of it.
type afterwards func(wire.Frame) wire.Frame

func (q *request) isCall() bool { return q.Method == wire.MethodCall }

// accept opens a request, unless the session is full. It must later be settled.
func (s *session) accept(x *exchange, f wire.Frame) *request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxOpen {
		return nil
	}
	q := &request{Frame: f, exchange: x}
	s.open[q] = struct{}{}
	if q.settled.Add(1); q.isCall() {
		s.gateway.owed.Add(1)
		q.charged, x.charged = x.charged, 0 // a call may outlive its handler, and keeps its body
	}
	return q
}

// settle follows the one answer to a request.
func (q *request) settle() {
	if q.settled.Done(); q.isCall() {
		q.exchange.gateway.bodyBytes.Add(-q.charged)
		q.exchange.gateway.owed.Add(-1)
	}
}

// withdraw forgets a request that was never sent.
func (s *session) withdraw(q *request) {
	s.mu.Lock()
	delete(s.open, q)
	s.mu.Unlock()
	q.settle()
}

// send puts a request in the server's hands, and returns its frame. After an
// error the request is still the caller's to end.
func (s *session) send(q *request, flight *guard.Flight) ([]byte, error) {
	frame := q.Raw
	if flight != nil {
		frame = flight.Outgoing(frame)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if flight != nil {
		if err := context.Cause(q.exchange.ctx); err != nil {
			return nil, err
		}
		q.flight, q.timer = flight, time.AfterFunc(flight.Forward(), q.timeOut)
	}
	q.sent, q.sentID = true, q.ID
	if s.id != "" && s.track(q) {
		frame = wire.Set(frame, "id", q.sentID)
	}
	return frame, nil
}

// take removes a sent request, and reports whether it was still there to end.
// The lock must be held.
func (s *session) take(q *request) bool {
	if _, open := s.open[q]; !open || !q.sent {
		return false
	}
	if delete(s.open, q); s.id != "" {
		delete(s.bySentID, q.sentID.Key())
	}
	return true
}

// claim takes the request that a response answers. If that has ended, it
// returns what is to be done with the response instead, which may be nil.
func (s *session) claim(q *request, id wire.ID, replayable bool) (*request, afterwards) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q == nil {
		if q = s.bySentID[id.Key()]; q == nil {
			return nil, s.past[id.Key()]
		}
	}
	if !s.take(q) {
		return nil, q.after
	}
	if replayable {
		s.remember(q, q.again())
	}
	return q, nil
}

// restore gives a response the id that the client sent.
func restore(f wire.Frame, id wire.ID) wire.Frame {
	if bytes.Equal(f.ID, id) || !f.ID.Valid() || f.ID.Key() == id.Key() {
		return f
	}
	return f.With("id", id)
}

// finish ends a claimed request with the server's response.
func (q *request) finish(f wire.Frame, status int) guard.Answer {
	x := q.exchange
	f = restore(f, q.ID)
	if q.flight != nil {
		q.timer.Reset(answeredWait)
		q.flight.Status = status
		return q.flight.Reply(f)
	}
	if q.Method == wire.MethodList {
		x.session.server.Observe(q.Params, f.Result, x.arrived)
	}
	return guard.Answer{Response: x.session.overhear(q.Method, x.profile, f)}
}

func (q *request) timeOut() {
	if !q.abort(guard.ErrTimeout, true) {
		q.exchange.hangUp(nil) // the wait for the end of its stream is over
	}
}

// abort ends a call without its server's answer, and reports whether it was at
// the server, which is told if it may not know. Any goroutine may call it.
func (q *request) abort(cause error, tell bool) bool {
	x, s := q.exchange, q.exchange.session
	s.mu.Lock()
	if !q.sent {
		x.hangUp(cause) // its own goroutine ends it
	}
	taken := s.take(q)
	if taken {
		s.abandon(q)
	}
	s.mu.Unlock()
	if !taken {
		return false
	}
	defer q.settle()
	q.flight.Status = x.ourStatus()
	if answer := q.flight.Fail(cause); !x.reply.answer(q.flight.Status, nil, answer) && x.resumable.Load() {
		s.owe(answer)
	}
	x.reply.close()
	if x.lingers(q.flight) {
		q.timer.Reset(lateWait)
	} else {
		q.timer.Stop()
		x.hangUp(cause) // which is how a modern server is told
	}
	if tell && !s.modern && !s.ended.Load() {
		reason := "cancelled"
		if errors.Is(cause, guard.ErrTimeout) {
			reason = "timeout"
		}
		cancellation := wire.Cancellation(q.sentID, reason)
		s.gateway.workers.Go(func() { s.tell(context.Background(), http.MethodPost, cancellation) })
	}
	return true
}

// find returns the open requests that match, and calls match under the lock.
func (s *session) find(match func(*request) bool) (found []*request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q := range s.open {
		if match(q) {
			found = append(found, q)
		}
	}
	return found
}

func (s *session) abortCalls(cause error, which func(*request) bool) {
	for _, q := range s.find(func(q *request) bool { return q.isCall() && which(q) }) {
		q.abort(cause, true)
	}
}

// cancel applies a client's notifications/cancelled, and returns it as the server
// should get it. It is nil if it names nothing of this client's at the server.
func (s *session) cancel(f wire.Frame) []byte {
	key := wire.ID(wire.Get(f.Params, "requestId")).Key()
	found := s.find(func(q *request) bool { return q.ID.Key() == key })
	if len(found) == 0 && s.id != "" {
		return f.Raw
	}
	// Outside a session, two that share an id are from two clients, and either may be meant.
	if len(found) == 0 || len(found) > 1 && s.id == "" {
		return nil
	}
	q := slices.MinFunc(found, func(a, b *request) int { return a.exchange.arrived.Compare(b.exchange.arrived) })
	if q.isCall() && !q.abort(context.Canceled, false) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !q.sent || q.sentID.Key() == key {
		return f.Raw
	}
	return wire.Set(f.Raw, "params", wire.Set(f.Params, "requestId", q.sentID))
}
