package relay

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// Open takes in a client's frame, and reports whether the door must then call Run.
// It waits for neither the server nor the store: the client's next frame may be the
// cancellation or the response that they are waiting for.
func (s *Session) Open(x *Exchange, f wire.Frame, fault *wire.Fault) (run bool) {
	r := s.relay
	switch {
	case f.IsCall():
		return s.openCall(x, f, fault)
	case fault != nil:
	case slices.ContainsFunc(f.Messages(), s.changesUnasked):
		fault = &wire.Fault{Code: wire.CodeInvalidRequest, Reason: "a method that changes things needs an id"}
	case !f.IsBatch():
	case r.Sharing == Multiplexed:
		fault = &wire.Fault{Code: wire.CodeInvalidRequest, Reason: "a batch needs a legacy session"}
	case r.Sharing == Separate && idsClash(f):
		fault = &wire.Fault{Code: wire.CodeInvalidRequest, Reason: "each request in a batch needs an id of its own"}
	}
	if fault != nil {
		s.begin(x, new(f))
		x.refuse(fault)
		return false
	}
	x.modern = wire.RequestRevision(f).Modern()
	for _, part := range f.Messages() {
		if part.IsCall() {
			x.messages = append(x.messages, message{Frame: part, call: new(wire.ParseCall(part, nil))})
		} else if s.passes(part) {
			if part.IsResponse() && r.Sharing == Private {
				r.Guard.OverhearRoots(s.counter, x.Caller, part.Result)
			}
			x.messages = append(x.messages, message{Frame: part})
		}
	}
	s.begin(x, new(f))
	for i := range x.messages {
		if m := &x.messages[i]; m.call != nil {
			x.admitCall(m)
		} else if m.IsRequest() {
			x.admit(m)
		}
	}
	if f.IsResponse() {
		x.send()
	}
	return !f.IsResponse()
}

// changesUnasked reports whether a notification names a change, which a plain JSON-RPC server would run.
func (s *Session) changesUnasked(f wire.Frame) bool {
	return f.Method != "" && !f.IsRequest() && s.server.Changes(f.Method)
}

// idsClash reports whether the answer to one of a batch's requests could be taken
// for another's, and so escape its masking.
func idsClash(batch wire.Frame) bool {
	seen := map[string]bool{}
	for _, part := range batch.Messages() {
		if !part.IsRequest() {
			continue
		}
		key := part.ID.Unquoted().Key()
		if n, err := strconv.ParseFloat(key, 64); err == nil {
			key = strconv.FormatFloat(n+0, 'g', -1, 64) // -0 + 0 is 0
		}
		if seen[key] {
			return true
		}
		seen[key] = true
	}
	return false
}

// passes acts on a message that is about an open request, and reports whether it
// is still to be sent. Where clients share a pipe, only their requests are.
func (s *Session) passes(f wire.Frame) bool {
	switch {
	case f.IsRequest():
		return true
	case f.Method == wire.MethodCancelled:
		return !s.cancel(f) && s.relay.Sharing == Private
	case f.IsResponse() && s.relay.takeAnswer(f):
		return false
	case f.IsResponse():
		s.relay.restartClocks(f.ID)
	}
	return s.relay.Sharing != Multiplexed
}

// admit opens a request that is not a call, or answers it with the reason why not.
func (x *Exchange) admit(m *message) {
	r := x.session.relay
	r.mu.Lock()
	err := x.session.admit(m)
	r.mu.Unlock()
	if err != nil {
		m.answer(ours(http.StatusTooManyRequests, wire.Error(m.ID, wire.CodeInvalidRequest, "decklog refused the request: "+err.Error())))
	}
}

// openCall takes in a malformed call too, since each gets a row.
func (s *Session) openCall(x *Exchange, f wire.Frame, fault *wire.Fault) (run bool) {
	call := wire.ParseCall(f, fault)
	x.messages, x.modern = []message{{Frame: f, call: &call}}, call.Meta.Revision.Modern()
	m := &x.messages[0]
	s.begin(x, &m.Frame)
	if !f.ID.Valid() || x.admitCall(m) {
		return true
	}
	x.release()
	return false
}

// admitCall opens a call, and reports whether the guard has yet to decide it.
func (x *Exchange) admitCall(m *message) bool {
	s := x.session
	s.relay.mu.Lock()
	err := s.admit(m)
	s.relay.mu.Unlock()
	switch {
	case errors.Is(err, errFull):
		answer := s.relay.Guard.TurnAway(x.describe(*m.call), err.Error())
		m.answer(answered(http.StatusOK, answer))
		return false
	case err != nil:
		m.call.Fault = &wire.Fault{Code: wire.CodeInvalidRequest, Reason: err.Error()}
	}
	return true
}

// refuse answers a frame that is not passed on. Each call in a batch gets its row.
func (x *Exchange) refuse(fault *wire.Fault) {
	defer x.release()
	defer x.Client.Close()
	x.hangUp(guard.ErrServerGone) // so that no call waits for a tool list
	r, f := x.session.relay, x.frame
	var refusals [][]byte
	for _, part := range f.Messages() {
		if part.IsCall() {
			flight := r.Guard.Admit(x.ctx, x.describe(wire.ParseCall(part, fault)))
			flight.Status = x.Client.Status(flight, http.StatusBadRequest)
			answer, _ := flight.Refused()
			refusals = append(refusals, answer.Response.Raw)
		} else if part.IsRequest() {
			refusals = append(refusals, wire.Refusal(part.ID, fault).Raw)
		}
	}
	refusal := wire.Refusal(f.ID, fault)
	switch {
	case f.IsBatch() && len(refusals) > 0:
		refusal = wire.Frame{Raw: wire.Batch(refusals)}
	case f.IsResponse():
		// The id is one of the server's, which must not be left waiting.
		if f.ID.Valid() && r.Sharing == Private {
			r.tell(x.session, refusal, nil)
		}
		refusal = wire.Refusal(nil, fault)
	}
	x.Client.Deliver(ours(http.StatusBadRequest, refusal))
}

// Listen opens a stream for the server's own messages, or resumes another.
func (s *Session) Listen(x *Exchange) {
	s.begin(x, new(wire.Frame))
	if x.resumes() {
		// A server resumes no stream that is still open, so let go of those that we read for a
		// client who has gone. That news may come a moment after the client's next request.
		for _, m := range s.relay.find(func(m *message) bool { return m.exchange.resumable.Load() }) {
			stop := context.AfterFunc(m.exchange.Connection, func() { m.exchange.hangUp(errResumed) })
			time.AfterFunc(time.Second, func() { stop() })
		}
	}
	x.outgoing = upstream.Message{Listen: true, Context: x.ctx, Response: x, Header: x.Header, Modern: x.modern}
	s.relay.conn.Send(&x.outgoing)
}
