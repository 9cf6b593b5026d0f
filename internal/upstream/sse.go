package upstream

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// endpointWait is how long a stream has to name its endpoint.
const endpointWait = 5 * time.Second

var (
	errNoEndpoint      = errors.New("the server does not speak HTTP+SSE")
	errForeignEndpoint = &guard.Unreached{
		Reason: "it asks for messages at another origin, which would get its credential",
		Remedy: "A person must give decklog the URL under which the server knows itself.",
	}
)

// eventSource is a session of the HTTP+SSE transport of 2024-11-05. One GET stream
// brings all that the server sends, and its first event says where to post.
type eventSource struct {
	conn     *remoteConn
	session  *session
	endpoint *url.URL
	source   *throttled
	events   *wire.EventReader
}

// mayBeOlder reports whether an initialize failed as it does at such a server.
func mayBeOlder(err error) bool {
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok || wire.ShowsModern(wire.Split(rejection.Body)) {
		return false
	}
	return rejection.Status == http.StatusBadRequest || rejection.Status == http.StatusNotFound || rejection.Status == http.StatusMethodNotAllowed
}

// openEventSource opens the stream, sends an initialize and hands over its answer.
func (c *remoteConn) openEventSource(ctx context.Context, initialize *Message, s *session) error {
	life, hangUp := context.WithCancel(c.life)
	defer context.AfterFunc(ctx, hangUp)()
	if c.Hold != nil {
		release, err := c.Hold()
		if err != nil {
			hangUp()
			return &guard.Unreached{Reason: "too many connections to it are open: " + err.Error()}
		}
		context.AfterFunc(life, release)
	}
	es, err := c.findEndpoint(life, hangUp, s)
	if err == nil {
		c.update(s, func() { s.id, s.events = rand.Text(), es })
		err = es.post(ctx, initialize)
	}
	if errors.Is(err, ErrAccepted) {
		err = es.read(initialize.Response)
	}
	if err != nil {
		hangUp()
		return err
	}
	c.keepOpen(s, hangUp, func() {
		err := es.read(c.to)
		if life.Err() == nil { // the session lasts only as long as its stream
			hangUp()
			c.update(s, func() { s.lost = true })
			c.to.End(err)
		}
	})
	return nil
}

func (c *remoteConn) findEndpoint(life context.Context, hangUp context.CancelFunc, s *session) (*eventSource, error) {
	defer time.AfterFunc(endpointWait, hangUp).Stop()
	header := c.newHeader(http.Header{})
	header["Accept"] = eventsType
	response, err := c.do(life, request{method: http.MethodGet, url: c.url, header: header})
	if unreached, ok := errors.AsType[*guard.Unreached](err); ok && unreached.Status != 0 {
		return nil, err
	} else if err != nil {
		return nil, errNoEndpoint
	}
	context.AfterFunc(life, func() { response.Body.Close() })
	es := &eventSource{conn: c, session: s, source: c.throttled(life, response)}
	defer es.source.delivered()
	es.events = wire.NewEventReader(es.source)
	var first wire.Event
	for err == nil && first.Data == nil && isEvents(response) {
		first, err = es.events.Next()
	}
	es.endpoint, err = response.Request.URL.Parse(strings.TrimSpace(string(first.Data)))
	switch {
	case err != nil || first.Name != "endpoint":
		return nil, errNoEndpoint
	case !c.sameOrigin(es.endpoint):
		return nil, errForeignEndpoint
	}
	return es, nil
}

func (es *eventSource) post(ctx context.Context, m *Message) error {
	c := es.conn
	if m.Listen {
		return ErrAccepted
	}
	response, err := c.do(ctx, request{method: http.MethodPost, url: es.endpoint, header: c.headerFor(m, es.session), body: m.Raw, cancelled: &m.cancelled})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxErrorBody) // so that the connection is kept
	if es.source.ctx.Err() != nil {
		return errBroken
	}
	return ErrAccepted
}

// read hands over messages until the receiver has all that it awaits, or the stream ends.
func (es *eventSource) read(to Receiver) error {
	defer es.source.delivered()
	for ; ; es.source.delivered() {
		e, err := es.events.Next()
		if err != nil {
			return errBroken
		}
		if e.IsMessage() && to.Receive(es.conn.frame(parse(e.Data, e.Oversize))) {
			return nil
		}
	}
}
