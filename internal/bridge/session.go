package bridge

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

const (
	// Many clients leave without a DELETE. At the cap, a session that has been
	// idle for this long gives way to a new one.
	evictAfter = time.Minute

	// What a child may say while its client has no stream open.
	maxBacklog, maxBacklogBytes = 256, 1 << 20
)

var legacyRevisions = []wire.Revision{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"}

// session is a legacy MCP session and its child.
type session struct {
	link
	children *Children
	id       string
	expiry   *time.Timer

	revision    wire.Revision
	open        int // HTTP responses
	lastUsed    time.Time
	listener    *stream // the GET
	backlog     []wire.Frame
	backlogSize int
}

func (c *Children) openSession(r *http.Request, f wire.Frame) (*http.Response, error) {
	s, err := c.newSession()
	if err != nil {
		return nil, err
	}
	if s == nil {
		response := refusal(http.StatusServiceUnavailable, f.ID, fmt.Sprintf("the server has its limit of %d sessions; retry later", c.options.MaxSessions))
		response.Header.Set("Retry-After", "30")
		return response, nil
	}
	// With no events, whatever comes before the answer waits in the backlog.
	answer, response, err := s.exchange(r, f, false)
	if err != nil {
		c.endSession(s)
		return nil, err
	}
	if answer.Error != nil {
		c.endSession(s)
		if errorCode(answer) == codeWrongVersion {
			response.StatusCode = http.StatusBadRequest
		}
		return response, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision = wire.AgreedRevision(answer.Result)
	response.Header.Set(wire.HeaderSession, s.id)
	return response, nil
}

// newSession returns nil if there is no room.
func (c *Children) newSession() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Children that are slow to stop are bounded too.
	if limit := c.options.MaxSessions; len(c.links) > 2*limit || len(c.sessions) >= limit && !c.evict() {
		return nil, nil
	}
	s := &session{children: c, id: rand.Text(), lastUsed: time.Now()}
	if err := c.start(&s.link, s); err != nil {
		return nil, err
	}
	c.sessions[s.id] = s
	s.expiry = time.AfterFunc(c.options.Idle, s.expire)
	return s, nil
}

func (c *Children) evict() bool {
	var idlest *session
	longest := evictAfter
	for _, s := range c.sessions {
		if idle := s.idle(); idle > longest {
			idlest, longest = s, idle
		}
	}
	if idlest != nil {
		idlest.end()
	}
	return idlest != nil
}

func (s *session) idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open > 0 {
		return 0
	}
	return time.Since(s.lastUsed)
}

func (s *session) expire() {
	c := s.children
	c.mu.Lock()
	defer c.mu.Unlock()
	if left := c.options.Idle - s.idle(); left <= 0 {
		s.end()
	} else if c.sessions[s.id] == s {
		s.expiry.Reset(left)
	}
}

func (c *Children) endSession(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.end()
}

// end needs the Children's lock.
func (s *session) end() {
	s.exited()
	s.stop()
}

func (s *session) exited() {
	delete(s.children.sessions, s.id)
	s.expiry.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gone = true; s.listener != nil {
		s.listener.end(io.EOF)
	}
}

func (c *Children) serveSession(r *http.Request, f wire.Frame) (*http.Response, error) {
	c.mu.Lock()
	s := c.sessions[r.Header.Get(wire.HeaderSession)]
	c.mu.Unlock()
	switch {
	case s == nil:
		// Some clients take a 404 for a lost session only if it is not JSON-RPC.
		const text = "the session has ended; initialize again\n"
		return newResponse(http.StatusNotFound, "text/plain; charset=utf-8", io.NopCloser(strings.NewReader(text)), len(text)), nil
	case !s.speaks(wire.Revision(r.Header.Get(wire.HeaderVersion))):
		return refusal(http.StatusBadRequest, f.ID, "the session does not speak that "+wire.HeaderVersion), nil
	case r.Method == http.MethodDelete:
		c.endSession(s)
		return emptyResponse(http.StatusNoContent), nil
	case r.Method == http.MethodGet:
		return s.listen(r), nil
	}
	_, response, err := s.exchange(r, f, AcceptsEvents(r))
	return response, err
}

func (s *session) speaks(revision wire.Revision) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return revision == "" || revision == s.revision || slices.Contains(legacyRevisions, revision)
}
