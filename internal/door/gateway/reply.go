package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// A silent reply becomes a stream of comments, so that nothing between us and
	// the client takes it for a dead one.
	keepAliveEvery         = 15 * time.Second
	firstKeepAliveWhenHeld = time.Second

	// A client may take this long over each piece of a reply.
	writeWait  = 20 * time.Second
	writePiece = 256 << 10
)

// Header values are shared, and so never changed.
var jsonType, eventsType = []string{wire.TypeJSON}, []string{wire.TypeEvents}

// reply is the response to a client. Any goroutine may deliver to it, and send writes it out.
type reply struct {
	w         http.ResponseWriter
	r         *http.Request
	batch     bool // the request is one
	requestID wire.ID
	sessionID string
	open      func() (sessionID string) // set for an initialize, and called if that succeeds
	budget    *budget
	wake      chan struct{}
	keepAlive *time.Timer
	once      sync.Once

	lastEventID string // of the server's, that the client has

	mu        sync.Mutex // guards the rest
	queue     []queued
	size      int  // of what has not been written
	streaming bool // it is SSE, or will be
	closed    bool
}

// begin readies the reply for deliveries. The handler must then call send.
func (r *reply) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wake, r.keepAlive = make(chan struct{}, 1), time.AfterFunc(keepAliveEvery, r.comment)
}

func (r *reply) comment() {
	r.mu.Lock()
	// The reply to an initialize cannot begin before it is known to open a session.
	possible, closed := r.streaming || r.open == nil && r.acceptsEvents(), r.closed
	r.mu.Unlock()
	if possible {
		r.add(queued{comment: true}, true)
	} else if !closed {
		r.keepAlive.Reset(keepAliveEvery)
	}
}

// send returns once the reply has been written or the client has gone, also if
// another goroutine was first to call it.
func (r *reply) send() {
	r.once.Do(func() {
		defer r.discard()
		for begun := false; ; {
			select {
			case <-r.wake:
			case <-r.r.Context().Done():
			}
			if r.r.Context().Err() != nil {
				r.tellShutOut(begun)
				if begun {
					r.askToRenew()
				}
				return
			}
			queue, streaming, closed := r.take()
			if !streaming {
				r.writeWhole(queue)
				return
			}
			if !r.writeEvents(queue, !begun) || closed {
				return
			}
			begun = true
			r.keepAlive.Reset(keepAliveEvery)
		}
	})
}

// tellShutOut answers a request that ended with its caller's credential. The status
// is not 401, on which a client would sign in and repeat the call.
func (r *reply) tellShutOut(begun bool) {
	if !errors.Is(context.Cause(r.r.Context()), access.ErrShutOut) || !r.requestID.Valid() && !r.batch {
		return
	}
	reason := access.ErrShutOut.Error() + ", so the request was cancelled. It may still have taken effect."
	if begun {
		r.write(wire.AppendEvent(nil, wire.Error(r.requestID, wire.CodeInvalidRequest, "decklog: "+reason).Raw))
	} else {
		r.refuse(http.StatusOK, r.requestID, reason)
	}
}

// writeWhole writes a reply that is answers alone, or nothing.
func (r *reply) writeWhole(queue []queued) {
	defer r.written(queue)
	var first queued
	if len(queue) > 0 {
		first = queue[0]
	}
	var answers [][]byte
	for _, d := range queue {
		if r.batch && (d.ID.Valid() || d.IsBatch() && len(queue) > 1) {
			for _, answer := range d.Messages() {
				answers = append(answers, answer.Raw)
			}
		}
	}
	h, body := r.w.Header(), first.Raw
	switch {
	case first.Rejection != nil:
		body, h["Content-Type"] = first.Rejection.Body, first.Header["Content-Type"]
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Content-Security-Policy", "sandbox") // it shares an origin with the dashboard
	case answers != nil:
		body, h["Content-Type"] = wire.Batch(answers), jsonType
	case body != nil || first.spool != nil:
		h["Content-Type"] = jsonType
	case first.Status == http.StatusOK && wire.AcceptsEvents(r.r.Header): // a cancelled call gets a stream with nothing in it
		h["Content-Type"] = eventsType
	}
	if first.spool == nil {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	r.writeHeader(cmp.Or(first.Status, http.StatusAccepted), first.Header, first.Result != nil)
	_ = r.write(body) && r.writeSpool(first.spool)
}

// writeEvents passes on the server's events byte for byte, unless the guard has edited them.
func (r *reply) writeEvents(queue []queued, begin bool) bool {
	defer r.written(queue)
	if begin {
		h := r.w.Header()
		h["Content-Type"], h["Cache-Control"], h["X-Accel-Buffering"] = eventsType, []string{"no-cache, no-transform"}, []string{"no"}
		r.writeHeader(http.StatusOK, queue[0].Header, true)
	}
	for _, d := range queue {
		if d.Notification != nil && !r.write(wire.AppendEvent(nil, d.Notification)) || !r.write(event(d)) || !r.writeSpool(d.spool) {
			return false
		}
		if d.Event != nil && d.Event.ID != nil {
			r.lastEventID = string(d.Event.ID)
		}
	}
	control := http.NewResponseController(r.w)
	return control.Flush() == nil && control.SetWriteDeadline(time.Time{}) == nil
}

func event(d queued) []byte {
	switch e := d.Event; {
	case e != nil && (!e.IsMessage() || len(d.Raw) == len(e.Data) && &d.Raw[0] == &e.Data[0]):
		return e.Raw
	case e != nil:
		return e.WithData(d.Raw)
	case d.Raw != nil:
		return wire.AppendEvent(nil, d.Raw)
	case d.comment:
		return []byte(wire.KeepAlive)
	}
	return nil
}

// writeHeader passes on of the server's what MCP gives a meaning to. Its cookies,
// challenges and CORS are about its own address, not ours.
func (r *reply) writeHeader(status int, from http.Header, succeeded bool) {
	h := r.w.Header()
	for name, values := range from {
		if name != wire.HeaderSession && strings.HasPrefix(name, "Mcp-") || name == "Retry-After" || name == "Allow" {
			h[name] = values
		}
	}
	if r.open != nil && succeeded {
		r.sessionID = r.open()
	}
	if r.sessionID != "" && (r.open != nil || from[wire.HeaderSession] != nil) {
		h[wire.HeaderSession] = []string{r.sessionID}
	}
	r.w.WriteHeader(status)
}

// write does not let a client that has stopped reading hold a reply for ever.
func (r *reply) write(data []byte) bool {
	for len(data) > 0 {
		piece := data[:min(len(data), writePiece)]
		_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(writeWait)) // if it fails, so does the write
		if _, err := r.w.Write(piece); err != nil {
			return false
		}
		data = data[len(piece):]
	}
	return true
}

func (r *reply) writeSpool(s io.Reader) bool {
	if s == nil {
		return true
	}
	for piece := make([]byte, writePiece); ; {
		n, err := s.Read(piece)
		if !r.write(piece[:n]) || err != nil {
			return err == io.EOF
		}
	}
}

// refuse answers a request that the relay will not see.
func (r *reply) refuse(status int, id wire.ID, reason string) {
	code := wire.CodeInvalidRequest
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		code = wire.CodeInternalError
		r.w.Header().Set("Retry-After", "1")
	}
	r.w.Header()["Content-Type"] = jsonType
	r.w.WriteHeader(status)
	r.write(wire.Error(id, code, "decklog: "+reason).Raw)
}
