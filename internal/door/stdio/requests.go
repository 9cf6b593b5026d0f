package stdio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxInFlight      = 4096
	maxInFlightBytes = 256 << 20
	// At either limit a request waits this long for another to be answered, so
	// that a long file of calls can be piped in. If none is, requests are refused
	// at once until one is.
	roomWait = 250 * time.Millisecond

	maxAbandoned = 4096
)

var (
	errNoRoom  = fmt.Errorf("%d requests or %d MiB in flight", maxInFlight, maxInFlightBytes>>20)
	errIDInUse = errors.New("a request with this id is still in flight")
)

// message is a frame on its way to the server, and if it is a request, what is
// needed to answer it.
type message struct {
	wire.Frame
	arrived time.Time
	key     string     // of the client's id; empty unless the request is open
	parts   []*message // the requests in a batch

	call   *wire.ToolCall // for a tools/call
	ctx    context.Context
	cancel context.CancelCauseFunc
	flight *guard.Flight

	sentID wire.ID // the id that the server knows it by; nil until it is sent
	timer  *time.Timer
	reply  chan reply // for a request of our own
}

// abandoned is a call that we gave up on, and that its server may yet answer.
type abandoned struct {
	id, token string
	late      func(wire.Frame)
}

// requests tracks the client's requests and our own. The server's requests have
// ids of their own, and are not tracked.
type requests struct {
	prefix string
	freed  chan struct{}
	// accepting ends with refuseNew. A call that could not be opened waits under it.
	accepting context.Context
	stop      context.CancelCauseFunc

	mu     sync.Mutex          // guards the rest; whoever takes a message out of sent must end it
	open   map[string]*message // not yet answered, by the client's id
	sent   map[string]*message // at the server, by the id that it knows
	size   int
	jammed bool
	serial int

	abandonedByID, abandonedByToken map[string]*abandoned
	abandonedInOrder                []*abandoned
}

func newRequests() *requests {
	accepting, stop := context.WithCancelCause(context.Background())
	return &requests{
		accepting: accepting, stop: stop,
		prefix: "decklog-" + rand.Text()[:10], freed: make(chan struct{}, 1),
		open: make(map[string]*message), sent: make(map[string]*message),
		abandonedByID: make(map[string]*abandoned), abandonedByToken: make(map[string]*abandoned),
	}
}

// accept opens a client's request, which must later be settled.
func (t *requests) accept(m *message) error {
	key := m.ID.Key()
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.open) >= maxInFlight || t.size > maxInFlightBytes {
		if t.jammed {
			return errNoRoom
		}
		t.jammed = true
		t.awaitRoom()
	}
	if t.open[key] != nil {
		return errIDInUse
	}
	t.open[key], m.key = m, key
	t.size += len(m.Raw)
	if t.accepting.Err() != nil {
		m.cancel(guard.ErrServerGone)
	}
	return nil
}

func (t *requests) awaitRoom() {
	select {
	case <-t.freed: // left over from an answer before the jam
	default:
	}
	t.mu.Unlock()
	defer t.mu.Lock()
	select {
	case <-t.freed:
	case <-time.After(roomWait):
	}
}

// settle forgets an open request, whose id may then be used again.
func (t *requests) settle(m *message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.key == "" {
		return
	}
	delete(t.open, m.key)
	t.size -= len(m.Raw)
	if t.jammed {
		t.jammed = false
		select {
		case t.freed <- struct{}{}:
		default:
		}
	}
}

// send puts a request in the hands of the server by calling write with its
// frame, under the lock, so that neither a cancellation nor the response can
// get ahead of it. After an error the request is still the caller's to end.
func (t *requests) send(m *message, write func(frame []byte) bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.ctx.Err() != nil {
		return context.Cause(m.ctx)
	}
	id, key, frame := m.ID, m.key, m.Raw
	if m.flight != nil {
		frame = m.flight.Outgoing(frame)
	}
	// If another request's answer may come under this id, it needs one of ours.
	if key == "" || t.abandonedByID[key] != nil || id.Confusable(maps.Keys(t.sent), maps.Keys(t.abandonedByID)) {
		t.serial++
		id = fmt.Appendf(nil, `"%s-%d"`, t.prefix, t.serial)
		key, frame = id.Key(), wire.Set(frame, "id", id)
	}
	if t.accepting.Err() != nil || !write(frame) {
		return guard.ErrServerGone
	}
	m.sentID, t.sent[key] = id, m
	if m.call != nil && len(t.abandonedByToken) > 0 {
		delete(t.abandonedByToken, m.call.Meta.ProgressToken.Key())
	}
	return nil
}

// take removes the request that a response answers. If it answers a call that
// was abandoned, late is set instead.
func (t *requests) take(id wire.ID) (m *message, late func(wire.Frame)) {
	key := id.Key()
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.abandonedByID[key]; a != nil {
		delete(t.abandonedByID, key)
		return nil, a.late
	}
	if m = t.sent[key]; m == nil {
		for _, candidate := range t.sent {
			if candidate.sentID.Near(id) && (m == nil || candidate.arrived.Before(m.arrived)) {
				m = candidate
			}
		}
	}
	if m != nil {
		t.remove(m)
	}
	return m, nil
}

func (t *requests) remove(m *message) {
	delete(t.sent, m.sentID.Key())
	if m.timer != nil {
		m.timer.Stop()
	}
}

// abandon takes a request back from the server, and reports whether it was
// still there. If so it calls taken first, under the lock.
func (t *requests) abandon(m *message, taken func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.sentID == nil || t.sent[m.sentID.Key()] != m {
		return false
	}
	t.remove(m)
	taken()

	a := &abandoned{id: m.sentID.Key(), late: func(wire.Frame) {}}
	if m.flight != nil {
		a.late, a.token = m.flight.Late(), m.call.Meta.ProgressToken.Key()
	}
	if t.abandonedByID[a.id] = a; a.token != "" {
		t.abandonedByToken[a.token] = a
	}
	if t.abandonedInOrder = append(t.abandonedInOrder, a); len(t.abandonedInOrder) > maxAbandoned {
		oldest := t.abandonedInOrder[0]
		t.abandonedInOrder = t.abandonedInOrder[1:]
		if t.abandonedByID[oldest.id] == oldest {
			delete(t.abandonedByID, oldest.id)
		}
		if t.abandonedByToken[oldest.token] == oldest {
			delete(t.abandonedByToken, oldest.token)
		}
	}
	return true
}

// cancel marks an open request as cancelled, so that it is not sent if it has
// not been, and returns it.
func (t *requests) cancel(id wire.ID) *message {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.open[id.Key()]
	if m != nil {
		m.cancel(context.Canceled)
	}
	return m
}

// muted reports whether progress under this token belongs to an abandoned call.
func (t *requests) muted(token wire.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.abandonedByToken[token.Key()] != nil
}

// refuseNew ends the wait of every request that has not been sent, and sends no more.
func (t *requests) refuseNew() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop(guard.ErrServerGone)
	for _, m := range t.open {
		m.cancel(guard.ErrServerGone)
	}
}

// takeAll removes every request that is at the server, oldest first.
func (t *requests) takeAll() []*message {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := slices.SortedFunc(maps.Values(t.sent), func(a, b *message) int { return a.arrived.Compare(b.arrived) })
	for _, m := range all {
		t.remove(m)
	}
	return all
}

// owed counts the open requests. A subscription is left out: it never ends by itself.
func (t *requests) owed() (calls, others int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.open {
		if m.call != nil {
			calls++
		} else if m.Method != wire.MethodListen {
			others++
		}
	}
	return calls, others
}
