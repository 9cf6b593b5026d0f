package relay

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

func ours(status int, f wire.Frame) Delivery {
	return Delivery{Incoming: upstream.Incoming{Frame: f, Status: status}}
}

func answered(status int, a guard.Answer) Delivery {
	d := ours(status, a.Response)
	d.Notification = a.Notification
	return d
}

// receive takes what the server has sent in an exchange's response, or outside any.
func (r *Relay) receive(from *Exchange, in upstream.Incoming) {
	switch {
	case in.Handshake != nil:
		if s := r.owner.Load(); s != nil {
			s.server.Introduce(in.Handshake)
		}
	case in.Fault != nil:
		r.receiveUnreadable(from, in)
	case in.Raw == nil:
		r.pass(from, Delivery{Incoming: in})
	case !in.IsBatch():
		d, m := r.route(from, in, !in.Stream)
		r.pass(from, d)
		if m != nil {
			m.settle(from == m.exchange)
		}
	case from == nil && r.Client == nil:
		for _, part := range in.Messages() {
			r.receive(nil, upstream.Incoming{Frame: part})
		}
	default:
		r.receiveBatch(from, in)
	}
}

// receiveBatch passes a batch on whole, and then settles its requests.
func (r *Relay) receiveBatch(from *Exchange, in upstream.Incoming) {
	batch := in.Frame
	var kept [][]byte
	for _, in.Frame = range batch.Messages() {
		d, m := r.route(from, in, false)
		if m != nil {
			defer m.settle(from == m.exchange)
		}
		if d.Raw != nil {
			kept = append(kept, d.Raw)
		}
	}
	in.Frame = wire.Frame{}
	if len(kept) > 0 {
		in.Raw = batch.Rebatch(kept)
	}
	r.pass(from, Delivery{Incoming: in})
}

// route returns what goes on by the way that a message came, and the request to
// settle once it has. whole says that the message is all of a response.
func (r *Relay) route(from *Exchange, in upstream.Incoming, whole bool) (Delivery, *message) {
	d := Delivery{Incoming: in}
	if in.Method != "" && r.notice(from, in.Frame) {
		if r.Sharing != Multiplexed { // there it has yet to find its caller
			d.Frame = r.screen(from, in.Frame)
		}
		return d, nil
	}
	// A response whose request is not known is kept back: it could be a second
	// answer, which makes clients disconnect, or a result that has not been masked.
	d.Frame = wire.Frame{}
	if in.Method != "" || !in.ID.Valid() && !in.IsResponse() {
		return d, nil
	}
	m, after := r.claim(from, in.ID, whole)
	resumed := from != nil && from.outgoing.Listen
	switch {
	case after != nil:
		f := after(in.Frame)
		if resumed {
			d.Frame = f
		}
	case m == nil && r.Client != nil && !in.ID.Valid():
		d.Frame = in.Frame // an error about the client's input, as it would get directly
	case m == nil:
	case !in.IsResponse():
		m.fail(guard.ErrBadReply)
	case m.reply != nil:
		m.reply <- reply{Incoming: in}
		return d, m
	case from == m.exchange || r.Client != nil || resumed && (m.exchange.resumable.Load() || m.exchange.gone()):
		return m.finish(in), m
	default:
		m.answer(m.finish(upstream.Incoming{Frame: in.Frame}))
	}
	return d, nil
}

// notice learns from a request or notification of the server's, and reports whether the client gets it.
func (r *Relay) notice(from *Exchange, f wire.Frame) bool {
	switch f.Method {
	case wire.MethodProgress:
		key := progressKey(wire.Get(f.Params, "progressToken"))
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.past[key] == nil
	case wire.MethodListChanged:
		if s := r.owner.Load(); s != nil {
			s.server.ListChanged()
		}
	case wire.MethodElicit:
		if r.Sharing != Multiplexed {
			r.pauseClocks(from, f.ID)
		}
	case wire.MethodCancelled:
		r.restartClocks(wire.Get(f.Params, "requestId"))
	}
	return true
}

// finish ends a claimed request with the server's response, and returns what the client gets.
func (m *message) finish(in upstream.Incoming) Delivery {
	x, d := m.exchange, Delivery{Incoming: in}
	// An HTTP error with no id is how a client learns of the server's era, and stays as it is.
	if in.ID.Valid() || in.Status < http.StatusBadRequest || !x.isHTTP() {
		d.Frame = withID(d.Frame, m.ID)
	}
	d.Status = cmp.Or(in.Status, in.HTTPStatus(x.modern))
	if m.flight != nil {
		m.flight.Status = x.Client.Status(m.flight, d.Status)
		answer := m.flight.Reply(d.Frame)
		d.Frame, d.Notification = answer.Response, answer.Notification
		if answer.Task != "" {
			x.catchUp(answer.Task)
		}
		return d
	}
	switch {
	case m.Method == wire.MethodList:
		x.session.server.Observe(m.Params, d.Result, x.Arrived)
	case m.Method == wire.MethodListen && x.session.relay.Sharing == Multiplexed && subscriptionID(d.Result) != nil:
		d.Frame = d.With("result", wire.SetMeta(d.Result, wire.MetaSubscription, m.ID))
	}
	d.Frame = x.viewer().overhear(m.Method, m.keepPromise(d.Frame))
	return d
}

// answer settles a request with an answer that did not come in its own response.
func (m *message) answer(d Delivery) {
	x, r := m.exchange, m.exchange.session.relay
	r.mu.Lock()
	x.session.forget(m)
	r.mu.Unlock()
	if !x.Client.Deliver(d) && x.resumable.Load() && d.Raw != nil {
		r.owe(d)
	}
	m.settle(false)
}

// pass sends on what has come from the server by the same way, if there is one.
func (r *Relay) pass(from *Exchange, d Delivery) {
	delivered := true
	switch {
	case from != nil && from.Client != Client(nobody{}):
		d.Dedicated = true
		// A response with no frame left is an answer that was kept back, and says nothing.
		if d.Raw != nil || d.Stream || !from.hasRequests() {
			delivered = from.Client.Deliver(d) || from.resumable.Load()
		}
	case d.Raw == nil:
	case r.Client != nil:
		delivered = r.Client.Deliver(d)
	default:
		delivered = r.dispatch(d.Frame)
	}
	if !delivered {
		r.decline(d.Frame, "there is no client to ask")
	}
}

// decline answers a request of the server's that no client will, or it would wait for ever.
func (r *Relay) decline(f wire.Frame, reason string) {
	if f.IsRequest() && f.ID.Valid() {
		r.restartClocks(f.ID)
		r.tell(r.owner.Load(), wire.Error(f.ID, wire.CodeInternalError, reason), nil)
	}
}

// receiveUnreadable ends whatever waits on a frame that cannot be relayed.
func (r *Relay) receiveUnreadable(from *Exchange, in upstream.Incoming) {
	if in.Fault == guard.ErrTooLarge { //nolint:errorlint // it is never wrapped
		r.Log.Warn(fmt.Sprintf("the server sent a message larger than %d MiB, which was dropped", wire.MaxFrame>>20))
	}
	r.decline(in.Frame, "decklog could not relay the request")
	if in.Event != nil && in.Event.ID != nil {
		r.pass(from, Delivery{Incoming: upstream.Incoming{Status: in.Status, Stream: true, Event: in.Event}})
	}
	if !in.IsResponse() || !in.ID.Valid() {
		return
	}
	if m, _ := r.claim(from, in.ID, false); m != nil {
		m.fail(in.Fault)
	}
}
