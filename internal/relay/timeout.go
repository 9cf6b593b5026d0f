package relay

import (
	"slices"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

// maxElicitation is how long in all a call's clock stands still while its server asks a person.
const maxElicitation = 10 * time.Minute

// clock times a call that is at the server. The relay's lock guards it.
type clock struct {
	timer     *time.Timer
	deadline  time.Time
	questions []string      // the ids of the server's elicitations that are open
	stoppedAt time.Time     // while there are any
	stood     time.Duration // before that
}

func (c *clock) start(timeout time.Duration, expire func()) {
	c.deadline, c.timer = time.Now().Add(timeout), time.AfterFunc(timeout, expire)
}

func (c *clock) stop() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *clock) pause(question string) {
	if c.timer == nil || len(c.questions) >= MaxOpen {
		return
	}
	if c.questions = append(c.questions, question); len(c.questions) == 1 {
		c.stoppedAt = time.Now()
		c.timer.Reset(time.Until(c.deadline) + maxElicitation - c.stood)
	}
}

func (c *clock) resume(question string) {
	i := slices.Index(c.questions, question)
	if i < 0 {
		return
	}
	if c.questions = slices.Delete(c.questions, i, i+1); len(c.questions) == 0 {
		stood := min(time.Since(c.stoppedAt), maxElicitation-c.stood)
		c.deadline, c.stood = c.deadline.Add(stood), c.stood+stood
		c.timer.Reset(time.Until(c.deadline))
	}
}

// pauseClocks follows an elicitation. Outside a call's own response nothing says
// which call asks, so then it holds for all that are running.
func (r *Relay) pauseClocks(from *Exchange, question wire.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.sent {
		if from == nil || from.outgoing.Listen || from == m.exchange {
			m.clock.pause(question.Key())
		}
	}
}

// restartClocks follows the answer to a request of the server's, or its cancellation.
func (r *Relay) restartClocks(question wire.ID) {
	key := question.Key()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.sent {
		m.clock.resume(key)
	}
}
