package retention

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/wait"
)

const (
	startDelay = time.Second // leaves the store to the process's first calls
	interval   = time.Minute // at most, between looks at whether anything is due
	grace      = time.Second // how long a pass may outlast its process's work
)

// Keep has the store remember r, then prunes whenever that is due and no other
// process is at it. It returns at most a second or two after ctx ends, and the
// store must stay open until then: a process that ends early still prunes
// once, or a home with only short-lived wrappers would never be pruned.
func Keep(ctx context.Context, s Store, r config.Retention, log *slog.Logger) {
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		wait.For(work, grace)
		stop()
	})()

	k := keeper{store: s, configured: r, log: log}
	wait.For(ctx, startDelay)
	for {
		k.report(k.pruneIfDue(work))
		if !rest(ctx) {
			return
		}
	}
}

// rest waits for the next look, and reports whether there is one. Looks are
// spread, so that wrappers which started together do not connect together. A
// jump of the clock ends the wait: the store must hear of one however brief.
func rest(ctx context.Context) bool {
	start, length := time.Now(), interval-rand.N(interval/2)
	for time.Since(start) < length && !clock.JumpedSince(start) {
		if !wait.For(ctx, time.Second) {
			return clock.JumpedSince(start)
		}
	}
	return true
}

type keeper struct {
	store      Store
	configured config.Retention // zero once the store has it
	log        *slog.Logger
	complaint  string // the last error logged
}

func (k *keeper) pruneIfDue(ctx context.Context) error {
	c, err := k.store.NoteClock(ctx)
	if err != nil {
		return err
	}
	if err := Remember(ctx, k.store, k.configured); err != nil {
		return err
	}
	// Said once, so that two processes with different files do not keep
	// overruling each other.
	k.configured = config.Retention{}

	now := c.Certain(c.Last.Wall)
	if due, err := k.due(ctx, now); err != nil || !due {
		return err
	}
	report, err := prune(ctx, k.store, now)
	if report.Unshipped > 0 {
		k.log.Warn("rows were pruned before a sink had them, since it is too far behind", "rows", report.Unshipped)
	}
	if errors.Is(err, errBusy) || ctx.Err() != nil {
		return nil
	}
	return err
}

// due only reads, so that a process with nothing to prune takes no lease.
func (k *keeper) due(ctx context.Context, now time.Time) (bool, error) {
	settings, sizeDue, err := k.store.Retention(ctx)
	if err != nil {
		return false, err
	}
	// A wait past the longest means that the clock was set back.
	if wait := time.Until(sizeDue); settings.MaxSize > 0 && (wait <= 0 || wait > maxSizeWait) {
		return true, nil
	}
	if settings.SealedAge > 0 {
		if expired, err := k.store.HasSealedBefore(ctx, now.Add(-settings.SealedAge)); err != nil || expired {
			return expired, err
		}
	}
	if settings.Age == 0 {
		return false, nil
	}
	expired, err := k.store.OldestCalls(ctx, now.Add(-settings.Age), 1)
	return len(expired) > 0, err
}

func (k *keeper) report(err error) {
	switch {
	case err == nil:
		k.complaint = ""
	case err.Error() != k.complaint && !errors.Is(err, context.Canceled):
		k.complaint = err.Error()
		k.log.Warn("old rows were not pruned; will try again", "error", err)
	}
}
