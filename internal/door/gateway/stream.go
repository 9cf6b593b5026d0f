package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// get relays a stream that the client opens for the server's own messages, or to resume another.
func (x *exchange) get() {
	if !x.enter(wire.Frame{}, "") {
		return
	}
	defer x.leave()
	defer x.bind()()
	s := x.session
	defer s.unlisten(&x.reply)
	resuming := s.id != "" && x.r.Header.Get(wire.HeaderLastEvent) != ""
	released := resuming && s.release()

	resp, err := x.upstream.send(x.ctx, http.MethodGet, x.header(), nil)
	// The server takes a moment to notice that we have let go.
	for try := 0; released && err == nil && resp.StatusCode == http.StatusConflict && try < 20; try++ {
		resp.Body.Close()
		time.Sleep(50 * time.Millisecond)
		resp, err = x.upstream.send(x.ctx, http.MethodGet, x.header(), nil)
	}
	if err == nil {
		defer resp.Body.Close()
		err = x.relay(resp)
	}
	if err == nil || x.ctx.Err() != nil {
		return
	}
	if resuming && x.reply.status.Load() == 0 {
		s.abortCalls(guard.ErrServerGone, (*request).detached)
		if s.owes() && x.reply.stream(nil, nil) {
			s.listen(&x.reply)
		}
	}
	if x.reply.status.Load() == 0 {
		x.reply.refuse(http.StatusBadGateway, nil, err.Error())
	}
}

// delete ends a session, unless the server says that it does not end them.
func (x *exchange) delete() {
	if !x.enter(wire.Frame{}, "") {
		return
	}
	defer x.leave()
	defer x.bind()()
	s := x.session
	if s.id != "" {
		s.abortCalls(context.Canceled, func(*request) bool { return true })
	}
	resp, err := x.upstream.send(x.ctx, http.MethodDelete, x.header(), nil)
	if s.id != "" && (err != nil || resp.StatusCode != http.StatusMethodNotAllowed) {
		s.end(context.Canceled)
	}
	if err == nil {
		defer resp.Body.Close()
		err = x.relay(resp)
	}
	if err != nil {
		x.reply.refuse(http.StatusBadGateway, nil, err.Error())
	}
}
