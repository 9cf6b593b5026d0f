package relay

import "github.com/decklog/decklog/internal/wire"

// pauseClocks follows an elicitation. Outside a call's own response nothing says
// which call asks, so then it holds for all that are running.
func (r *Relay) pauseClocks(from *Exchange, question wire.ID) {
	key := question.Key()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.sent {
		asks := from == nil || from.outgoing.Listen || from == m.exchange
		if asks && m.flight != nil && m.questions[key] == nil && len(m.questions) < MaxOpen {
			if m.questions == nil {
				m.questions = map[string]func(){}
			}
			m.questions[key] = m.flight.Clock.Pause()
		}
	}
}

// restartClocks follows the answer to a request of the server's, or its cancellation.
func (r *Relay) restartClocks(question wire.ID) {
	key := question.Key()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.sent {
		if resume := m.questions[key]; resume != nil {
			delete(m.questions, key)
			resume()
		}
	}
}
