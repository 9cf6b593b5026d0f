package upstream

import (
	"context"

	"github.com/decklog/decklog/internal/wire"
)

// Local is a stateless server inside this process: a function that answers a request.
type Local func(ctx context.Context, request wire.Frame) wire.Frame

// Send works on the answer until the message's context ends.
func (answer Local) Send(m *Message) {
	if m.Listen {
		m.Response.End(errNoListening)
		return
	}
	m.start(func() {
		for _, part := range m.Messages() {
			if part.IsRequest() {
				m.Response.Receive(Incoming{Frame: answer(m.Context, part)})
			}
		}
		m.Response.End(nil)
	})
}

// SessionID is empty, since it keeps no sessions.
func (Local) SessionID() string { return "" }

// Close has nothing to end.
func (Local) Close(context.Context) {}
