package upstream

import (
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	// steadyAfter is how long a process or a stream must last for earlier failures to be forgotten.
	steadyAfter = 10 * time.Second
)

// backoff spaces the starts of a process that keeps ending. After the first exit
// it restarts at once, and then the pause doubles.
type backoff struct {
	mu                  sync.Mutex // guards the rest
	failedAt, notBefore time.Time
	pause               time.Duration
}

// check returns an error while the process must not be started.
func (b *backoff) check() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left := time.Until(b.notBefore); left > 0 {
		return &guard.Unreached{Reason: "it keeps ending, and will be started again shortly", RetryAfter: left}
	}
	return nil
}

// fail notes the end of a process. Those that were running together count once.
func (b *backoff) fail(started time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if started.Before(b.failedAt) {
		return
	}
	if time.Since(b.notBefore) > steadyAfter {
		b.pause = 0
	}
	b.failedAt = time.Now()
	b.notBefore = b.failedAt.Add(b.pause)
	b.pause = min(max(2*b.pause, firstPause), longestPause)
}
