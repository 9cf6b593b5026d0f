package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wait"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxResumes = 5 // tries in a row that bring nothing
	// drainWait is how long a stream has to end after its last answer. Cutting it
	// sooner would cost the connection.
	drainWait = time.Second
	// A server takes a moment to notice that a stream which is to be resumed has closed.
	conflictTries, conflictPause = 20, 50 * time.Millisecond
)

// Header values are shared, and so never changed.
var (
	jsonType   = []string{wire.TypeJSON}
	eventsType = []string{wire.TypeEvents}
	bothTypes  = []string{wire.TypeJSON + ", " + wire.TypeEvents}
	userAgent  = []string{"decklog"}
)

var (
	errStreamOver = fmt.Errorf("%w: the stream ended before the answer", guard.ErrServerGone)
	errNoStream   = fmt.Errorf("%w: it will not open a stream", guard.ErrServerGone)
)

// headerFor passes on of a client's header only what MCP and tracing give a
// meaning to, so that no credential or cookie of the caller's goes along.
func (c *remoteConn) headerFor(m *Message, s *session) http.Header {
	state, h := c.snapshot(s), make(http.Header, 8)
	for name, values := range m.Header {
		switch name {
		case "Accept", "User-Agent", "Traceparent", "Tracestate", "X-Request-Id", "X-Trace-Id", wire.HeaderVersion:
			h[name] = values
		case wire.HeaderSession:
		case wire.HeaderLastEvent:
			if state.id != "" {
				h[name] = values[:1]
			}
		default:
			// On a legacy request nothing has checked these against the body.
			if m.Modern && !m.Rewritten && strings.HasPrefix(name, "Mcp-") {
				h[name] = values
			}
		}
	}
	h = c.newHeader(h)
	if m.Header == nil {
		h["Accept"] = bothTypes
		if revision := cmp.Or(state.revision, m.Revision); revision != "" && m.Method != wire.MethodInitialize {
			h.Set(wire.HeaderVersion, string(revision))
		}
	}
	if m.Header == nil || m.Rewritten {
		wire.Mirror(h, m.Frame, m.HeaderParams)
	}
	if m.Raw != nil {
		h["Content-Type"] = jsonType
	}
	if m.Traceparent != "" {
		h.Set("Traceparent", m.Traceparent)
	}
	if state.id != "" && state.events == nil {
		h[wire.HeaderSession] = []string{state.id}
	}
	return h
}

// post makes one Streamable HTTP request, and hands over its response to the end.
func (c *remoteConn) post(ctx context.Context, m *Message, s *session) error {
	response, err := c.open(ctx, m, s)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	head := Incoming{Status: response.StatusCode, Header: response.Header, Stream: isEvents(response)}
	if m.Method == wire.MethodInitialize && !c.Sessionless {
		c.update(s, func() { s.id = cmp.Or(s.id, response.Header.Get(wire.HeaderSession)) })
	}
	if head.Stream && (m.Listen || m.awaitsAnswer()) {
		m.Response.Receive(head)
		return c.follow(ctx, m, s, response)
	}
	if !m.awaitsAnswer() {
		m.Response.Receive(Incoming{Status: head.Status, Header: head.Header})
		return nil
	}
	source := c.throttled(ctx, response)
	defer source.delivered()
	body, err := source.readAll(response.ContentLength)
	switch {
	case errors.Is(err, guard.ErrTooLarge):
		return err
	case err != nil:
		return errBroken
	case head.Status == http.StatusAccepted && c.PassThrough && c.snapshot(s).id != "":
		return ErrSuspended // the answer is to come on the GET stream
	}
	if in := c.frame(parse(body, false)); in.Fault == nil && head.Status != http.StatusAccepted {
		head.Frame = in.Frame
		m.Response.Receive(head)
	}
	return nil
}

func (c *remoteConn) open(ctx context.Context, m *Message, s *session) (*http.Response, error) {
	for try := 1; ; try++ {
		q := request{method: http.MethodPost, url: c.url, header: c.headerFor(m, s), body: m.Raw, cancelled: &m.cancelled}
		if m.Listen {
			q.method = http.MethodGet
		} else if m.Context != nil {
			q.wrote = func(httptrace.WroteRequestInfo) { m.wrote() }
		}
		resumes := m.Listen && q.header[wire.HeaderLastEvent] != nil
		response, err := c.do(ctx, q)
		if !resumes || statusOf(err) != http.StatusConflict || try == conflictTries {
			return response, err
		}
		time.Sleep(conflictPause)
	}
}

func isEvents(response *http.Response) bool {
	t := response.Header.Get("Content-Type")
	return response.StatusCode == http.StatusOK && strings.EqualFold(t[:min(len(t), len(wire.TypeEvents))], wire.TypeEvents)
}

func (c *remoteConn) throttled(ctx context.Context, response *http.Response) *throttled {
	return &throttled{source: response.Body, ctx: ctx, throttle: c.Throttle}
}

// frame makes a message fit for the client: with no token of ours, and on stdio as one line.
func (c *remoteConn) frame(in Incoming) Incoming {
	in.Frame = c.withoutTokens(in.Frame)
	if c.PassThrough {
		return in
	}
	if line := wire.OneLine(in.Raw); len(line) != len(in.Raw) {
		in.Frame = wire.Split(line)
	}
	return in
}

// follow reads a response's stream, and has it resumed where the legacy era allows.
func (c *remoteConn) follow(ctx context.Context, m *Message, s *session, response *http.Response) error {
	var at cursor
	err := c.readEvents(ctx, response, m.Response, &at)
	switch {
	case err == nil || m.Listen:
		return nil
	case m.Modern || at.lastID == "" || ctx.Err() != nil:
		return err
	case c.PassThrough:
		// A client would try to resume the stream of a server that has died until the call timed out.
		if c.snapshot(s).id != "" && (errors.Is(err, errStreamOver) || c.probe(ctx, s) == nil) {
			return ErrSuspended
		}
		return err
	}
	for at.vain < maxResumes && mayRecover(err) && at.pause(ctx) {
		err = c.get(ctx, s, m.Response, &at)
	}
	if err != nil {
		return errBroken // whatever a resumption met, the request was sent and must not be repeated
	}
	return nil
}

// listen keeps the session's GET stream open for a stdio client, if the server has one.
func (c *remoteConn) listen(s *session) {
	if c.PassThrough {
		return
	}
	ctx, hangUp := context.WithCancel(c.life)
	c.keepOpen(s, hangUp, func() {
		var at cursor
		for mayRecover(c.get(ctx, s, c.to, &at)) && at.pause(ctx) {
		}
	})
}

// cursor is a place in an SSE stream, which may span many connections.
type cursor struct {
	lastID string
	retry  time.Duration // as the server asks
	vain   int           // connections since the last event
}

// pause waits before the next connection, and reports whether it is still wanted.
func (at *cursor) pause(ctx context.Context) bool {
	least := max(at.retry, firstPause)
	at.vain++
	return wait.For(ctx, max(least, min(least<<min(at.vain-1, 8), longestPause)))
}

func mayRecover(err error) bool { return err != nil && !errors.Is(err, errNoStream) }

// get reads one connection of a stream.
func (c *remoteConn) get(ctx context.Context, s *session, to Receiver, at *cursor) error {
	header := c.headerFor(new(Message), s)
	header["Accept"] = eventsType
	if at.lastID != "" {
		header.Set(wire.HeaderLastEvent, at.lastID)
	}
	response, err := c.do(ctx, request{method: http.MethodGet, url: c.url, header: header})
	if denial, ok := errors.AsType[*Denial](err); ok && denial.OAuth && denial.Token == "" {
		return err // a person may yet sign in
	}
	if status := statusOf(err); status/100 == 3 || status/100 == 4 && status != http.StatusConflict && status != http.StatusTooManyRequests {
		return errNoStream
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if !isEvents(response) {
		return errNoStream
	}
	opened := time.Now()
	err = c.readEvents(ctx, response, to, at)
	if time.Since(opened) > steadyAfter {
		at.vain = 0
	}
	return err
}

// readEvents hands over a connection's events. It returns nil if they were all that was awaited.
func (c *remoteConn) readEvents(ctx context.Context, response *http.Response, to Receiver, at *cursor) error {
	source := c.throttled(ctx, response)
	defer source.delivered()
	for events := wire.NewEventReader(source); ; source.delivered() {
		e, err := events.Next()
		if errors.Is(err, io.EOF) {
			return errStreamOver
		} else if err != nil {
			return errBroken
		}
		if e.ID != nil && string(e.ID) != at.lastID {
			at.lastID, at.vain = string(e.ID), 0
		}
		at.retry = cmp.Or(e.Retry, at.retry)
		var in Incoming
		if e.IsMessage() {
			in = c.frame(parse(e.Data, e.Oversize))
		}
		in.Status, in.Stream, in.Event = http.StatusOK, true, &e
		if to.Receive(in) {
			source.delivered()
			defer time.AfterFunc(drainWait, func() { response.Body.Close() }).Stop()
			_, _ = io.CopyN(io.Discard, response.Body, LargeMessage)
			return nil
		}
	}
}
