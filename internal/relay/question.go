package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/decklog/decklog/internal/wire"
)

var errUnanswered = errors.New("the client could not be asked")

// ShowsForms implements guard.Window. Outside a session nothing ties a legacy call to its handshake.
func (x *Exchange) ShowsForms(context.Context) bool {
	r := x.session.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	return x.session.showsForms && r.Sharing == Private
}

// Elicit implements guard.Window. The id cannot be guessed, or a server could put
// a harmless question of its own under it.
func (x *Exchange) Elicit(ctx context.Context, params []byte) ([]byte, error) {
	r := x.session.relay
	id, answer := r.questionPrefix()+rand.Text(), make(chan wire.Frame, 1)
	r.asked.Store(id, answer)
	defer r.asked.Delete(id)
	if !x.Client.Deliver(ours(http.StatusOK, wire.Request(wire.Quote(id), wire.MethodElicit, params))) {
		return nil, errUnanswered
	}
	select {
	case f := <-answer:
		if f.Error != nil {
			return nil, errUnanswered
		}
		return f.Result, nil
	case <-ctx.Done():
		x.Client.Deliver(ours(http.StatusOK, wire.Cancellation(wire.Quote(id), "the call no longer waits for this answer")))
		return nil, ctx.Err()
	}
}

func (r *Relay) questionPrefix() string { return r.prefix + "-ask-" }

// takeAnswer reports whether a client's response is to a question of ours, open or withdrawn.
func (r *Relay) takeAnswer(f wire.Frame) bool {
	id := wire.String(f.ID)
	if answer, open := r.asked.LoadAndDelete(id); open {
		answer.(chan wire.Frame) <- f
	}
	return strings.HasPrefix(id, r.questionPrefix())
}
