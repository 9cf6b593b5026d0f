package relay

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// Exchange is one frame of a client's, and all that comes of it. A door fills in
// the exported fields, and gives it to Session.Open or Session.Listen.
type Exchange struct {
	Client  Client
	Arrived time.Time
	Caller  guard.Caller
	Profile config.Profile

	// These are for a client that speaks HTTP.
	Header     http.Header
	Connection context.Context                                  // ends when the client goes
	Check      func(wire.Frame, []wire.HeaderParam) *wire.Fault // compares the header with a modern call

	// Waiting is called when Run is about to wait for the guard, and Ordered, if
	// set, before the frame goes to the server.
	Waiting func(guard.Wait)
	Ordered func()

	session  *Session
	frame    *wire.Frame
	messages []message // the frame, or those in a batch
	modern   bool
	// ctx is the life of a call's admission, and then of the server's response.
	ctx     context.Context
	hangUp  context.CancelCauseFunc
	unwatch func() bool // stops the watch on Connection

	sending  sync.Mutex // held while it goes to the Conn, so that no cancellation gets ahead
	outgoing upstream.Message

	held      atomic.Bool // it waits for a person
	resumable atomic.Bool // the client has an event id from which to resume the response

	// The relay's lock guards these.
	unanswered int
	running    bool // the server's response has not ended, or is yet to be asked for
	linger     *time.Timer
}

// message is one JSON-RPC message of an exchange.
type message struct {
	wire.Frame
	exchange *Exchange
	call     *wire.ToolCall // nil for what need not pass the guard
	flight   *guard.Flight
	reply    chan reply // for a request of our own

	// The relay's lock guards these.
	owed      bool                    // a request, until it has had its answer
	key       string                  // of the client's id, if the request is open in its session
	cause     error                   // why it must not be sent
	interrupt context.CancelCauseFunc // ends the admission of a call in a batch
	sentID    wire.ID                 // the id that the server knows it by; nil until it is sent
	sentKey   string
	serial    int
	after     afterwards        // set once it has ended
	questions map[string]func() // the server's open elicitations, and what restarts the clock after each
}

// Life ends when the relay holds nothing more of the exchange.
func (x *Exchange) Life() context.Context { return x.ctx }

func (x *Exchange) isHTTP() bool { return x.Header != nil }

// gone reports whether an HTTP client has closed its connection.
func (x *Exchange) gone() bool { return x.Connection != nil && x.Connection.Err() != nil }

// begin makes an exchange the relay's, until it has been released and all its requests settled.
func (s *Session) begin(x *Exchange, f *wire.Frame) {
	r := s.relay
	x.session, x.frame, x.running = s, f, true
	x.ctx, x.hangUp = context.WithCancelCause(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range x.messages {
		m := &x.messages[i]
		m.exchange = x
		m.owed = m.IsRequest() || m.call != nil
		if m.owed {
			x.unanswered++
		}
	}
	r.exchanges[x] = struct{}{}
	if x.Client != Client(nobody{}) {
		r.latest = x.viewer()
	}
	if x.isHTTP() {
		version := wire.Revision(x.Header.Get(wire.HeaderVersion))
		x.modern = x.modern || version.Modern()
		if r.Sharing != Private && !x.modern {
			s.revision = version // outside a session it stands in for the handshake
		}
	}
	if r.life.Err() != nil {
		x.hangUp(guard.ErrServerGone)
	}
	if x.modern || !f.IsCall() {
		x.watch()
	}
}

// watch has leave called when an HTTP client goes, if that can matter.
func (x *Exchange) watch() {
	if x.Connection != nil && x.unwatch == nil {
		x.unwatch = context.AfterFunc(x.Connection, x.leave)
	}
}

// settle follows a request's one answer. heard says that it came in the exchange's
// own response, which then ends by itself.
func (m *message) settle(heard bool) {
	x, r := m.exchange, m.exchange.session.relay
	if m.Method == wire.MethodInitialize {
		x.session.agree(nil) // calls behind it need wait no longer
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	x.unanswered--
	if x.unanswered > 0 {
		return
	}
	x.Client.Close()
	switch {
	case !x.running:
		r.drop(x)
	case heard || m.sentID == nil:
	case m.after == nil: // the server has answered by another way, and will soon end this one
		x.linger = time.AfterFunc(time.Second, func() { x.hangUp(nil) })
	case m.lingers() && r.life.Err() == nil:
		x.linger = time.AfterFunc(lateWait, func() { x.hangUp(nil) })
	default:
		x.hangUp(nil) // which is also how a modern server is told
	}
}

// lingers reports whether the server's response is worth reading after we have answered in its place.
func (m *message) lingers() bool { return m.flight != nil && m.flight.Audited() && !m.exchange.modern }

// release follows the end of the server's response, or the decision to ask for none.
func (x *Exchange) release() {
	r := x.session.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	x.running = false
	if x.unanswered == 0 {
		r.drop(x)
	}
}

// drop needs the lock.
func (r *Relay) drop(x *Exchange) {
	x.hangUp(nil)
	if x.linger != nil {
		x.linger.Stop()
	}
	if x.unwatch != nil {
		x.unwatch()
	}
	delete(r.exchanges, x)
	if len(r.exchanges) == 0 {
		r.idle.Broadcast()
	}
}

// Receive takes a part of the server's response.
func (x *Exchange) Receive(in upstream.Incoming) bool {
	r := x.session.relay
	if in.Event != nil && len(in.Event.ID) > 0 && r.Sharing == Private && x.isHTTP() {
		x.resumable.Store(true)
	}
	r.receive(x, in)
	if x.outgoing.Listen {
		if in.Stream && in.Event == nil {
			r.addListener(x)
		}
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return x.unanswered == 0 && (in.IsResponse() || in.IsBatch())
}

// End follows the server's response.
func (x *Exchange) End(err error) {
	r := x.session.relay
	defer x.release()
	if errors.Is(err, upstream.ErrAccepted) {
		x.accepted()
		return
	}
	if rejection, ok := errors.AsType[*upstream.Rejection](err); ok && rejection.EndsSession {
		r.end()
		defer connReceiver{r}.End(upstream.ErrEnded)
	}
	cause := context.Cause(x.ctx)
	switch {
	case x.outgoing.Listen:
		x.endListening(err)
	case errors.Is(err, upstream.ErrSuspended), errors.Is(cause, errResumed):
		x.suspend()
	case x.hasRequests():
		if err == nil {
			err = guard.ErrBadReply // unless it has answered
		}
		for i := range x.messages {
			r.abandon(&x.messages[i], err, nil)
		}
	default:
		x.report(err)
	}
}

func (x *Exchange) accepted() {
	switch {
	case x.outgoing.Listen:
		x.session.relay.closeListeners() // their clients may be gone without our knowing
		x.Receive(upstream.Incoming{Status: http.StatusOK, Stream: true})
	case !x.hasRequests():
		x.Client.Close()
	}
}

func (x *Exchange) hasRequests() bool {
	for i := range x.messages {
		if x.messages[i].IsRequest() {
			return true
		}
	}
	return false
}

// report ends an exchange that holds no request. Only HTTP can tell a client that it failed.
func (x *Exchange) report(err error) {
	if err != nil && x.isHTTP() && x.ctx.Err() == nil {
		x.Client.Deliver(x.failure(nil, err))
	}
	x.Client.Close()
}
