package alert

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
)

const (
	checkEvery = 2 * time.Second
	// The lease is renewed before each step, and no step outlasts it.
	leaseTerm   = 15 * time.Second
	stepTimeout = 10 * time.Second
	stopGrace   = time.Second
)

// watcher runs one alert, so that a slow webhook delays no other alert.
type watcher struct {
	config.Alert
	Options
	id, holder string
	dashboard  string
	webhook    Webhook

	stop    context.CancelFunc
	stopped chan struct{}
	wake    chan struct{} // has it check now

	leader     bool
	clock      clock.State // as of the last evaluation
	window     *window     // nil until this process evaluates calls
	outage     outage
	lastSeen   map[string]time.Time // by incident: when its condition last held
	checkBegan time.Time
	retry      backoff
	failing    bool // the last check failed, which has been logged
}

func newWatcher(o Options, holder string, a config.Alert, dashboard string) *watcher {
	o.Log = o.Log.With("alert", a.Name)
	w := &watcher{Alert: a, Options: o, id: identity(o.Key, o.Store.ID(), a), holder: holder, dashboard: dashboard, webhook: NewWebhook(a, o.Key)}
	w.wake = make(chan struct{}, 1)
	w.outage.file.path = filepath.Join(o.Dir, "alert-"+w.id+".json")
	return w
}

func (w *watcher) start() {
	ctx, stop := context.WithCancel(context.Background())
	w.stop, w.stopped = stop, make(chan struct{})
	go w.run(ctx)
}

func (w *watcher) run(stopping context.Context) {
	defer close(w.stopped)
	// Cutting off a delivery would make the next process repeat it.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(stopping, func() { time.AfterFunc(stopGrace, cancel) })

	tick := time.Tick(checkEvery)
	for stopping.Err() == nil {
		err := w.check(ctx, time.Now())
		if err != nil && !w.failing && stopping.Err() == nil {
			w.Log.Warn("an alert cannot be evaluated for now", "error", err)
		}
		w.failing = err != nil
		next := tick
		if retry := w.Store.LeaseRetry(); retry > 0 && err == nil && !w.leader && w.Kind != config.AlertUnstored {
			next = time.After(retry + rand.N(retry))
		}
		select {
		case <-next:
		case <-w.wake:
		case <-stopping.Done():
		}
	}
	w.release(ctx)
}

func (w *watcher) release(ctx context.Context) {
	if w.leader {
		_ = w.Store.ReleaseLease(ctx, "alert "+w.id, w.holder) // or else it runs out
	}
}

// check evaluates the alert and delivers what is due, if this process has the lease.
func (w *watcher) check(ctx context.Context, now time.Time) error {
	w.checkBegan = time.Now()
	if w.Kind == config.AlertUnstored {
		return w.checkOutage(ctx, now)
	}
	for step := w.evaluate; ; step = w.deliverStored {
		if more, err := w.leading(ctx, now, step); !more || err != nil {
			return err
		}
	}
}

// leading runs one step under the lease.
func (w *watcher) leading(ctx context.Context, now time.Time, step func(context.Context, time.Time) (bool, error)) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	w.leader, err = w.Store.TakeLease(ctx, "alert "+w.id, w.holder, leaseTerm)
	if !w.leader {
		w.window, w.lastSeen = nil, nil
		return false, err
	}
	return step(ctx, now)
}

func (w *watcher) evaluate(ctx context.Context, now time.Time) (due bool, err error) {
	if w.clock, err = w.Store.Clock(ctx); err != nil {
		return false, err
	}
	var found []Finding
	var calm time.Duration
	switch w.Kind {
	case config.AlertToolChanged:
		found, err = w.changedTools(ctx)
	case config.AlertApprovalPending:
		found, err = w.pendingApprovals(ctx, now.Add(-max(w.clock.Skew(), 0)))
	case config.AlertTrailBroken:
		found, err = w.brokenTrails(ctx)
	case config.AlertSinkLag:
		found, err = w.laggingSinks(ctx)
	default:
		found, err = w.badCalls(ctx, now)
		calm = min(w.Over/10, time.Minute) // so that a figure on the threshold does not flap
	}
	if err != nil {
		return false, err
	}
	if w.clock.Skew() != 0 {
		calm = max(calm, clock.Tolerance) // the trouble may only seem to be over
	}
	return w.reconcile(ctx, w.Store, found, now, calm)
}

func (w *watcher) deliverStored(ctx context.Context, now time.Time) (bool, error) {
	return w.deliverNext(ctx, w.Store, now)
}

// retire ends the incidents of a stopped alert that is no longer configured.
func (w *watcher) retire() {
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	var err error
	if w.Kind == config.AlertUnstored {
		err = w.holdingFile(ctx, func() error { return w.endIncidents(ctx, &w.outage.file) })
	} else {
		// The lease is left to run out, or a process that has yet to reload would fire again.
		_, err = w.leading(ctx, time.Now(), func(ctx context.Context, _ time.Time) (bool, error) {
			return false, w.endIncidents(ctx, w.Store)
		})
	}
	if err != nil {
		w.Log.Warn("a removed alert could not be resolved", "error", err)
	}
}
