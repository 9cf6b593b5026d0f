package relay

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// How many ended requests a relay keeps in mind. A gateway has thousands of relays.
const maxPastOnStdio, maxPast = 4096, 256

var errCrowded = &guard.Unreached{Reason: "it has too many requests to answer"}

// table is the requests that are at the server, and those that it may yet answer.
// The server's requests have ids of their own, and are not in it.
type table struct {
	sent        map[string]*message   // by sentKey; whoever takes one out must settle it
	past        map[string]afterwards // by sentKey, and by progressKey
	pastInOrder []string
	serial      int

	// Once past has lost an entry, only an integer above forgotUpTo is known to be a new id.
	forgot     bool
	forgotUpTo int

	lastAbandon time.Time
	// Some servers answer a notification, with an error that has no id. That may happen
	// until they have answered a request from this serial on; zero if they have.
	noticeBefore int
}

// afterwards takes a response to a request that has ended, and returns what a
// resumed stream may show of it.
type afterwards func(wire.Frame) wire.Frame

func progressKey(token wire.ID) string { return "progress " + token.Key() }

// track notes a request as sent, and returns a message's frame as the server is to
// get it. It is nil for a request that has ended. After an error the caller must end it.
func (r *Relay) track(m *message) ([]byte, error) {
	frame, x := m.Raw, m.exchange
	if m.flight != nil {
		frame = m.flight.Outgoing(frame)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !m.IsRequest():
		r.noticeBefore = r.serial + 1
		return frame, nil
	case !m.owed:
		return nil, nil
	case m.cause != nil:
		return nil, m.cause
	case r.life.Err() != nil:
		return nil, guard.ErrUnreached
	case x.gone() && (x.modern || m.call == nil):
		return nil, context.Canceled
	case m.charged() && r.shares.Take(x.session.caller, 1) != nil:
		return nil, errCrowded
	}
	r.serial++
	m.serial, m.sentID, m.sentKey = r.serial, m.ID, m.key
	switch {
	case r.Sharing == Multiplexed:
		m.sentKey = strconv.Itoa(m.serial)
		m.sentID = wire.ID(m.sentKey)
		if m.progressToken() != nil {
			frame = wire.Set(frame, "params", wire.SetMeta(wire.Get(frame, "params"), "progressToken", m.sentID))
		}
		frame = wire.Set(frame, "id", m.sentID)
	case m.reply != nil, r.Sharing == Private && r.mayClash(m):
		m.sentID = fmt.Appendf(nil, `"%s-%d"`, r.prefix, m.serial)
		m.sentKey, frame = m.sentID.Key(), wire.Set(frame, "id", m.sentID)
	case r.Sharing == Separate:
		m.sentKey = strconv.Itoa(m.serial) // its answer is known by the response that it comes in
	}
	r.sent[m.sentKey] = m
	if m.flight != nil {
		m.flight.Forward(func() { r.abandon(m, guard.ErrTimeout, saying("timeout")) })
		if len(r.past) > 0 && r.Sharing == Private {
			delete(r.past, progressKey(m.progressToken()))
		}
	}
	return frame, nil
}

// mayClash reports whether another request's answer may come under this one's id.
// A client that could cause that would have a result replayed to it unmasked.
func (r *Relay) mayClash(m *message) bool {
	if r.forgot {
		if n, err := strconv.Atoi(m.key); err != nil || n <= r.forgotUpTo {
			return true
		}
	}
	return r.sent[m.key] != nil || r.past[m.key] != nil || strings.Contains(m.key, r.prefix) || m.ID.Confusable(maps.Keys(r.sent), maps.Keys(r.past))
}

func (m *message) progressToken() wire.ID {
	if m.call != nil {
		return m.call.Meta.ProgressToken
	}
	return wire.Get(m.Params, "_meta", "progressToken")
}

// claim takes the request that a response answers. If that has ended, it returns
// what is to be done with the response instead, which may be nil.
func (r *Relay) claim(from *Exchange, id wire.ID, whole bool) (*message, afterwards) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := from.answered(id, whole)
	if m == nil && r.Sharing != Separate {
		var after afterwards
		if m, after = r.lookUp(id, from == nil); m == nil {
			return nil, after
		}
	}
	switch {
	case m == nil:
		return nil, nil
	case !r.take(m):
		return nil, m.after
	case m.exchange.resumable.Load() || from != nil && from.outgoing.Listen:
		r.remember(m, m.replay())
	}
	if m.serial >= r.noticeBefore {
		r.noticeBefore = 0
	}
	return m, nil
}

// answered returns the request of this exchange's that an id is about. If there
// is just one, so is an error with no id, and a response that is the whole body.
func (x *Exchange) answered(id wire.ID, whole bool) (near *message) {
	if x == nil {
		return nil
	}
	for i := range x.messages {
		switch m := &x.messages[i]; {
		case m.sentID == nil:
		case len(x.messages) == 1 && (whole || !id.Valid()), m.sentID.Key() == id.Key():
			return m
		case near == nil && m.sentID.Near(id.Unquoted()):
			near = m
		}
	}
	return near
}

// The methods below need the lock.

// lookUp allows for servers that quote or round an id, or give an error none.
func (r *Relay) lookUp(id wire.ID, onPipe bool) (found *message, _ afterwards) {
	key := id.Key()
	if r.sent[key] == nil && r.past[key] == nil {
		key = id.Unquoted().Key()
	}
	switch {
	case r.sent[key] != nil || r.past[key] != nil:
		return r.sent[key], r.past[key]
	case !id.Valid() && onPipe && r.noticeBefore == 0:
		return r.only(), nil
	}
	for _, m := range r.sent {
		if m.sentID.Near(id) && (found == nil || m.serial < found.serial) {
			found = m
		}
	}
	return found, nil
}

// only returns the one request that the server is working on, if there is just one.
// One that we have lately given up on may still be at work.
func (r *Relay) only() (only *message) {
	if time.Since(r.lastAbandon) < lateWait {
		return nil
	}
	for _, m := range r.sent {
		if m.Method == wire.MethodListen {
			continue
		}
		if only != nil {
			return nil
		}
		only = m
	}
	return only
}

// take removes a request that is at the server, and reports whether it was still there.
func (r *Relay) take(m *message) bool {
	if r.sent[m.sentKey] != m {
		return false
	}
	delete(r.sent, m.sentKey)
	if m.charged() {
		r.shares.Give(m.exchange.session.caller, 1)
	}
	m.exchange.session.forget(m)
	if m.flight != nil {
		m.flight.Clock.Stop()
	}
	return true
}

func (r *Relay) remember(m *message, after afterwards) {
	m.after = after
	r.keep(m.sentKey, after)
}

func (r *Relay) keep(key string, after afterwards) {
	if r.Sharing == Separate {
		return
	}
	if r.past == nil {
		r.past = map[string]afterwards{}
	}
	r.past[key], r.pastInOrder = after, append(r.pastInOrder, key)
	if n := len(r.pastInOrder); n > maxPastOnStdio || n > maxPast && r.Client == nil {
		number, _ := strconv.Atoi(strings.TrimPrefix(r.pastInOrder[0], `"`))
		r.forgot, r.forgotUpTo = true, max(r.forgotUpTo, number)
		delete(r.past, r.pastInOrder[0])
		r.pastInOrder = r.pastInOrder[1:]
	}
}

// swallow keeps from the client what may yet come for a request that we have given
// up on. A change's late answer is noted in the audit trail.
func (r *Relay) swallow(m *message) {
	late, once := func(wire.Frame) {}, new(sync.Once)
	if m.flight != nil {
		late = m.flight.Late()
	}
	after := func(f wire.Frame) wire.Frame {
		once.Do(func() { late(f) })
		return wire.Frame{}
	}
	r.remember(m, after)
	if token := m.progressToken(); token != nil && r.Sharing == Private {
		r.keep(progressKey(token), after)
	}
	if m.Method != wire.MethodListen {
		r.lastAbandon = time.Now()
	}
}

// replay edits a response that is sent again as the first was edited. It keeps none of the request.
func (m *message) replay() afterwards {
	id := bytes.Clone(m.ID)
	if m.flight != nil {
		masked := m.flight.Again()
		return func(f wire.Frame) wire.Frame { return masked(withID(f, id)) }
	}
	v, method := m.exchange.viewer(), m.Method
	return func(f wire.Frame) wire.Frame { return v.overhear(method, withID(f, id)) }
}

// withID gives a response the id that the client sent.
func withID(f wire.Frame, id wire.ID) wire.Frame {
	if bytes.Equal(f.ID, id) || f.ID.Key() == id.Key() {
		return f
	}
	return f.With("id", id)
}
