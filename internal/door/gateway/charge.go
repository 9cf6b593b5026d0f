package gateway

import (
	"context"
	"fmt"
	"net/http"

	"github.com/decklog/decklog/internal/console/httpserver"
	"github.com/decklog/decklog/internal/fair"
)

const maxRequests, fewRequests = 20_000, 64 // open streams count

// charges are what a request holds of the limits that callers share.
type charges struct {
	requests, descriptors, bodyBytes int64
}

// admit counts a request as open, or answers it.
func (q *request) admit() bool {
	if err := httpserver.Admit(q.w, q.r, q.caller.Share()); err != nil {
		q.refuse(http.StatusServiceUnavailable, nil, err.Error())
		return false
	}
	if q.r.Method == http.MethodDelete { // which is how a caller at its limit makes room
		return true
	}
	if err := q.gateway.requests.Take(q.caller.Share(), 1); err != nil {
		q.refuseBody(http.StatusServiceUnavailable, "too many requests are open: "+err.Error())
		return false
	}
	q.charged.requests = 1
	return true
}

// chargeDescriptor counts the connection to a remote server, or the file in which a
// shared process's answer may have to wait.
func (q *request) chargeDescriptor(inSession bool) error {
	s := q.server
	if q.r.Method == http.MethodDelete || s.remote == nil && (s.command == nil || inSession) {
		return nil
	}
	if err := q.gateway.Descriptors.Take(q.caller.Share(), 1); err != nil {
		return fmt.Errorf("too many connections are open: %w", err)
	}
	q.charged.descriptors = 1
	return nil
}

// discharge follows the handler. A call may outlive that, and keeps what it holds.
func (q *request) discharge() {
	if life := q.exchange.Life(); life != nil && life.Err() == nil {
		context.AfterFunc(life, q.discharge)
		return
	}
	g, caller := q.gateway, q.caller.Share()
	g.requests.Give(caller, q.charged.requests)
	g.Descriptors.Give(caller, q.charged.descriptors)
	g.bodies.Give(caller, q.charged.bodyBytes)
}

// holdStream counts the stream of a session at an HTTP+SSE server. Streams have a share
// apart from their caller's requests, which must still get through.
func (g *Gateway) holdStream(o owner) func() (release func(), err error) {
	return func() (func(), error) {
		holder := fair.Caller{Workspace: o.Workspace, ID: "streams of " + o.ID}
		return func() { g.Descriptors.Give(holder, 1) }, g.Descriptors.Take(holder, 1)
	}
}
