package gateway

import (
	"net/http"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

func (x *exchange) post() {
	g := x.gateway
	defer func() { g.bodyBytes.Add(-x.charged) }()
	body, ok := x.readBody()
	if !ok {
		return
	}
	release := g.Guard.Throttle(x.caller.Caller(), body)
	f, fault := wire.ParseClient(body)
	release()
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
		fault = x.checkMirror(f, nil)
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
