package relay

import (
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/wire"
)

// fewOpen is how many requests a caller can have at a shared process that others have filled.
const fewOpen = 16

// charged reports whether a request counts against its caller's share of a shared process. Ours do not.
func (m *message) charged() bool {
	return m.exchange.session.relay.Sharing == Multiplexed && m.reply == nil
}

// Awaited returns the callers who wait for an answer of the server's.
func (r *Relay) Awaited() (callers []fair.Caller) {
	for _, m := range r.find(func(m *message) bool { return m.sentID != nil && m.Method != wire.MethodListen }) {
		callers = append(callers, m.exchange.session.caller)
	}
	return callers
}

// Dismiss is Abort for all the session's requests, subscriptions too.
func (s *Session) Dismiss(cause error) {
	for _, m := range s.requests() {
		s.relay.abandon(m, cause, saying("cancelled"))
	}
}
