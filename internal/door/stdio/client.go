package stdio

import (
	"context"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

func (r *relay) readClient() {
	defer close(r.clientDone)
	for lines := wire.NewLineReader(r.In); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		r.intake.Lock()
		if !r.closed {
			r.fromClient(line.ParseClient())
		}
		r.intake.Unlock()
	}
}

// fromClient takes in one frame. It never waits for the server or the store:
// the next frame may be the cancellation or the response that they are waiting for.
func (r *relay) fromClient(f wire.Frame, fault *wire.Fault) {
	switch {
	case f.IsBatch():
		r.takeBatch(f, fault)
	case f.Method == wire.MethodCall:
		r.takeCall(f, fault)
	case fault != nil:
		r.toClient.Send(r.refuseFrame(f, fault))
	case f.IsResponse():
		r.toServer.Offer(f.Raw)
	case f.IsRequest():
		if m := newMessage(f); r.accept(m) {
			r.enqueue(m)
		}
	case f.Method == wire.MethodCancelled && r.takeCancellation(f):
	default:
		r.enqueue(&message{Frame: f})
	}
}

func newMessage(f wire.Frame) *message {
	m := &message{Frame: f, arrived: time.Now()}
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	return m
}

func newCall(f wire.Frame, fault *wire.Fault) *message {
	m, call := newMessage(f), wire.ParseToolCall(f, fault)
	m.call = &call
	return m
}

// accept opens a request that is not a call, or answers it with the reason why not.
func (r *relay) accept(m *message) bool {
	err := r.requests.accept(m)
	if err != nil {
		r.toClient.Send(wire.Error(m.ID, wire.CodeInvalidRequest, "decklog refused the request: "+err.Error()).Raw)
	}
	return err == nil
}

// takeCall queues a call, a malformed one too, since each gets a row.
func (r *relay) takeCall(f wire.Frame, fault *wire.Fault) {
	m := newCall(f, fault)
	if f.ID.Valid() {
		switch err := r.requests.accept(m); {
		case errors.Is(err, errNoRoom):
			r.answer(m, r.Guard.TurnAway(r.describe(m), err.Error()))
			return
		case err != nil:
			m.call.Fault = &wire.Fault{Code: wire.CodeInvalidRequest, Reason: err.Error()}
		}
	}
	if m.key == "" {
		m.ctx = r.requests.accepting
	}
	r.enqueue(m)
}

// refuseFrame returns the error for a frame that is not passed on.
func (r *relay) refuseFrame(f wire.Frame, fault *wire.Fault) []byte {
	refusal := wire.Refusal(f.ID, fault).Raw
	if f.Method != "" || !f.IsResponse() {
		return refusal
	}
	// The id is one of the server's, which must not be left waiting.
	if f.ID.Valid() {
		r.toServer.Offer(refusal)
	}
	return wire.Set(refusal, "id", []byte("null"))
}

// takeBatch passes a batch on whole, or refuses every request in it.
func (r *relay) takeBatch(f wire.Frame, fault *wire.Fault) {
	if fault != nil {
		r.toClient.Send(r.refuseBatch(f, fault))
		return
	}
	batch := &message{Frame: f}
	for _, part := range f.Messages() {
		m := &message{Frame: part}
		if part.IsRequest() {
			if m = newMessage(part); !r.accept(m) {
				continue
			}
		} else if part.Method == wire.MethodCancelled && r.takeCancellation(part) {
			continue
		}
		batch.parts = append(batch.parts, m)
	}
	r.enqueue(batch)
}

func (r *relay) refuseBatch(f wire.Frame, fault *wire.Fault) []byte {
	var refusals [][]byte
	for _, part := range f.Messages() {
		if part.Method == wire.MethodCall {
			m := newCall(part, fault)
			m.cancel(guard.ErrServerGone) // so that it does not wait for a tool list
			answer, _ := r.Guard.Admit(m.ctx, r.describe(m)).Refused()
			refusals = append(refusals, answer.Response.Raw)
		} else if part.IsRequest() {
			refusals = append(refusals, r.refuseFrame(part, fault))
		}
	}
	if len(refusals) == 0 {
		return r.refuseFrame(f, fault)
	}
	return wire.Batch(refusals)
}

// takeCancellation ends a request that the client no longer wants, and reports
// whether it knew the request. One that has not reached the server never will.
func (r *relay) takeCancellation(f wire.Frame) bool {
	id := wire.ID(wire.Get(f.Params, "requestId"))
	m := r.requests.cancel(id)
	if m == nil {
		return false
	}
	if r.requests.abandon(m, func() {}) {
		if m.sentID.Key() != id.Key() {
			f = f.With("params", wire.Set(f.Params, "requestId", m.sentID))
		}
		r.toServer.Offer(f.Raw)
		r.fail(m, context.Canceled)
	}
	return true
}
