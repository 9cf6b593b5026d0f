// Package alert watches the store for the configured conditions, and tells a
// webhook once when each begins and once when it ends.
package alert

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Store is what alerts read, in every workspace, and where they keep their state.
type Store interface {
	incidentStore
	ID() string
	TakeLease(ctx context.Context, name, holder string, term time.Duration) (bool, error)
	ReleaseLease(ctx context.Context, name, holder string) error
	// LeaseRetry is the least time between two tries at a lease that another has.
	LeaseRetry() time.Duration
	Clock(ctx context.Context) (clock.State, error)

	// PositionBefore returns a point in the order of storing that precedes the
	// calls which ended after a time.
	PositionBefore(ctx context.Context, ended time.Time) (int64, error)
	// AllCallsAfter returns some calls stored after a point, and the point to go
	// on from, which is the same only when there are no more.
	AllCallsAfter(ctx context.Context, after int64) ([]*calllog.Row, int64, error)
	ChangedTools(ctx context.Context) ([]ChangedTool, error)
	// BrokenTrails returns the workspaces with a break that nobody has acknowledged.
	BrokenTrails(ctx context.Context) ([]string, error)
	SinkLag(ctx context.Context, sink string) (time.Duration, error)
	WaitingApprovals(ctx context.Context, now time.Time) ([]approval.Approval, error)
	// DisplayName returns the name of a key or person, or "".
	DisplayName(ctx context.Context, workspace, id string) (string, error)
}

// ChangedTool is a tool whose definition differs from its pin.
type ChangedTool struct {
	Workspace, Server, Name string
	At                      time.Time
}

// Options are what alerts work with.
type Options struct {
	Store Store
	Stats func() calllog.Stats // of this process's recorder
	Dir   string               // the home, for the state of alerts on the store itself
	Key   home.Key
	Log   *slog.Logger
}

// Watchers runs the alerts of the configuration in force. With none it runs nothing.
type Watchers struct {
	options Options
	holder  string

	running []*watcher
	current atomic.Pointer[[]*watcher] // a copy of running, for any goroutine
}

// New returns Watchers with no alert yet. One goroutine at a time may use it.
func New(o Options) *Watchers { return &Watchers{options: o, holder: rand.Text()} }

// Configure stops the alerts that cfg changed or dropped, and starts its new ones.
// An alert that is dropped while it fires is resolved, also if no process ran then.
func (ws *Watchers) Configure(cfg *config.Config) {
	var next []*watcher
	for _, a := range cfg.Alerts {
		i := slices.IndexFunc(ws.running, func(w *watcher) bool {
			return w.dashboard == cfg.DashboardURL && reflect.DeepEqual(w.Alert, a)
		})
		if i < 0 {
			next = append(next, newWatcher(ws.options, ws.holder, a, cfg.DashboardURL))
			continue
		}
		next, ws.running = append(next, ws.running[i]), slices.Delete(ws.running, i, i+1)
	}
	old := ws.running
	ws.Close() // first, for a changed alert inherits its lease and incidents
	for _, w := range next {
		if w.stop == nil {
			w.start()
		}
	}
	ws.running = next
	ws.current.Store(new(slices.Clone(next)))

	for _, a := range ws.options.removedSince(cfg) {
		w := newWatcher(ws.options, ws.holder, a, cfg.DashboardURL)
		if !slices.ContainsFunc(old, func(o *watcher) bool { return o.id == w.id }) {
			old = append(old, w)
		}
	}
	var retiring sync.WaitGroup
	for _, w := range old {
		if !slices.ContainsFunc(next, func(n *watcher) bool { return n.id == w.id }) {
			retiring.Go(w.retire)
		}
	}
	retiring.Wait()
}

// ApprovalOpened has the alerts on approvals checked at once. Any goroutine may call it.
func (ws *Watchers) ApprovalOpened() {
	current := ws.current.Load()
	if current == nil {
		return
	}
	for _, w := range *current {
		if w.Kind == config.AlertApprovalPending {
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
}

// Close stops every alert. A delivery under way gets a moment to finish.
func (ws *Watchers) Close() {
	for _, w := range ws.running {
		w.stop()
	}
	for _, w := range ws.running {
		<-w.stopped
	}
	ws.running = nil
}

// identity names an alert in the store without giving its webhook away.
// Processes whose alerts have the same identity share one lease and one state.
func identity(key home.Key, storeID string, a config.Alert) string {
	purpose := "alert\x00" + a.Name + "\x00" + string(a.Kind) + "\x00" + a.Webhook
	if a.Kind == config.AlertUnstored { // a home may serve several stores
		purpose += "\x00" + storeID
	}
	return hex.EncodeToString(key.Derive(purpose)[:12])
}
