// Package upstream reaches MCP servers. Each way to reach one is a Conn, which
// carries messages and keeps no table of requests: that is the relay's.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// Conn is a connection to a server; in the legacy era, one session.
type Conn interface {
	// Send does not wait for the server. It calls m.Response.End exactly once,
	// perhaps before it returns.
	Send(m *Message)
	// SessionID names the session that an initialize has opened, if it has opened one.
	SessionID() string
	// Close ends the session or the process, sooner once ctx has ended.
	Close(ctx context.Context)
}

// Dial opens a Conn. What the server sends outside any response goes to the
// Receiver, whose End says that no request that it has accepted will be answered.
type Dial func(Receiver) Conn

// Receiver takes what a server sends. Its methods may block the Conn's reading.
type Receiver interface {
	// Receive reports whether the response has now brought all that is awaited of it.
	Receive(Incoming) (done bool)
	// End gives nil, an error of this package's or one of the guard's. Only one
	// that wraps guard.ErrUnreached promises that the message did not arrive.
	End(error)
}

// Message is a frame on its way to a server.
type Message struct {
	wire.Frame
	Listen   bool            // there is no frame: the client asks for the server's own stream
	Context  context.Context // ending it hangs up on the response
	Response Receiver        // gets the response, where the transport gives each message one
	Cancels  *Message        // the request that this notification cancels
	Caller   fair.Caller
	// Go, if set, runs the work for a response in place of a new goroutine.
	Go func(work func())

	Modern       bool
	Revision     wire.Revision      // of a legacy client, as far as the relay knows
	Header       http.Header        // the client's, if it speaks HTTP
	Rewritten    bool               // that header does not repeat this body
	HeaderParams []wire.HeaderParam // of the tool that is called
	Traceparent  string

	// These keep a cancellation behind its request, where each has its own connection.
	writing   sync.WaitGroup
	written   atomic.Bool
	cancelled atomic.Bool
	hangUp    context.CancelFunc // of a legacy request that went as a modern one; set before it is written
}

func (m *Message) start(work func()) {
	if m.Go != nil {
		m.Go(work)
	} else {
		go work()
	}
}

// Incoming is one thing that a server has sent. With no frame it is the start of
// a response, or an SSE event that is not a message.
type Incoming struct {
	wire.Frame
	Fault error // why the frame cannot be relayed; Frame is what could be made out

	Status int         // of the HTTP response, if it came in one
	Header http.Header // likewise
	Stream bool        // that response is SSE
	Event  *wire.Event // as it was sent

	// Handshake is the result of one that the Conn made by itself. Nothing else is set with it.
	Handshake []byte
}

// How a response ends when its answers may yet come.
var (
	// ErrAccepted says that they come among the server's other messages.
	ErrAccepted = errors.New("the server has accepted the message")
	// ErrSuspended says that the client must resume the stream to get them.
	ErrSuspended = errors.New("the stream can be resumed")
)

// ErrEnded says that a Conn is of no more use.
var ErrEnded = fmt.Errorf("%w: the session has ended", guard.ErrServerGone)

// Rejection is an HTTP error, which an HTTP client gets as it came: from those
// it learns of the server's era, or that its session is over.
type Rejection struct {
	Status      int
	Header      http.Header
	Body        []byte
	EndsSession bool
	cause       error // one of the guard's
}

func (r *Rejection) Error() string { return r.cause.Error() }
func (r *Rejection) Unwrap() error { return r.cause }

// errNoListening answers a GET where there is no session.
var errNoListening = &Rejection{Status: http.StatusMethodNotAllowed, Header: http.Header{"Allow": {http.MethodPost}}, cause: guard.ErrUnreached}

// parse reads a server's frame. An oversize one is only an outline.
func parse(data []byte, oversize bool) Incoming {
	f, ok := wire.ParseServer(data)
	switch {
	case oversize:
		return Incoming{Frame: f, Fault: guard.ErrTooLarge}
	case !ok:
		return Incoming{Frame: f, Fault: guard.ErrBadReply}
	}
	return Incoming{Frame: f}
}
