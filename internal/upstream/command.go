package upstream

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream/process"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// probeWait is how long a process may be silent before it counts as legacy.
	probeWait = 10 * time.Second
	// misfitWait is how long a server that does not fit its callers is not asked again.
	misfitWait = 10 * time.Minute
)

var errSilent = &guard.Unreached{Reason: "it has not answered since it started"}

// Command is a stdio server whose processes start when they are first needed.
type Command struct {
	Stdio
	Argv    []string
	Environ func() []string // at each start, since a reload may name more variables as secrets

	sessions backoff
}

// Session returns a Conn with a process of its own.
func (c *Command) Session(to Receiver, throttle Throttle) Conn {
	return &commandConn{command: c, to: to, throttle: throttle, backoff: &c.sessions, id: rand.Text()}
}

// Shared returns a Conn for all callers of one era who have no session. Its
// process is started again if it ends. awaited tells who is waiting for its answers.
func (c *Command) Shared(to Receiver, modern bool, awaited func() []fair.Caller) Conn {
	conn := &commandConn{command: c, to: to, throttle: c.Throttle, backoff: new(backoff), probe: &noHandshake, awaited: awaited}
	if modern {
		conn.probe = &modernEra
	}
	return conn
}

// probe is a question that shows whether a process can serve callers who have no session.
type probe struct {
	request wire.Frame
	fits    func(answer wire.Frame) bool
	misfit  error
}

var (
	probeID = wire.Quote("decklog-probe")

	// A legacy server might run a modern call all the same, and answer in a form that clients reject.
	modernEra = probe{wire.Discover(probeID), wire.ShowsModern,
		errors.New("the server speaks only revisions that begin with initialize")}
	noHandshake = probe{wire.Request(probeID, wire.MethodList, []byte("{}")), func(answer wire.Frame) bool { return answer.Result != nil },
		errors.New("send initialize first, and then its " + wire.HeaderSession)}
)

type commandConn struct {
	command  *Command
	to       Receiver
	throttle Throttle
	backoff  *backoff
	id       string               // of a session
	probe    *probe               // of a shared process
	awaited  func() []fair.Caller // likewise
	stopping sync.WaitGroup

	mu          sync.Mutex // guards the rest
	pipe        *Pipe      // nil unless a process is running
	started     time.Time
	starter     fair.Caller
	called      bool        // it has been given a tools/call
	probing     *time.Timer // nil once it has answered the probe
	waiting     []*Message  // for that answer
	proven      bool        // a process has fitted
	misfitUntil time.Time
	closed      bool
}

func (c *commandConn) SessionID() string { return c.id }

func (c *commandConn) Send(m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.probe != nil && m.Listen:
		m.Response.End(errNoListening)
		return
	case time.Now().Before(c.misfitUntil):
		c.refuse(m, c.probe.misfit)
		return
	}
	if err := c.ready(m); err != nil {
		c.refuse(m, err)
		return
	}
	c.called = c.called || m.Method == wire.MethodCall
	switch {
	case c.probing == nil:
		c.forward(m)
	case !c.proven && time.Since(c.started) >= probeWait:
		c.refuse(m, errSilent)
	default:
		c.waiting = append(c.waiting, m)
	}
}

// The methods down to Receive need the lock.

// ready sees to it that there is a process for m. A caller who keeps ending a shared
// one sits out its pause even if another has started it again.
func (c *commandConn) ready(m *Message) error {
	switch {
	case c.pipe == nil && (c.closed || !m.IsRequest()):
		return guard.ErrUnreached
	case c.pipe != nil && (c.probe == nil || !m.IsRequest()):
		return nil
	}
	if err := c.backoff.check(m.Caller); err != nil || c.pipe != nil {
		return err
	}
	return c.start(m.Caller)
}

func (c *commandConn) start(starter fair.Caller) error {
	c.started, c.starter, c.called = time.Now(), starter, false
	server, err := process.Start(c.command.Argv, c.command.Environ(), c.command.Stderr)
	if err != nil {
		c.backoff.fail(c.started, starter)
		c.command.Log.Warn("the server could not be started", "error", redact.Text(err.Error()))
		return &guard.Unreached{Reason: "it could not be started"}
	}
	options := c.command.Stdio
	options.Throttle = c.throttle
	c.pipe = options.Connect(server, c)
	if c.probe != nil {
		c.pipe.input.Offer(c.probe.request.Raw)
		c.probing = time.AfterFunc(probeWait, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if !c.proven {
				c.flush(errSilent)
			}
		})
	}
	return nil
}

// suspects returns the callers who may have made the process end.
func (c *commandConn) suspects() []fair.Caller {
	if c.awaited != nil {
		if callers := c.awaited(); len(callers) > 0 {
			return callers
		}
	}
	return []fair.Caller{c.starter}
}

func (c *commandConn) forward(m *Message) {
	if c.probe == &modernEra && m.IsRequest() && wire.RequestRevision(m.Frame) == "" {
		badRequest(m, wire.CodeInvalidParams, "the request's _meta has no protocol version")
		return
	}
	c.pipe.Send(m)
}

// refuse ends a message that no process can take. Some legacy servers exit or say
// nothing when probed, and a 400 makes a client's own probe fall back to initialize.
func (c *commandConn) refuse(m *Message, cause error) {
	if c.probe != nil && (errors.Is(cause, c.probe.misfit) || m.Method == wire.MethodDiscover && !c.proven && !c.closed) {
		badRequest(m, wire.CodeInvalidRequest, cause.Error())
		return
	}
	m.Response.End(cause)
}

func badRequest(m *Message, code int, reason string) {
	if m.IsRequest() {
		m.Response.Receive(Incoming{Frame: wire.Error(m.ID, code, reason), Status: http.StatusBadRequest})
	}
	m.Response.End(nil)
}

// flush sends the messages that waited for the probe, or with a cause refuses them.
func (c *commandConn) flush(cause error) {
	for _, m := range c.waiting {
		switch {
		case cause != nil:
			c.refuse(m, cause)
		case m.Context.Err() != nil:
			m.Response.End(guard.ErrUnreached)
		default:
			c.forward(m)
		}
	}
	c.waiting = nil
}

func (c *commandConn) Receive(in Incoming) bool {
	if c.probe == nil || !in.IsResponse() || string(in.ID) != string(probeID) {
		return c.to.Receive(in)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.probing == nil {
		return false
	}
	c.probing.Stop()
	c.probing, c.proven = nil, c.probe.fits(in.Frame)
	if c.proven {
		c.flush(nil)
		return false
	}
	c.misfitUntil = time.Now().Add(misfitWait)
	c.flush(c.probe.misfit)
	c.pipe.stop()
	return false
}

func (c *commandConn) End(err error) {
	c.mu.Lock()
	pipe := c.pipe
	unasked := pipe.wanted.Err() == nil
	// A tool that ends its own session's process is no reason to delay the next session.
	if unasked && (c.probe != nil || !c.called) {
		c.backoff.fail(c.started, c.suspects()...)
	}
	if c.probing != nil {
		c.probing.Stop()
	}
	c.flush(&guard.Unreached{Reason: "its process has ended"})
	c.pipe, c.probing, c.closed = nil, nil, c.closed || c.probe == nil
	c.stopping.Go(func() {
		pipe.Close(context.Background())
		if unasked {
			c.command.Log.Warn("the server's process ended", "status", pipe.Status())
		}
	})
	c.mu.Unlock()
	if c.probe != nil {
		err = guard.ErrServerGone
	}
	c.to.End(err)
}

func (c *commandConn) Close(ctx context.Context) {
	c.mu.Lock()
	c.closed = true
	pipe := c.pipe
	c.mu.Unlock()
	if pipe != nil {
		pipe.Close(ctx)
	}
	c.stopping.Wait()
}
