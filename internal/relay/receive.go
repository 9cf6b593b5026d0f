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
	case in.Fault != nil:
		r.receiveUnreadable(from, in)
	case in.Raw == nil:
		r.pass(from, Delivery{Incoming: in})
	case !in.IsBatch():
		r.route(from, in, !in.Stream, func(d Delivery) { r.pass(from, d) })
	case from == nil && r.Client == nil:
		for _, part := range in.Messages() {
			r.receive(nil, upstream.Incoming{Frame: part})
		}
	default:
		r.receiveBatch(from, in, in.Messages(), nil)
	}
}

// receiveBatch passes a batch on whole. It recurses so that each of its requests is
// settled only once the client has the batch.
func (r *Relay) receiveBatch(from *Exchange, in upstream.Incoming, parts []wire.Frame, kept [][]byte) {
	if len(parts) == 0 {
		whole := in.Frame
		if in.Frame = (wire.Frame{}); len(kept) > 0 {
			in.Raw = whole.Rebatch(kept)
		}
		r.pass(from, Delivery{Incoming: in})
		return
	}
	part := in
	part.Frame = parts[0]
	r.route(from, part, false, func(d Delivery) {
		for _, raw := range [...][]byte{d.Notification, d.Raw} {
			if raw != nil {
				kept = append(kept, raw)
			}
		}
		r.receiveBatch(from, in, parts[1:], kept)
	})
}

// route calls pass once, with what goes on by the way that a message came. whole
// says that the message is all of a response.
func (r *Relay) route(from *Exchange, in upstream.Incoming, whole bool, pass func(Delivery)) {
	d := Delivery{Incoming: in}
	if in.Method != "" {
		if !r.notice(from, in.Frame) {
			d.Frame = wire.Frame{}
		}
		pass(d)
		return
	}
	// A response whose request is not known is kept back: it could be a second
	// answer, which makes clients disconnect, or a result that has not been masked.
	d.Frame = wire.Frame{}
	var m *message
	var after afterwards
	if in.ID.Valid() || in.IsResponse() {
		m, after = r.claim(from, in.ID, whole)
	}
	resumed := from != nil && from.outgoing.Listen
	switch {
	case after != nil:
		if f := after(in.Frame); resumed {
			d.Frame = f
		}
	case m == nil && r.Client != nil && !in.ID.Valid():
		d.Frame = in.Frame // an error about the client's input, as it would get directly
	case m == nil:
	case !in.IsResponse():
		m.fail(guard.ErrBadReply)
	case m.reply != nil:
		m.settle(func() { m.reply <- reply{Incoming: in} }, from == m.exchange)
	case from == m.exchange || r.Client != nil || resumed && (m.exchange.resumable.Load() || m.exchange.gone()):
		d = m.finish(in)
		m.settle(func() { pass(d) }, from == m.exchange)
		return
	default:
		m.answer(m.finish(upstream.Incoming{Frame: in.Frame}))
	}
	pass(d)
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
		return d
	}
	switch {
	case m.Method == wire.MethodList:
		x.session.server.Observe(m.Params, d.Result, x.Arrived)
	case m.Method == wire.MethodListen && x.session.relay.Sharing == Multiplexed && subscriptionID(d.Result) != nil:
		d.Frame = d.With("result", wire.SetMeta(d.Result, wire.MetaSubscription, m.ID))
	}
	d.Frame = x.session.overhear(m.Method, x.Profile, d.Frame)
	return d
}

// answer settles a request with an answer that did not come in its own response.
func (m *message) answer(d Delivery) {
	x := m.exchange
	m.settle(func() {
		if !x.Client.Deliver(d) && x.resumable.Load() && d.Raw != nil {
			x.session.relay.owe(d)
		}
	}, false)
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
