package gateway

import (
	"context"
	"io"
	"net/http"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// What waits for clients, past upstream.LargeMessage in each reply.
	maxUnread, maxUnreadPerCaller = 192 << 20, 64 << 20
	// What waits on disk past that, if it comes from a shared process. An answer
	// counts as at least minSpooled, which bounds the files; chargeDescriptor has counted each.
	maxSpooled, maxSpooledPerCaller, minSpooled = 2 << 30, 1 << 30, 4 << 20
	// maxBehind is how much may wait in a reply before a pipe adds only answers to it.
	maxBehind = 4 << 20

	unreadRefusal = "decklog: the server answered, but the answer was dropped because too many earlier ones are still unread. " +
		"It may have taken effect, so check before you repeat a change."
)

// budget is a session's access to the memory for unread replies.
type budget struct {
	bytes  *fair.Semaphore
	disk   *fair.Semaphore // nil unless the session shares its process
	caller fair.Caller
	life   context.Context // of the session's relay
}

// take waits for memory for as long as the client and the relay are there.
func (b *budget) take(client context.Context, size int64) (release func(), ok bool) {
	if release, ok := b.bytes.TryAcquire(b.caller, size); ok { // also once the relay has ended
		return release, true
	}
	ctx, cancel := context.WithCancel(client)
	defer cancel()
	defer context.AfterFunc(b.life, cancel)()
	release, err := b.bytes.Acquire(ctx, b.caller, size)
	return release, err == nil
}

// spool keeps an answer for which there is no memory, since a wait would hold up every caller of the process.
func (r *reply) spool(item *queued, asEvent bool) (fits bool) {
	release, ok := r.budget.disk.TryAcquire(r.budget.caller, max(int64(item.size), minSpooled))
	if !ok {
		return false
	}
	answer := item.Raw
	if asEvent {
		answer = event(*item)
	}
	stored, remove, err := spool(answer)
	if err != nil { // with no temporary folder or no descriptor, a wait is better than a loss
		remove()
		release()
		item.release, fits = r.budget.take(r.r.Context(), int64(item.size))
		return fits
	}
	item.Frame, item.spool, item.release = wire.Frame{}, stored, func() { remove(); release() }
	return true
}

// queued is a delivery that has yet to be written.
type queued struct {
	relay.Delivery
	comment bool // a keep-alive
	size    int
	spool   io.Reader // in place of the frame
	release func()    // of its budget, if it needed any
}

// Deliver queues a message. If there is no memory for it the message is dropped,
// and an error takes an answer's place.
func (r *reply) Deliver(d relay.Delivery) bool {
	item := queued{Delivery: d, size: len(d.Raw)}
	if d.Event != nil {
		item.size = len(d.Event.Raw)
	}
	// All but an answer needs a stream, and a plain script takes none unless its server sends one.
	answer := d.Method == "" && !d.Stream
	r.mu.Lock()
	behind, streams := r.size, r.streaming || d.Stream || r.acceptsEvents()
	r.mu.Unlock()
	if !answer && (!streams || !d.Dedicated && behind > maxBehind) {
		return false
	}
	fits := true
	switch {
	case behind+item.size <= upstream.LargeMessage, answer && !r.batch && item.size <= upstream.LargeMessage:
	case answer && r.batch && behind > 0, !answer && !d.Dedicated:
		// A batch's answers would wait for each other, and a pipe's notifications are not worth a wait.
		item.release, fits = r.budget.bytes.TryAcquire(r.budget.caller, int64(item.size))
	case r.budget.disk != nil && !r.batch:
		item.release, fits = r.budget.bytes.TryAcquire(r.budget.caller, int64(item.size))
		fits = fits || r.spool(&item, streams)
	default:
		item.release, fits = r.budget.take(r.r.Context(), int64(item.size))
	}
	if !fits && !answer {
		return false
	} else if !fits {
		item.Frame, item.size = wire.Error(d.ID, wire.CodeInternalError, unreadRefusal), 0
	}
	return r.add(item, !answer || streams && (item.spool != nil || d.Notification != nil && d.Status == http.StatusOK))
}

func (r *reply) acceptsEvents() bool {
	return wire.AcceptsEvents(r.r.Header) || r.r.Method == http.MethodGet
}

func (r *reply) add(item queued, stream bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.r.Context().Err() != nil {
		item.free()
		return false
	}
	r.queue, r.size = append(r.queue, item), r.size+item.size
	if stream && !r.streaming {
		r.streaming = true
		go r.send() // the handler may be inside the guard, or reading the server
	}
	if r.streaming {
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

// take follows a signal, which comes for a stream's events, or else once the reply is closed.
func (r *reply) take() (queue []queued, streaming, closed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue, r.queue = r.queue, nil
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
	r.keepAlive.Stop()
	queue, _, _ := r.take()
	r.written(queue)
}

func (item queued) free() {
	if item.release != nil {
		item.release()
	}
}
