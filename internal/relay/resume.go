package relay

import (
	"errors"
	"net/http"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// In a legacy session an HTTP client may resume a broken stream, so an answer may
// come on any of its streams, and more than once.

var errResumed = errors.New("the client has resumed the stream")

func (x *Exchange) resumes() bool {
	return x.session.relay.Sharing == Private && x.Header.Get(wire.HeaderLastEvent) != ""
}

// detached reports whether a call's answer can reach its client only on a later stream.
func (m *message) detached() bool {
	return m.call != nil && m.exchange.resumable.Load() && m.exchange.gone()
}

// suspend ends the client's response, and leaves a call to wait under its timeout.
func (x *Exchange) suspend() {
	x.resumable.Store(true)
	x.Client.Close()
	for i := range x.messages {
		if m := &x.messages[i]; m.call == nil {
			x.session.relay.setAside(m)
		}
	}
}

// setAside closes a request that has no timeout and no client. A later stream may still answer it.
func (r *Relay) setAside(m *message) {
	r.mu.Lock()
	taken := r.take(m)
	if taken {
		r.remember(m, m.replay())
	}
	r.mu.Unlock()
	if taken {
		m.settle(false)
	}
}

// endListening follows a GET. If a client cannot resume because the server has
// gone, its calls end now, on that stream.
func (x *Exchange) endListening(err error) {
	r := x.session.relay
	defer r.closeListener(x)
	rejection, rejected := errors.AsType[*upstream.Rejection](err)
	if err != nil && x.ctx.Err() == nil && x.resumes() && (!rejected || rejection.Status >= http.StatusInternalServerError) {
		for _, m := range r.find((*message).detached) {
			r.abandon(m, guard.ErrServerGone, nil)
		}
		r.mu.Lock()
		owes := len(r.backlog) > 0
		r.mu.Unlock()
		if owes {
			x.Receive(upstream.Incoming{Status: http.StatusOK, Stream: true})
			return
		}
	}
	x.report(err)
}
