package bridge

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

// exchange sends a POST's messages, and responds as a stream does.
func (s *session) exchange(r *http.Request, f wire.Frame, events bool) (first wire.Frame, _ *http.Response, _ error) {
	out := newStream(events, 0)
	requests, err := s.post(f.Messages(), out)
	switch {
	case err != nil:
		return first, nil, err
	case len(requests) == 0:
		return first, emptyResponse(http.StatusAccepted), nil
	}
	out.attach(r.Context(), func() { s.left(requests) })
	return out.respond(f.IsBatch())
}

// post sends a batch as single messages, since few stdio servers read batches.
func (s *session) post(messages []wire.Frame, out *stream) (requests []*pending, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUsed = time.Now()
	for _, m := range messages {
		switch {
		case m.IsRequest():
			p := s.number(m, out)
			requests = append(requests, p)
			out.owed++ // nobody else can reach the stream before we unlock
			err = s.send(wire.Set(m.Raw, "id", p.sentID()), requests...)
		case m.Method == wire.MethodCancelled:
			s.cancel(m)
		default:
			err = s.send(m.Raw, requests...)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(requests) > 0 {
		if s.open++; slices.ContainsFunc(requests, (*pending).carries) {
			s.flush(out)
		}
	}
	return requests, nil
}

// cancel passes a cancellation on under the child's id. Of two requests with one
// id it means the one whose caller has gone, or else the older.
func (s *session) cancel(f wire.Frame) {
	key := wire.ID(wire.Get(f.Params, "requestId")).Key()
	var meant *pending
	for _, p := range s.pending {
		if p.cancelled || p.id.Key() != key {
			continue
		}
		if gone := p.stream == nil; meant == nil || gone && meant.stream != nil || gone == (meant.stream == nil) && p.serial < meant.serial {
			meant = p
		}
	}
	if meant == nil {
		return
	}
	_ = s.send(wire.Set(f.Raw, "params", wire.Set(f.Params, "requestId", meant.sentID()))) // nobody awaits a cancellation
	if meant.cancelled = true; meant.stream == nil {
		delete(s.pending, meant.serial)
	}
}

// left notes that a response has closed. That is no cancellation in this era,
// so its requests are kept for one that may follow.
func (s *session) left(requests []*pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
	s.lastUsed = time.Now()
	for _, p := range requests {
		if p.stream = nil; p.cancelled {
			delete(s.pending, p.serial)
		}
	}
}

// listen opens the GET stream. It replaces an older one, whose client may be
// gone without our knowing.
func (s *session) listen(r *http.Request) *http.Response {
	out := newStream(true, 0)
	s.mu.Lock()
	if s.listener != nil {
		s.listener.end(io.EOF)
	}
	s.listener = out
	s.open++
	if s.flush(out); s.gone {
		out.end(io.EOF)
	}
	s.mu.Unlock()
	out.attach(r.Context(), func() { s.left(nil) })
	return eventResponse(out)
}

func (s *session) flush(out *stream) {
	for len(s.backlog) > 0 && out.offer(s.backlog[0]) {
		s.backlogSize -= len(s.backlog[0].Raw)
		s.backlog = slices.Delete(s.backlog, 0, 1)
	}
}

// route finds a stream for a message. Stdio does not say which request one
// belongs to, but a session has one client, so any of its streams will do.
func (s *session) route(f wire.Frame) {
	standing := strings.HasSuffix(f.Method, "/list_changed") || f.Method == "notifications/resources/updated"
	switch {
	case standing && s.toListener(f), s.toRequest(f), s.toListener(f):
	case f.Method == wire.MethodProgress: // stale by the time that a stream opens
	case len(s.backlog) < maxBacklog && s.backlogSize+len(f.Raw) <= maxBacklogBytes:
		s.backlog, s.backlogSize = append(s.backlog, f), s.backlogSize+len(f.Raw)
	default:
		s.decline(f, "the client has no stream open")
	}
}

func (s *session) toListener(f wire.Frame) bool {
	if s.listener == nil {
		return false
	}
	if !s.listener.offer(f) {
		s.listener.end(errBehind)
		s.listener = nil
	}
	return s.listener != nil
}

// toRequest sends progress with its own request, and all else with the newest.
func (s *session) toRequest(f wire.Frame) bool {
	progress, token := f.Method == wire.MethodProgress, wire.ID(wire.Get(f.Params, "progressToken")).Key()
	var newest *pending
	for _, p := range s.pending {
		fits := progress && p.token != nil && p.token.Key() == token || !progress && p.carries()
		if fits && (newest == nil || p.serial > newest.serial) {
			newest = p
		}
	}
	if newest == nil {
		return false
	}
	// Progress that its caller cannot take is of use to nobody else.
	return newest.stream != nil && newest.stream.offer(f) || progress
}

// carries reports whether other messages may ride on the request's response. A
// tools/list or ping may be the gateway's own, which the client never sees.
func (p *pending) carries() bool {
	return p.stream != nil && p.stream.events && !p.cancelled && p.method != wire.MethodList && p.method != "ping"
}
