package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// roundTrip posts a body, and relays the reply to its end. Its error is one of the guard's.
func (x *exchange) roundTrip(header http.Header, body []byte) error {
	resp, err := x.upstream.send(x.ctx, http.MethodPost, header, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.relay(resp)
}

func (x *exchange) relay(resp *http.Response) error {
	s := x.session
	if id := resp.Header.Get(wire.HeaderSession); id != "" && x.opening && resp.StatusCode == http.StatusOK {
		x.gateway.sessions.name(s, id)
	} else if id != s.id {
		delete(resp.Header, wire.HeaderSession) // it would lead the client nowhere
	}
	from := x.upstream.results.Meter(x.ctx, resp.Body, func() { resp.Body.Close() })
	defer from.Release()
	if isStream(resp) {
		return x.relayStream(resp.Header, from)
	}
	body, err := from.Whole(resp.ContentLength)
	if err != nil {
		return causeOf(err)
	}
	defer s.forgottenBy(resp)
	f, ok := wire.ParseServer(body)
	switch {
	case ok && resp.StatusCode != http.StatusAccepted && (f.IsBatch() || f.IsResponse() && len(x.requests) == 1):
		return x.relayJSON(f, resp)
	case len(x.requests) == 1 && x.requests[0].isCall():
		return x.relayFailure(x.requests[0], resp, body)
	case f.Result != nil || resp.StatusCode == http.StatusOK && len(x.requests) > 0:
		return guard.ErrBadReply // a client might make more of it than a profile allows
	default:
		x.reply.relay(resp, body)
	}
	return nil
}

func (x *exchange) relayJSON(f wire.Frame, resp *http.Response) (err error) {
	if !f.IsBatch() && x.own(f.ID) == nil {
		f = restore(f, x.requests[0].sentID) // whatever its id, the one reply answers the one request
	}
	x.route(f, x.reply.statusOr(resp.StatusCode), func(a guard.Answer) {
		if a.Response.Raw == nil {
			err = guard.ErrBadReply
		} else {
			x.reply.answer(resp.StatusCode, resp.Header, a)
		}
	})
	return err
}

// relayFailure ends a call whose reply is not a JSON-RPC response.
func (x *exchange) relayFailure(q *request, resp *http.Response, body []byte) error {
	switch status := resp.StatusCode; {
	case status >= http.StatusInternalServerError:
		return guard.ErrServerGone
	case status == http.StatusAccepted && x.session.id != "":
		x.resumable.Store(true) // the answer is to come on a GET stream
		x.reply.relay(resp, nil)
		return nil
	case status < http.StatusBadRequest:
		return guard.ErrBadReply
	}
	if q, _ = x.session.claim(q, nil, false); q == nil {
		return nil
	}
	defer q.settle()
	// Clients learn from a 4xx and its body that a session is over, or of the server's era.
	status := x.reply.statusOr(resp.StatusCode)
	if status != http.StatusOK {
		q.flight.ResultBytes = int64(len(body))
	}
	answer := q.finish(wire.Error(q.ID, wire.CodeInternalError, fmt.Sprintf("The server answered with HTTP status %d.", resp.StatusCode)), status)
	if x.reply.relay(resp, body); x.reply.statusOr(0) == http.StatusOK {
		x.reply.answer(http.StatusOK, nil, answer) // a held call's stream had begun
	}
	return nil
}

// relayStream sends each event on as it comes, byte for byte unless the guard edits it.
func (x *exchange) relayStream(header http.Header, from *bridge.Meter) error {
	x.reply.stream(header, nil)
	if x.r.Method == http.MethodGet && x.session.id != "" {
		x.session.listen(&x.reply)
	}
	for events := wire.NewEventReader(from); ; from.Release() {
		e, err := events.Next()
		if errors.Is(err, io.EOF) {
			return x.streamEnded()
		} else if err != nil {
			return causeOf(err)
		}
		if len(e.ID) > 0 && x.session.id != "" {
			x.resumable.Store(true)
		}
		x.relayEvent(e)
	}
}

// streamEnded reports a stream that has left its requests with no way to their answers.
func (x *exchange) streamEnded() error {
	if x.resumable.Load() || len(x.requests) == 0 || x.requests[0].Method == wire.MethodListen {
		return nil
	}
	return guard.ErrServerGone
}

func (x *exchange) relayEvent(e wire.Event) {
	if !e.IsMessage() {
		x.reply.stream(nil, e.Raw)
		return
	}
	f, ok := wire.ParseServer(e.Data)
	if e.Oversize || !ok {
		x.dropEvent(e, f)
		return
	}
	x.route(f, http.StatusOK, func(a guard.Answer) {
		out := e.Raw
		if !sameBytes(a.Response.Raw, f.Raw) {
			out = e.WithData(a.Response.Raw)
		}
		if a.Notification != nil {
			out = append(wire.AppendEvent(nil, a.Notification), out...)
		}
		x.reply.stream(nil, out)
	})
}

func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// dropEvent keeps back an event that cannot be relayed, and ends the request that it answers.
func (x *exchange) dropEvent(e wire.Event, f wire.Frame) {
	cause := guard.ErrBadReply
	if e.Oversize {
		cause = guard.ErrTooLarge
	}
	if e.ID != nil {
		x.reply.stream(nil, e.WithData(nil))
	}
	if !f.IsResponse() || !f.ID.Valid() {
		return
	}
	for _, q := range x.session.find(func(q *request) bool { return q == x.own(f.ID) || x.session.bySentID[f.ID.Key()] == q }) {
		if q.isCall() {
			q.abort(cause, false)
		} else {
			failure := wire.Error(f.ID, wire.CodeInternalError, "decklog: "+cause.Error())
			x.route(failure, http.StatusOK, func(a guard.Answer) { x.reply.answer(http.StatusOK, nil, a) })
		}
	}
}
