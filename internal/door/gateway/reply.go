package gateway

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// A held call's reply becomes a stream after firstKeepAlive.
	firstKeepAlive = time.Second
	keepAliveEvery = 5 * time.Second

	// A client may take this long over each piece of a reply.
	writeWait  = 20 * time.Second
	writePiece = 256 << 10
)

// Header values are shared, and so never changed.
var (
	jsonType   = []string{"application/json"}
	streamType = []string{"text/event-stream"}
)

// reply is the response to a client. Any goroutine may write to it, and after
// close nothing that is written goes anywhere.
type reply struct {
	client  context.Context
	streams bool         // the client accepts SSE
	status  atomic.Int32 // zero until the header has gone

	mu        sync.Mutex // guards the rest
	w         http.ResponseWriter
	streaming bool
	closed    bool
	onClose   chan struct{}
	keeper    *time.Timer
}

func (r *reply) init(w http.ResponseWriter, from *http.Request) {
	r.w, r.client, r.streams = w, from.Context(), bridge.AcceptsEvents(from)
}

// statusOr returns the status that the client has had, or else this one.
func (r *reply) statusOr(status int) int {
	if sent := r.status.Load(); sent != 0 {
		return int(sent)
	}
	return status
}

// answer sends a message in whichever form the reply has or needs, and reports
// whether the client could still get it. from is the server's header, if any.
func (r *reply) answer(status int, from http.Header, a guard.Answer) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch body := a.Response.Raw; {
	case r.closed:
		return false
	case r.streaming || status == http.StatusOK && r.streams && (a.Notification != nil || body == nil):
		r.startStream(from)
		var events []byte
		for _, message := range [...][]byte{a.Notification, body} {
			if message != nil {
				events = wire.AppendEvent(events, message)
			}
		}
		return r.write(events)
	default:
		return r.whole(status, from, jsonType, body)
	}
}

// relay sends a server's reply that is not JSON-RPC as it came.
func (r *reply) relay(resp *http.Response, body []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.w.Header().Set("X-Content-Type-Options", "nosniff")
		r.w.Header().Set("Content-Security-Policy", "sandbox") // it shares an origin with the dashboard
		r.whole(resp.StatusCode, resp.Header, resp.Header["Content-Type"], body)
	}
}

func (r *reply) whole(status int, from http.Header, contentType []string, body []byte) bool {
	if r.status.Load() != 0 {
		return false
	}
	h := r.w.Header()
	if copyReplyHeader(h, from); len(body) > 0 {
		h["Content-Type"] = contentType
	}
	h["Content-Length"] = []string{strconv.Itoa(len(body))}
	r.begin(status)
	return r.write(body)
}

func (r *reply) begin(status int) {
	r.status.Store(int32(status))
	r.w.WriteHeader(status)
}

// copyReplyHeader passes on what MCP gives a meaning to. A server's cookies,
// challenges and CORS are about its own address, not ours.
func copyReplyHeader(to, from http.Header) {
	for name, values := range from {
		if strings.HasPrefix(name, "Mcp-") || name == "Retry-After" || name == "Allow" {
			to[name] = values
		}
	}
}

func (r *reply) startStream(from http.Header) {
	if r.streaming || r.status.Load() != 0 {
		return
	}
	h := r.w.Header()
	copyReplyHeader(h, from)
	h["Content-Type"], h["Cache-Control"], h["X-Accel-Buffering"] = streamType, []string{"no-cache, no-transform"}, []string{"no"}
	r.streaming = true
	r.begin(http.StatusOK)
}

// stream sends whole events at once, after the header if that has not gone.
func (r *reply) stream(from http.Header, events []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	r.startStream(from)
	return r.streaming && r.write(events)
}

// write does not let a client that has stopped reading hold a reply for ever.
func (r *reply) write(data []byte) bool {
	control := http.NewResponseController(r.w)
	// Deadlines fail only on a connection that is gone, and then so does the write.
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	for {
		piece := data[:min(len(data), writePiece)]
		_ = control.SetWriteDeadline(time.Now().Add(writeWait))
		if _, err := r.w.Write(piece); err != nil {
			return false
		}
		if data = data[len(piece):]; len(data) == 0 {
			return control.Flush() == nil && r.client.Err() == nil
		}
	}
}

// keepAlive sends comments until the reply is closed, so that nothing between
// us and the client takes a held call for a dead one.
func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.streams || r.keeper != nil {
		return
	}
	r.keeper = time.AfterFunc(firstKeepAlive, func() {
		if r.stream(nil, []byte(wire.KeepAlive)) {
			r.keeper.Reset(keepAliveEvery)
		}
	})
}

// closing returns a channel that close closes.
func (r *reply) closing() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onClose = make(chan struct{}); r.closed {
		close(r.onClose)
	}
	return r.onClose
}

func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.closed = true; r.keeper != nil {
		r.keeper.Stop()
	}
	if r.onClose != nil {
		close(r.onClose)
	}
}

// refuse answers a request that no server will see.
func (r *reply) refuse(status int, id wire.ID, reason string) {
	code := wire.CodeInvalidRequest
	header := http.Header{}
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		code = wire.CodeInternalError
		header.Set("Retry-After", "1")
	}
	r.answer(status, header, guard.Answer{Response: wire.Error(id, code, "decklog: "+reason)})
}
