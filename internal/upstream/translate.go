package upstream

import (
	"context"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// A server that asks for a sign-in does not say which era it is of, and its client settles
// on the legacy one meanwhile. This is the one case in which decklog translates.

// translated returns a session for that client if the server turns out to be modern, and otherwise nil.
func (c *remoteConn) translated(ctx context.Context, initialize []byte) *session {
	// With no capabilities, the server asks nothing that a legacy client could not answer.
	s := &session{meta: wire.ModernMeta(wire.Get(initialize, "clientInfo"))}
	m, answer := c.own(wire.MethodDiscover, []byte("{}"))
	if c.postAsModern(ctx, m, s.meta) != nil || answer.Result == nil || !wire.ShowsModern(*answer) {
		return nil
	}
	s.capabilities = wire.Get(answer.Result, "capabilities")
	c.to.Receive(Incoming{Handshake: answer.Result})
	c.update(s, func() { c.session = s })
	c.log.Info("the server speaks only the modern revision, so the client's requests are translated until it restarts")
	return s
}

// postAsModern needs to change nothing in the answer, which only has more members than a legacy one.
func (c *remoteConn) postAsModern(ctx context.Context, m *Message, meta []byte) error {
	switch {
	case m.IsBatch():
		return &guard.Unreached{Reason: "it takes no batches"}
	case m.Method == wire.MethodPing && m.IsRequest():
		m.Response.Receive(Incoming{Frame: wire.Result(m.ID, []byte("{}"))})
		return nil
	case m.Cancels != nil && m.Cancels.hangUp != nil:
		m.Cancels.hangUp()
		return nil
	case !m.IsRequest():
		return nil
	}
	params := m.Params
	for key, value := range wire.Members(meta) {
		params = wire.SetMeta(params, string(key), value)
	}
	m.Frame = m.With("params", params)
	ctx, m.hangUp = context.WithCancel(ctx)
	defer m.hangUp()
	return c.post(ctx, m, new(session))
}
