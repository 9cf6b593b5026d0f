package mcpgo

import (
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// maxQueued is as in the SDK's own channel.
	maxQueued = 100
	// linger is how long a relay listens once it is asked for after its handler's end.
	linger = time.Second
)

// relay is the notification channel of a handler's session. Even with nothing to mask, HTTP
// needs one: the SDK puts a notification on its request's stream only for a session of its own.
type relay struct {
	send func(mcp.JSONRPCNotification)

	mu      sync.Mutex
	queue   chan mcp.JSONRPCNotification // never closed, or a handler's late goroutine would panic
	stopped chan struct{}                // nil while nothing reads the queue
	ended   bool
	late    *time.Timer
}

// channel waits for what was queued before, since the SDK asks for it at
// each notification, and drops one that finds it full.
func (r *relay) channel() chan<- mcp.JSONRPCNotification {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queue == nil {
		r.queue = make(chan mcp.JSONRPCNotification, maxQueued)
	}
	r.stop()
	r.start()
	if r.late != nil {
		r.late.Reset(linger)
	} else if r.ended {
		r.late = time.AfterFunc(linger, r.end)
	}
	return r.queue
}

// flush returns once all that is queued is sent. r may be nil.
func (r *relay) flush() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped != nil {
		r.stop()
		r.start()
	}
}

// end is flush that leaves no goroutine.
func (r *relay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	r.stop()
}

func (r *relay) start() {
	r.stopped = make(chan struct{})
	go func() {
		defer close(r.stopped)
		for n := <-r.queue; n.Method != ""; n = <-r.queue {
			r.send(n)
		}
	}()
}

func (r *relay) stop() {
	if r.stopped != nil {
		r.queue <- mcp.JSONRPCNotification{}
		<-r.stopped
		r.stopped = nil
	}
}
