package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// Run decides an exchange and sends it on. It may wait for the guard, and for an
// HTTP client also for the server's response.
func (x *Exchange) Run() {
	switch {
	case x.frame.IsBatch():
		x.decideBatch()
	case len(x.messages) == 0:
	case x.messages[0].call != nil:
		x.runCall(&x.messages[0])
		return
	case x.messages[0].key != "" && x.session.learn(&x.messages[0]):
		x.messages[0].answer(ours(http.StatusOK, wire.AnswerSetLevel(x.messages[0].Frame)))
	}
	x.inOrder()
	x.send()
}

func (x *Exchange) inOrder() {
	if x.Ordered != nil {
		x.Ordered()
	}
}

// decideBatch takes each call through the guard in turn. The rest of the batch goes on without those that it refuses.
func (x *Exchange) decideBatch() {
	r := x.session.relay
	for i := range x.messages {
		m := &x.messages[i]
		ctx, interrupt := context.WithCancelCause(x.ctx)
		r.mu.Lock()
		undecided := m.call != nil && m.owed
		m.interrupt = interrupt
		if m.cause != nil {
			interrupt(m.cause)
		}
		r.mu.Unlock()
		if undecided && !x.decide(ctx, m) {
			m.answer(x.refusal(m))
		}
		interrupt(nil)
	}
}

// decide reports whether the guard lets a call run.
func (x *Exchange) decide(ctx context.Context, m *message) bool {
	s := x.session
	s.awaitHandshake(ctx)
	if x.modern && x.Check != nil && m.call.Fault == nil {
		var params []wire.HeaderParam
		if m.Method == wire.MethodCall {
			params = s.server.HeaderParams(ctx, m.call.Meta, m.call.Name)
		}
		m.call.Fault = x.Check(m.Frame, params)
	}
	c := x.describe(*m.call)
	c.Waiting, c.Window = x.waiting, x
	m.flight = s.relay.Guard.Admit(ctx, c)
	x.held.Store(false)
	if mask := m.flight.Mask(); mask != redact.Nothing {
		s.relay.mu.Lock()
		s.mask = max(s.mask, mask)
		s.relay.mu.Unlock()
	}
	return m.flight.Admitted()
}

func (x *Exchange) runCall(m *message) {
	admitted := x.decide(x.ctx, m)
	x.inOrder()
	if !admitted {
		m.answer(x.refusal(m))
		x.release()
		return
	}
	// An HTTP handler has nothing else to do, so it reads the response itself, which
	// spares a goroutine and the growing of its stack. But not one that may outlast the answer.
	var read func()
	if x.isHTTP() && !m.lingers() {
		x.outgoing.Go = func(work func()) { read = work }
	}
	x.send()
	if read != nil {
		read()
	}
}

func (x *Exchange) describe(tool wire.ToolCall) guard.Call {
	s := x.session
	c := guard.Call{ToolCall: tool, Arrived: x.Arrived, Server: s.server, Session: s.counter, Caller: x.Caller, Profile: x.Profile, Header: x.Header, Flushes: s.relay.Flushes}
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	c.Caller.Client, c.Revision, c.LogLevel = s.client, s.revision, s.level
	return c
}

func (x *Exchange) waiting(reason guard.Wait) {
	if reason == guard.ForLong {
		x.held.Store(true)
		x.watch()
	}
	x.Waiting(reason)
}

// refusal ends the flight of a call that may not run.
func (x *Exchange) refusal(m *message) Delivery {
	flight, status, rejection := m.flight, http.StatusOK, x.session.rejection.Load()
	// With no tool list the scope is a guess. What the client lacks is a session, or the server's era.
	rejected := flight.Refusal() == call.Forbidden && rejection != nil && m.Method == wire.MethodCall
	if !x.frame.IsBatch() && (rejected || flight.Fault != nil && flight.Fault.Code != wire.CodeInvalidParams) {
		status = http.StatusBadRequest
	}
	status = x.Client.Status(flight, status)
	flight.Status = status
	answer, _ := flight.Refused()
	if rejected {
		answer.Response = wire.Split(wire.Set(*rejection, "id", m.ID))
	}
	return answered(status, answer)
}

// send puts an exchange in the hands of the server, without the requests that have ended.
func (x *Exchange) send() {
	r := x.session.relay
	x.sending.Lock()
	defer x.sending.Unlock()
	out := &x.outgoing
	out.Frame, out.Context, out.Response, out.Header, out.Modern = *x.frame, x.ctx, x, x.Header, x.modern
	out.Caller = x.session.caller
	var only [1][]byte
	frames := only[:0]
	for i := range x.messages {
		m := &x.messages[i]
		if m.flight != nil {
			out.HeaderParams, out.Traceparent, out.Rewritten = m.flight.HeaderParams(), m.flight.Traceparent(), m.flight.Applies()
		}
		frame, err := r.track(m)
		if err != nil {
			m.fail(err)
		} else if frame != nil {
			frames = append(frames, frame)
		}
	}
	if len(frames) == 0 {
		if !x.hasRequests() {
			x.Client.Close()
		}
		x.release()
		return
	}
	if x.frame.IsBatch() {
		out.Raw = x.frame.Rebatch(frames)
	} else if &frames[0][0] != &x.frame.Raw[0] {
		out.Frame = wire.Split(frames[0])
	}
	r.offerBacklog(x)
	r.conn.Send(out)
}

// ourExchange begins one that no client will hear of.
func (s *Session) ourExchange(m message) *Exchange {
	m.Frame = wire.Split(wire.OneLine(m.Raw)) // it may quote an HTTP client, and go down a pipe
	x := &Exchange{Client: nobody{}, Arrived: time.Now(), messages: []message{m}, modern: wire.RequestRevision(m.Frame).Modern()}
	s.begin(x, &x.messages[0].Frame)
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	x.outgoing.Revision = s.revision
	return x
}

type nobody struct{}

func (nobody) Deliver(Delivery) bool         { return false }
func (nobody) Status(*guard.Flight, int) int { return 0 }
func (nobody) Close()                        {}

// tell sends a message whose loss nobody can make good. s may be nil.
func (r *Relay) tell(s *Session, f wire.Frame, cancels *upstream.Message) {
	if s == nil {
		s = &Session{relay: r}
	}
	x := s.ourExchange(message{Frame: f})
	x.outgoing.Cancels = cancels
	x.send()
}

// reply is how a request of our own ended.
type reply struct {
	upstream.Incoming
	err error
}

// listTools asks the server for a page of its tools, unseen by the client.
func (s *Session) listTools(ctx context.Context, params []byte) ([]byte, error) {
	x := s.ourExchange(message{Frame: wire.Request(wire.ID("0"), wire.MethodList, params), reply: make(chan reply, 1)})
	m := &x.messages[0]
	defer context.AfterFunc(ctx, func() { s.relay.abandon(m, ctx.Err(), nil) })()
	x.send()
	got := <-m.reply
	s.rejection.Store(nil)
	// A server that fails only the list may yet run a call, and an HTTP client is to hear a rejection for itself.
	rejection, rejected := errors.AsType[*upstream.Rejection](got.err)
	switch {
	case rejected && rejection.Status == http.StatusInternalServerError,
		rejected && rejection.Status < http.StatusInternalServerError && s.relay.Client == nil && !rejection.EndsSession:
		return nil, fmt.Errorf("tools/list gave status %d and no JSON-RPC response", rejection.Status)
	case errors.Is(got.err, guard.ErrServerGone):
		return nil, errors.Join(got.err, guard.ErrUnreached) // whatever became of the list, no call has been sent
	case got.Error == nil:
		return got.Result, got.err
	case got.Status == http.StatusBadRequest && s.relay.Sharing != Private:
		s.rejection.Store(&got.Raw)
	}
	return nil, fmt.Errorf("tools/list gave the JSON-RPC error %d", got.ErrorCode())
}
