package upstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const sessionProbeWait = 5 * time.Second

var (
	errSessionLost = &guard.Unreached{Reason: "it has forgotten the session"}
	errNotRenewed  = &guard.Unreached{Reason: "it would not open the session again as it was"}
)

// startOver makes way for a client's initialize. Until that succeeds the session
// counts as lost, so a server that was down at first is tried again.
func (c *remoteConn) startOver(initialize *Message) *session {
	c.mu.Lock()
	old, s := c.session, &session{lost: true}
	c.session, c.initialize, c.setLevel = s, initialize.Params, nil
	c.mu.Unlock()
	c.end(old)
	return s
}

// handshake sends an initialize, over the older transport if the server turns down the newer.
func (c *remoteConn) handshake(ctx context.Context, m *Message, s *session) error {
	watched := &Message{Frame: m.Frame, Header: m.Header, Modern: m.Modern, Response: watcher{m.Response, func(answer wire.Frame) {
		c.update(s, func() {
			s.revision, s.lost = wire.AgreedRevision(answer.Result), answer.Error != nil
			s.capabilities, s.anonymous = bytes.Clone(wire.Get(answer.Result, "capabilities")), c.lastToken() == ""
		})
	}}}
	err := c.post(ctx, watched, s)
	if mayBeOlder(err) {
		if older := c.openEventSource(ctx, watched, s); !errors.Is(older, errNoEndpoint) {
			return older
		}
	}
	return err
}

// watcher sees an answer before its receiver does.
type watcher struct {
	Receiver
	see func(answer wire.Frame)
}

func (w watcher) Receive(in Incoming) bool {
	if in.Fault == nil && in.IsResponse() {
		w.see(in.Frame)
	}
	return w.Receiver.Receive(in)
}

// forgotten reports whether an error means that the session must be opened again.
// Many servers say so with a 400. Another request tells that from a fault in this
// one, as it tells a lost session from a server that has no GET route.
func (c *remoteConn) forgotten(ctx context.Context, m *Message, s *session, err error) bool {
	rejection := unknownSession(err)
	if rejection == nil {
		return false
	}
	state, notFound := c.snapshot(s), rejection.Status == http.StatusNotFound
	if state.id == "" || (!notFound || m.Listen) && unknownSession(c.probe(ctx, s)) == nil {
		return false
	}
	c.update(s, func() { s.lost = true })
	rejection.EndsSession = notFound && c.PassThrough && state.events == nil
	return !rejection.EndsSession
}

// unknownSession returns an error that may mean just that, or nil.
func unknownSession(err error) *Rejection {
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok || rejection.Status != http.StatusBadRequest && rejection.Status != http.StatusNotFound || wire.Split(rejection.Body).ErrorCode() == wire.CodeNoMethod {
		return nil
	}
	return rejection
}

// probe asks for the tools, since not every server knows ping.
func (c *remoteConn) probe(ctx context.Context, s *session) error {
	ctx, cancel := context.WithTimeout(ctx, sessionProbeWait)
	defer cancel()
	m, _ := c.own(wire.MethodList, []byte("{}"))
	return c.transmit(ctx, m, s)
}

// current returns the session, and with renew first opens a lost one again.
// Requests that find it lost together share one new session.
func (c *remoteConn) current(ctx context.Context, renew bool) (*session, error) {
	c.mu.Lock()
	s, lost := c.session, c.session.lost
	c.mu.Unlock()
	if !lost || !renew {
		return s, nil
	}
	if err := c.renewing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.renewing.Release(1)
	if s, _ = c.current(ctx, false); !c.snapshot(s).lost {
		return s, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepWait)
	defer cancel()
	renewed, err := c.renew(ctx, s)
	if err != nil && !errors.Is(err, guard.ErrUnreached) && ctx.Err() == nil {
		// What lost the session may have closed a connection that still looked idle.
		return c.renew(ctx, s)
	}
	return renewed, err
}

// renew repeats the client's handshake, unseen by the client.
func (c *remoteConn) renew(ctx context.Context, old *session) (*session, error) {
	c.end(old)
	if c.snapshot(old).events != nil {
		c.to.End(errBroken) // its stream would have brought the answers
	}
	c.mu.Lock()
	initialize, setLevel, revision, denied := c.initialize, c.setLevel, old.revision, old.denied
	c.mu.Unlock()
	s := &session{lost: true}
	m, answer := c.own(wire.MethodInitialize, initialize)
	err := c.handshake(ctx, m, s)
	if state := c.snapshot(s); err == nil && (state.lost || revision != "" && state.revision != revision) {
		err = errNotRenewed
	}
	if _, rejected := errors.AsType[*Rejection](err); denied && (rejected || errors.Is(err, errNotRenewed)) {
		if modern := c.translated(ctx, initialize); modern != nil {
			return modern, nil
		}
	}
	if err == nil {
		err = c.transmit(ctx, &Message{Frame: wire.Notification(wire.MethodInitialized, []byte("{}")), Response: &ownResponse{to: c.to}}, s)
	}
	if err != nil && !errors.Is(err, ErrAccepted) {
		c.end(s)
		return nil, err
	}
	if setLevel != nil {
		m, _ := c.own(wire.MethodSetLevel, setLevel)
		_ = c.transmit(ctx, m, s) // calls matter more than logs
	}
	c.to.Receive(Incoming{Handshake: answer.Result})
	c.update(s, func() { c.session = s })
	c.log.Info("the server had no session for this client, so a new one was opened")
	c.listen(s)
	if string(wire.Get(answer.Result, "capabilities", "tools", "listChanged")) == "true" {
		c.to.Receive(Incoming{Frame: wire.Notification(wire.MethodListChanged, []byte("{}"))}) // the server may be a new version
	}
	return s, nil
}

// unsent is the error of a request that waited for a handshake which failed.
func unsent(err error) error {
	if errors.Is(err, ErrSignIn) {
		return err
	}
	if unreached, ok := errors.AsType[*guard.Unreached](err); ok {
		return unreached
	}
	return errNotRenewed
}

// own returns a request that is not the client's, and where its answer will be.
func (c *remoteConn) own(method string, params []byte) (*Message, *wire.Frame) {
	response := &ownResponse{to: c.to}
	return &Message{Frame: wire.Request(wire.Quote("decklog-"+rand.Text()), method, params), Response: response}, &response.answer
}

// ownResponse keeps the answer, and passes on whatever else the server says meanwhile.
type ownResponse struct {
	to     Receiver
	answer wire.Frame
}

func (o *ownResponse) Receive(in Incoming) bool {
	if in.IsResponse() {
		o.answer = in.Frame
	} else if in.Method != "" {
		o.to.Receive(Incoming{Frame: in.Frame, Fault: in.Fault})
	}
	return o.answer.Raw != nil
}

func (*ownResponse) End(error) {}
