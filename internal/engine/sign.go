package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

const (
	signEvery = 10 * time.Second
	signWait  = time.Second // at exit; a later process goes on from where it ends
)

// keepSigning checks the trails at the start, and signs what this process adds to them.
func (e *Engine) keepSigning(ctx context.Context) {
	e.checkTrails(ctx)
	for {
		select {
		case <-time.After(signEvery - rand.N(signEvery/2)):
		case <-e.Store.SigningDue():
		case <-ctx.Done():
			return
		}
		e.sign(ctx)
	}
}

// checkTrails finds a break even if this process writes nothing. The store logs it.
func (e *Engine) checkTrails(ctx context.Context) {
	for _, workspace := range e.options.Workspaces {
		_, _ = e.Store.CheckChain(ctx, workspace) // the next sweep tries again
	}
}

func (e *Engine) sign(ctx context.Context) {
	for _, workspace := range e.Store.TakeUnsigned() {
		err := e.Store.Sign(ctx, workspace)
		if _, broken := errors.AsType[*audit.Fault](err); err != nil && !broken {
			e.Store.SignLater(workspace) // calls report a store that fails
		}
	}
}

// signAtExit leaves a hook's entries to its chores. Closing the store notes their end.
func (e *Engine) signAtExit(storeFailed bool) {
	switch {
	case storeFailed:
		e.Store.TakeUnsigned() // so that nothing waits for it again
	case !e.options.Brief:
		ctx, cancel := context.WithTimeout(context.Background(), signWait)
		defer cancel()
		e.sign(ctx)
	}
}
