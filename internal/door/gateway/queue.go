package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// What waits for clients, past upstream.LargeMessage in each reply.
	maxUnread, maxUnreadPerCaller = 192 << 20, 64 << 20
	// maxBehind is how much may wait in a reply before a pipe adds only answers to it.
	maxBehind = 4 << 20
	briefWait = 3 * time.Second

	unreadRefusal = "decklog: the server answered, but the answer was dropped because too many earlier ones are still unread. " +
		"It may have taken effect, so check before you repeat a change."
)

// budget is a session's access to the memory for unread replies.
type budget struct {
	bytes  *fair.Semaphore
	caller string
	shared bool        // other callers' answers come by the same pipe
	spent  atomic.Bool // the last brief wait was in vain
}

// take waits for as long as the client stays if that holds up nobody else. Otherwise
// it waits briefly, and after that not at all until the caller has read something.
func (b *budget) take(client context.Context, size int, patient bool) (release func(), ok bool) {
	if !patient {
		if b.spent.Load() {
			release, ok = b.bytes.TryAcquire(b.caller, int64(size))
			b.spent.Store(!ok)
			return release, ok
		}
		var cancel context.CancelFunc
		client, cancel = context.WithTimeout(client, briefWait)
		defer cancel()
	}
	release, err := b.bytes.Acquire(client, b.caller, int64(size))
	b.spent.Store(errors.Is(err, context.DeadlineExceeded))
	return release, err == nil
}

// queued is a delivery that has yet to be written.
type queued struct {
	relay.Delivery
	size    int
	release func() // of its budget, if it needed any
}

// Deliver queues a message. If there is no memory for it the message is dropped,
// and an error takes an answer's place.
func (r *reply) Deliver(d relay.Delivery) bool {
	item := queued{Delivery: d, size: len(d.Raw)}
	if d.Event != nil {
		item.size = len(d.Event.Raw)
	}
	// All but an answer needs a stream, and a plain script takes none unless its server sends one.
	answer := d.Method == "" && !d.Stream && d.Status != 0
	accepts := d.Stream || wire.AcceptsEvents(r.r.Header) || r.r.Method == http.MethodGet
	r.mu.Lock()
	behind, refused := r.size, r.closed || !answer && !accepts && !r.streaming
	r.mu.Unlock()
	if refused || !answer && !d.Dedicated && behind > maxBehind {
		return false
	}
	// A lone small answer always fits, whatever waits before it.
	if behind+item.size > upstream.LargeMessage && (!answer || r.batch || item.size > upstream.LargeMessage) {
		// The answers to a batch are written together, and would wait for each other.
		patient := (d.Dedicated || answer && !r.budget.shared) && (d.Stream || !r.batch || behind == 0)
		var ok bool
		if item.release, ok = r.budget.take(r.r.Context(), item.size, patient); !ok {
			if !answer {
				return false
			}
			item.Frame, item.size = wire.Error(d.ID, wire.CodeInternalError, unreadRefusal), 0
		}
	}
	return r.add(item, !answer || d.Notification != nil && accepts && d.Status == http.StatusOK)
}

func (r *reply) add(item queued, stream bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.r.Context().Err() != nil {
		item.free()
		return false
	}
	r.queue, r.size = append(r.queue, item), r.size+item.size
	if r.streaming = r.streaming || stream; r.streaming {
		r.signal()
	}
	return true
}

// Close ends the reply after what is queued.
func (r *reply) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.signal()
}

func (r *reply) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// take returns what can be written: a stream's events, or a whole reply once it is closed.
func (r *reply) take() (queue []queued, streaming, closed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sending = true; r.streaming || r.closed {
		queue, r.queue = r.queue, nil
	}
	return queue, r.streaming, r.closed
}

func (r *reply) written(queue []queued) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range queue {
		r.size -= item.size
		item.free()
	}
}

func (r *reply) discard() {
	r.Close()
	queue, _, _ := r.take()
	r.written(queue)
}

func (item queued) free() {
	if item.release != nil {
		item.release()
	}
}
