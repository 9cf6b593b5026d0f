package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
)

const (
	probeWait = time.Second
	probeGap  = 100 * time.Millisecond // anyone may ask, and must not keep the store busy by it
)

var errCommitsFail = errors.New("the last commit to the audit trail failed")

// Readiness returns a check that fails while changes cannot be recorded. Its
// answer is from a probe that began after it was called, shared by all who wait.
func (e *Engine) Readiness() func(context.Context) error {
	var mu sync.Mutex // guards the rest, and is held during a probe
	var began, ended time.Time
	var last error
	return func(context.Context) error {
		asked := time.Now()
		mu.Lock()
		defer mu.Unlock()
		if began.After(asked) {
			return last
		}
		time.Sleep(time.Until(ended.Add(probeGap)))
		began = time.Now()
		err := e.probe()
		if err != nil && last == nil {
			e.options.Log.Warn("not ready, since changes cannot be recorded", "error", admission.Gist(err))
		}
		ended, last = time.Now(), err
		return err
	}
}

func (e *Engine) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), probeWait)
	defer cancel()
	err := e.Store.Writable(ctx)
	if err == nil && e.Guard.Committer.Down() {
		return errCommitsFail
	}
	return err
}
