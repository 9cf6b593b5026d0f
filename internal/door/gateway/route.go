package gateway

import (
	"net/http"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// route hands deliver what the client gets for a server's message or batch,
// which may be nothing, and then settles the requests that it has answered.
func (x *exchange) route(f wire.Frame, status int, deliver func(guard.Answer)) {
	if !f.IsBatch() {
		answer, q := x.routeOne(f, status)
		if deliver(answer); q != nil {
			q.settle()
		}
		return
	}
	var answer guard.Answer
	var kept [][]byte
	for raw := range wire.Items(f.Raw) {
		a, q := x.routeOne(wire.Split(raw), status)
		if q != nil {
			defer q.settle()
		}
		if a.Response.Raw != nil {
			kept = append(kept, a.Response.Raw)
		}
	}
	if len(kept) > 0 {
		answer.Response.Raw = f.Rebatch(kept)
	}
	deliver(answer)
}

func (x *exchange) routeOne(f wire.Frame, status int) (guard.Answer, *request) {
	s := x.session
	switch {
	case f.Method == "":
		return x.routeResponse(f, status)
	case f.Method == wire.MethodProgress && s.muted(wire.Get(f.Params, "progressToken")):
		return guard.Answer{}, nil
	case f.Method == wire.MethodListChanged:
		s.server.ListChanged()
	}
	return guard.Answer{Response: f}, nil
}

// routeResponse passes no response whose request it does not know: that could
// be a second answer, or a result that has not been masked.
func (x *exchange) routeResponse(f wire.Frame, status int) (guard.Answer, *request) {
	if !f.IsResponse() {
		return guard.Answer{}, nil
	}
	resumed := x.r.Method == http.MethodGet
	q, after := x.session.claim(x.own(f.ID), f.ID, resumed || x.resumable.Load())
	switch {
	case q != nil:
		return q.finish(f, status), q
	case after != nil:
		if f = after(f); resumed {
			return guard.Answer{Response: f}, nil
		}
	}
	return guard.Answer{}, nil
}

// own returns the request of this exchange's that has an id. An error with no
// id is about the only one.
func (x *exchange) own(id wire.ID) *request {
	if len(x.requests) == 1 && (string(id) == string(x.requests[0].sentID) || !id.Valid()) {
		return x.requests[0]
	}
	var near *request
	for _, q := range x.requests {
		if q.sentID.Key() == id.Key() {
			return q
		}
		if near == nil && q.sentID.Near(id) {
			near = q
		}
	}
	return near
}
