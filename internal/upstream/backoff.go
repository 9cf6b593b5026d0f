package upstream

import (
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	// steadyAfter is how long a process or a stream must last for earlier failures to be forgotten.
	steadyAfter = 10 * time.Second
)

// backoff spaces the starts of a process that keeps ending. After the first exit
// it restarts at once, and then the pause doubles. Each caller has its own pause,
// so that one who can end the process does not keep it from the others.
type backoff struct {
	mu       sync.Mutex // guards failures
	failures map[fair.Caller]failure
}

type failure struct {
	at, notBefore time.Time
	nextPause     time.Duration
}

// check returns an error while the caller must not have the process.
func (b *backoff) check(c fair.Caller) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f, failed := b.failures[c]; failed && time.Now().Before(f.notBefore) {
		return &guard.Unreached{Reason: "it keeps ending, and will be started again shortly", RetryAfter: time.Until(f.notBefore)}
	}
	return nil
}

// fail notes the end of a process. Of the callers who may have caused it, it is held
// against those who have seen the most such ends. Processes that ran together count once.
func (b *backoff) fail(started time.Time, suspects ...fair.Caller) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures == nil {
		b.failures = map[fair.Caller]failure{}
	}
	now := time.Now()
	maps.DeleteFunc(b.failures, func(_ fair.Caller, f failure) bool { return now.Sub(f.notBefore) > steadyAfter })
	var pause time.Duration
	for _, c := range suspects {
		pause = max(pause, b.failures[c].nextPause)
	}
	for _, c := range suspects {
		if f := b.failures[c]; f.nextPause == pause && !started.Before(f.at) {
			b.failures[c] = failure{now, now.Add(pause), min(max(2*pause, firstPause), longestPause)}
		}
	}
}
