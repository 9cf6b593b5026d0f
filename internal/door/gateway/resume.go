package gateway

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// maxPast is how many ended requests, and answers of ours, a session keeps in mind.
const maxPast = 256

var errResumed = errors.New("the client has resumed the stream")

// resumption is what a legacy session needs because an answer may come on any
// of its streams, and more than once. The session's lock guards it.
type resumption struct {
	bySentID    map[string]*request
	past        map[string]afterwards // by the sent id, and by mutedKey
	pastInOrder []string
	owed        []guard.Answer // ours, to calls whose stream has ended
	listeners   []*reply       // the open GET streams, oldest first
}

func mutedKey(token wire.ID) string { return "progress " + token.Key() }

// track notes a request as sent, and reports whether it needed an id of ours
// because an answer to another request may come under its own.
func (r *resumption) track(q *request) (renamed bool) {
	key := q.ID.Key()
	renamed = r.bySentID[key] != nil || r.past[key] != nil || q.ID.Confusable(maps.Keys(r.bySentID), maps.Keys(r.past))
	if renamed {
		q.sentID = ownID()
		key = q.sentID.Key()
	}
	if r.bySentID == nil {
		r.bySentID = make(map[string]*request)
	}
	r.bySentID[key] = q
	if q.flight != nil && q.flight.Meta.ProgressToken != nil {
		delete(r.past, mutedKey(q.flight.Meta.ProgressToken))
	}
	return renamed
}

func (s *session) remember(q *request, after afterwards) {
	q.after = after
	s.keep(q.sentID.Key(), after)
}

func (s *session) keep(key string, after afterwards) {
	if s.id == "" {
		return
	}
	if s.past == nil {
		s.past = make(map[string]afterwards)
	}
	s.past[key] = after
	if s.pastInOrder = append(s.pastInOrder, key); len(s.pastInOrder) > maxPast {
		delete(s.past, s.pastInOrder[0])
		s.pastInOrder = s.pastInOrder[1:]
	}
}

// again edits a replayed response as the first was edited. It keeps none of the request.
func (q *request) again() afterwards {
	id := bytes.Clone(q.ID)
	if q.flight != nil {
		masked := q.flight.Again()
		return func(f wire.Frame) wire.Frame { return masked(restore(f, id)) }
	}
	s, method, profile := q.exchange.session, q.Method, q.exchange.profile
	return func(f wire.Frame) wire.Frame { return s.overhear(method, profile, restore(f, id)) }
}

// abandon swallows what may yet come for a call that we have given up on.
func (s *session) abandon(q *request) {
	late, once := q.flight.Late(), new(sync.Once)
	swallow := func(f wire.Frame) wire.Frame {
		once.Do(func() { late(f) })
		return wire.Frame{}
	}
	s.remember(q, swallow)
	if token := q.flight.Meta.ProgressToken; token != nil {
		s.keep(mutedKey(token), swallow)
	}
}

func (s *session) muted(token wire.ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.past[mutedKey(token)] != nil
}

// owe sends an answer of ours on the newest GET stream, or keeps it for the next.
func (s *session) owe(a guard.Answer) {
	if a.Response.Raw == nil {
		return
	}
	s.mu.Lock()
	if len(s.listeners) == 0 {
		s.owed = append(s.owed[max(0, len(s.owed)+1-maxPast):], a)
		s.mu.Unlock()
		return
	}
	newest := s.listeners[len(s.listeners)-1]
	s.mu.Unlock()
	if !newest.answer(http.StatusOK, nil, a) {
		s.unlisten(newest)
		s.owe(a)
	}
}

func (s *session) owes() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.owed) > 0
}

// listen gives a GET stream what is owed, now and until unlisten.
func (s *session) listen(r *reply) {
	s.mu.Lock()
	owed := s.owed
	s.owed, s.listeners = nil, append(s.listeners, r)
	s.mu.Unlock()
	for _, a := range owed {
		s.owe(a)
	}
}

func (s *session) unlisten(r *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = slices.DeleteFunc(s.listeners, func(other *reply) bool { return other == r })
}

// release lets go of the streams that we kept reading after their client left,
// since a server resumes no stream that is still open. It reports whether there were any.
func (s *session) release() bool {
	left := s.find((*request).detached)
	for _, q := range left {
		q.exchange.hangUp(errResumed)
	}
	return len(left) > 0
}

// detached reports whether a call's answer can reach its client only on a later stream.
func (q *request) detached() bool {
	return q.flight != nil && q.exchange.resumable.Load() && q.exchange.r.Context().Err() != nil
}
