package alert

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/decklog/decklog/internal/config"
)

// Stepper is one process's watcher of the first alert, on the test's clock.
type Stepper struct{ w *watcher }

func NewStepper(o Options, cfg *config.Config) Stepper {
	return Stepper{newWatcher(o, rand.Text(), cfg.Alerts[0], cfg.DashboardURL)}
}

func (s Stepper) Check(ctx context.Context, now time.Time) error { return s.w.check(ctx, now) }

func (s Stepper) Exit(ctx context.Context) { s.w.release(ctx) }
