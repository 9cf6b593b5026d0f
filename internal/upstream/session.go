package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// maxNotices is how many messages that get no answer are posted at once. Past it Send waits.
	maxNotices = 4096
	// stepWait bounds each step of a handshake, and a server's taking of a notification.
	stepWait = 30 * time.Second
	// How long Close waits, first for notifications and then for the DELETE. Both
	// fit into the two seconds that clients wait before they kill us.
	closeWait = 800 * time.Millisecond
)

// RemoteOptions say whom a Conn to a Remote serves.
type RemoteOptions struct {
	// PassThrough says that the client speaks HTTP too. It then opens and resumes
	// streams itself, and is told of a 404, so that it can open a new session.
	PassThrough bool
	// Sessionless says that the Conn may serve many clients, so it keeps no cookies.
	Sessionless bool
	Throttle    Throttle
	// Hold, if set, is asked before a connection is opened that lasts as long as the session.
	Hold func() (release func(), err error)
	// Tokens, if set, signs the requests that the operator's headers give no Authorization.
	Tokens Tokens
	// Identity tells the server who is calling, over any header of the client's.
	Identity http.Header
}

// remoteConn posts each message by itself, inside the client's session.
type remoteConn struct {
	*Remote
	RemoteOptions
	to  Receiver
	jar http.CookieJar

	life    context.Context // of the server's own stream
	stop    context.CancelFunc
	streams sync.WaitGroup
	notices *semaphore.Weighted

	renewing *semaphore.Weighted       // held while a session is opened again
	tokens   atomic.Pointer[[2]string] // the last that was sent, and the one before, whose requests may be open
	awaiting atomic.Bool               // a sign-in
	// before is the token of a client that has been served as if nobody had signed in, and otherwise nil.
	before atomic.Pointer[string]

	mu      sync.Mutex // guards the rest, and the fields of sessions
	session *session
	firstID string        // the client knows the session by this, also after it was opened again
	step    chan struct{} // closed when the last step of the handshake is over

	initialize, setLevel []byte // the client's params

	subscriptions map[*Message]struct{} // a modern stdio client's
}

// session is one legacy session at the server. A stateless server gives it no id.
type session struct {
	id       string
	revision wire.Revision
	lost     bool
	events   *eventSource       // if the server speaks the older HTTP+SSE
	hangUp   context.CancelFunc // on the server's own stream, if that is open

	capabilities []byte // the server's
	anonymous    bool   // it was opened with no token
	denied       bool   // it was never opened, for want of a sign-in
	meta         []byte // set if it only stands for a session, at a modern server
}

// Dial returns a Conn. It finds out at each initialize which transport the server speaks.
func (r *Remote) Dial(to Receiver, o RemoteOptions) Conn {
	c := &remoteConn{Remote: r, RemoteOptions: o, to: to, session: new(session), renewing: semaphore.NewWeighted(1), notices: semaphore.NewWeighted(maxNotices)}
	c.tokens.Store(new([2]string))
	c.subscriptions = map[*Message]struct{}{}
	c.life, c.stop = context.WithCancel(context.Background())
	if !o.Sessionless {
		c.jar, _ = cookiejar.New(nil) // it never fails
	}
	return c
}

func (c *remoteConn) SessionID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.firstID
}

func (c *remoteConn) Send(m *Message) {
	if m.Cancels != nil {
		m.Cancels.cancelled.Store(true)
		if m.Cancels.Modern { // hanging up is what tells the server
			m.Response.End(nil)
			return
		}
	}
	if m.isNotice() {
		_ = c.notices.Acquire(context.Background(), 1) // only a context can fail it
	}
	m.writing.Add(1)
	before, step := c.enqueue(m)
	m.start(func() {
		if before != nil && !m.IsResponse() { // the handshake itself may wait for a response
			select {
			case <-before:
			case <-time.After(stepWait):
			case <-m.Context.Done():
			}
		}
		if m.Cancels != nil {
			m.Cancels.writing.Wait()
		}
		err := c.conclude(m, c.deliver(m))
		m.wrote()
		if step != nil {
			close(step)
		}
		if m.isNotice() {
			c.notices.Release(1)
		}
		m.Response.End(err)
	})
}

func (m *Message) wrote() {
	if !m.written.Swap(true) {
		m.writing.Done()
	}
}

func (m *Message) awaitsAnswer() bool { return m.IsRequest() || m.IsBatch() }

func (m *Message) isNotice() bool { return !m.Listen && !m.awaitsAnswer() }

// enqueue returns the step of the handshake that a message must wait for, since a
// stdio client may send on without waiting, and the step that it is itself, if any.
func (c *remoteConn) enqueue(m *Message) (before, step chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before = c.step
	if !c.PassThrough && (m.Method == wire.MethodInitialize || m.Method == wire.MethodInitialized) {
		step = make(chan struct{})
		c.step = step
	}
	return before, step
}

// deliver posts a message, and posts it once more if the server has forgotten the session.
func (c *remoteConn) deliver(m *Message) error {
	ctx := m.Context
	if m.isNotice() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stepWait)
		defer cancel()
	}
	if m.awaitsAnswer() && m.Method != wire.MethodInitialize {
		c.catchUp(ctx)
	}
	switch {
	case m.Method == wire.MethodInitialize && m.IsRequest() && !c.Sessionless && (!c.PassThrough || c.SessionID() == ""):
		return c.handshake(ctx, m, c.startOver(m))
	case m.Modern && m.Method == wire.MethodListen && !c.PassThrough:
		return c.subscribe(ctx, m)
	case m.Modern:
		return c.post(ctx, m, new(session))
	}
	// An answer, a notification or a place in a stream means nothing in another session.
	renews := m.awaitsAnswer() || m.Listen && m.Header.Get(wire.HeaderLastEvent) == ""
	for retried := false; ; retried = true {
		s, err := c.current(ctx, renews)
		if err != nil || m.cancelled.Load() {
			return unsent(err)
		}
		err = c.transmit(ctx, m, s)
		if !c.forgotten(ctx, m, s, err) {
			c.note(m, s, err)
			return err
		}
		if retried || !renews {
			return errSessionLost
		}
	}
}

// transmit sends a message by the session's transport.
func (c *remoteConn) transmit(ctx context.Context, m *Message, s *session) error {
	switch state := c.snapshot(s); {
	case state.events != nil:
		return state.events.post(ctx, m)
	case state.meta != nil:
		return c.postAsModern(ctx, m, state.meta)
	}
	return c.post(ctx, m, s)
}

// note follows up on a message that the server has taken.
func (c *remoteConn) note(m *Message, s *session, err error) {
	switch {
	case err != nil && !errors.Is(err, ErrAccepted):
	case m.Method == wire.MethodInitialized && c.snapshot(s).meta == nil:
		c.listen(s)
	case m.Method == wire.MethodSetLevel && wire.RequestedLevel(m.Frame) != 0:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.setLevel = m.Params
	}
}

// conclude takes an HTTP error whose body is JSON-RPC for the server's answer,
// and tells the operator how the server fares.
func (c *remoteConn) conclude(m *Message, err error) error {
	rejection, rejected := errors.AsType[*Rejection](err)
	if rejected && !rejection.EndsSession && m.awaitsAnswer() {
		in := c.frame(parse(rejection.Body, false))
		switch {
		case in.Fault == nil && (in.IsResponse() && !m.IsBatch() || in.IsBatch()):
			in.Status, in.Header = rejection.Status, rejection.Header
			m.Response.Receive(in)
			err = nil
		case in.Result != nil, in.Fault != nil && in.IsResponse() && in.ID.Valid():
			err = guard.ErrBadReply // a client might make more of it than a profile or masking allows
		}
	}
	clientsFault := rejected && c.PassThrough && rejection.Status < http.StatusInternalServerError
	if m.Context.Err() == nil && !m.cancelled.Load() && !m.Listen && !clientsFault && m.Method != wire.MethodDiscover { // a probe may well fail
		c.report(err)
	}
	c.awaitSignIn(m, err)
	return err
}

func (c *remoteConn) snapshot(s *session) session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *s
}

// update changes a session, and notes the first id that the client's session is given.
func (c *remoteConn) update(s *session, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.firstID == "" {
		c.firstID = s.id
	}
}

// Close lets the last notifications arrive, and ends the session at the server.
func (c *remoteConn) Close(context.Context) {
	patience, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if c.notices.Acquire(patience, maxNotices) == nil {
		c.notices.Release(maxNotices)
	}
	c.mu.Lock()
	c.stop()
	s := c.session
	c.mu.Unlock()
	c.streams.Wait()
	c.end(s)
}

// end frees what the server keeps for a session. If that fails, its own expiry does.
func (c *remoteConn) end(s *session) {
	state := c.snapshot(s)
	if state.hangUp != nil {
		state.hangUp()
	}
	if state.id == "" || state.lost || state.events != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if c.deletes.Acquire(ctx, 1) != nil {
		return
	}
	defer c.deletes.Release(1)
	response, err := c.do(ctx, request{method: http.MethodDelete, url: c.url, header: c.headerFor(new(Message), s)})
	if err == nil {
		response.Body.Close()
	}
}

// keepOpen runs a session's own stream until hangUp is called or the Conn closes.
func (c *remoteConn) keepOpen(s *session, hangUp context.CancelFunc, read func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.hangUp != nil || c.life.Err() != nil {
		hangUp()
		return
	}
	s.hangUp = hangUp
	c.streams.Go(read)
}
