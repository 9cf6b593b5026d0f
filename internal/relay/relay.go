// Package relay carries messages between clients and a server, byte for byte, and
// takes every tool call through the guard on the way. It alone knows which requests
// are open: it gives them ids, times them out, cancels them, and sees to it that
// each gets exactly one answer.
package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
)

// Client is a way back to a client: its stdout, or one HTTP response.
type Client interface {
	// Deliver reports whether the client could take it. It may wait for a slow one.
	Deliver(Delivery) bool
	// Status is the HTTP status that goes with a call's answer, given the one
	// that the relay would choose. It is zero if the client does not speak HTTP.
	Status(f *guard.Flight, proposed int) int
	// Close says that the exchange has nothing more for the client.
	Close()
}

// Delivery is what a client gets. With no frame it is the start of a response, an
// event that is not a message, or all that a cancelled call is owed.
type Delivery struct {
	upstream.Incoming
	Notification []byte              // ours, which goes before the frame
	Rejection    *upstream.Rejection // which the frame stands for, if it is too late to pass that on
	Dedicated    bool                // it came in this client's own response, so a wait holds up nobody else
}

// Sharing says how many clients a Conn serves, and so whose ids may meet.
type Sharing int

const (
	// Private is one client. An id changes only if another's answer could come under it.
	Private Sharing = iota
	// Separate is many, where each message has its own response. No id changes.
	Separate
	// Multiplexed is many on one pipe. Every id and progress token changes.
	Multiplexed
)

// Options describe a relay.
type Options struct {
	Guard   *guard.Guard
	Log     *slog.Logger
	Dial    upstream.Dial
	Sharing Sharing
	// Client is the one way back to a stdio client. Without it, what the server
	// says outside a response goes to whichever response can take it.
	Client Client
	// Flushes says that Client calls Recorder.Flush before it writes.
	Flushes bool
}

// Relay is one Conn, and the requests that are open on it.
type Relay struct {
	Options
	conn   upstream.Conn
	prefix string // of the ids that are ours
	life   context.Context
	end    context.CancelFunc
	owner  atomic.Pointer[Session] // the only one, unless the relay is multiplexed
	shares *fair.Pool              // of the requests at a multiplexed server
	asked  sync.Map                // our open questions to the client: from the id to a chan wire.Frame

	mu        sync.Mutex // guards the rest, and what changes in sessions, exchanges and messages
	idle      sync.Cond  // no exchange is left
	exchanges map[*Exchange]struct{}
	latest    viewer // who sent the last frame
	early     []earlyNotice
	table
	outbox
}

// New returns a relay, which must be closed.
func New(o Options) *Relay {
	r := &Relay{Options: o, prefix: "decklog-" + rand.Text()[:10], exchanges: map[*Exchange]struct{}{}}
	r.idle.L, r.sent = &r.mu, map[string]*message{}
	r.life, r.end = context.WithCancel(context.Background())
	if o.Sharing == Multiplexed {
		r.shares = fair.NewPool(MaxOpen, fewOpen)
	}
	r.mu.Lock() // the server may speak before Dial returns
	defer r.mu.Unlock()
	r.conn = o.Dial(connReceiver{r})
	return r
}

// Life ends once the relay can reach its server no more.
func (r *Relay) Life() context.Context { return r.life }

// SessionID names the session that an initialize has opened, if any.
func (r *Relay) SessionID() string { return r.conn.SessionID() }

// Stop sends nothing more, and ends the wait of every call that has not been sent.
func (r *Relay) Stop() {
	r.end()
	for _, m := range r.find(func(m *message) bool { return m.sentID == nil }) {
		r.abandon(m, guard.ErrServerGone, nil)
	}
}

// Close ends the Conn, sooner once ctx has ended. When it returns every request
// has had its answer, and every call has its row.
func (r *Relay) Close(ctx context.Context) {
	r.Stop()
	r.conn.Close(ctx)
	r.failAll(guard.ErrServerGone)
	r.closeListeners()
	r.mu.Lock()
	defer r.mu.Unlock()
	for x := range r.exchanges {
		x.hangUp(guard.ErrServerGone)
	}
	for len(r.exchanges) > 0 {
		r.idle.Wait()
	}
}

// failAll ends the requests that are at the server, oldest first. While the relay
// lives it spares those whose own response has yet to end, and will say how they fared.
func (r *Relay) failAll(cause error) {
	sent := r.find(func(m *message) bool { return m.sentID != nil && (r.life.Err() != nil || !m.exchange.running) })
	slices.SortFunc(sent, func(a, b *message) int { return a.serial - b.serial })
	for _, m := range sent {
		r.abandon(m, cause, nil)
	}
}

// find returns the unanswered requests that match, and calls match under the lock.
func (r *Relay) find(match func(*message) bool) (found []*message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for x := range r.exchanges {
		for i := range x.messages {
			if m := &x.messages[i]; m.owed && match(m) {
				found = append(found, m)
			}
		}
	}
	return found
}

// connReceiver takes what the server sends outside any response.
type connReceiver struct{ *Relay }

func (r connReceiver) Receive(in upstream.Incoming) bool {
	r.receive(nil, in)
	return false
}

func (r connReceiver) End(err error) {
	if errors.Is(err, upstream.ErrEnded) {
		r.Stop()
		defer r.closeListeners()
	}
	r.failAll(err)
}
