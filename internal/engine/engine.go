// Package engine puts a guard together with its store, journal and keys, and
// runs the chores that every process shares. Each front door opens one.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine/telemetry"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/record/sealed"
	"github.com/decklog/decklog/internal/record/sink"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

const sweepInterval = time.Minute

// Options say where an engine keeps its state, and under which rules it starts.
type Options struct {
	Home      home.Home
	Config    *config.Config
	Overrides policy.Overrides
	// Workspaces are those whose trails note this configuration.
	Workspaces []string
	Log        *slog.Logger
	// Dashboard is the URL of the one that this process serves, unless dashboard_url says otherwise.
	Dashboard string
	// Brief is for a process that handles one event. It runs no chores, and follows no changes.
	Brief bool
	// Metrics makes the engine count calls for Prometheus.
	Metrics bool
	// CheckReload, if set, can refuse a changed configuration before any of it is applied.
	CheckReload func(*config.Config) error
}

// Engine is a guard and everything behind it.
type Engine struct {
	Guard    *guard.Guard
	Store    *store.Store
	Recorder *calllog.Recorder
	Key      home.Key
	Sinks    *sink.Shippers
	Counts   *telemetry.Counts // nil without Options.Metrics
	// Scans is held to read a whole log or trail, so that cores and the store's
	// connections are left for tool calls.
	Scans *fair.Semaphore

	options    Options
	observer   *telemetry.Observer // nil when there is nothing to report to
	newPolicy  chan struct{}       // signals that unnoted has grown
	stopChores context.CancelFunc
	chores     sync.WaitGroup

	reloading sync.Mutex // guards onReload, and is held while a configuration is applied
	onReload  func(*config.Config)

	mu      sync.Mutex      // guards unnoted
	unnoted map[string]bool // workspaces whose trails may lack the policy in force
}

// Open does not need the store: while that is down, or the key file lost, reads
// pass and changes are refused.
func Open(o Options) (*Engine, error) {
	rules, err := policy.New(o.Config, o.Overrides)
	if err != nil {
		return nil, err
	}
	if err := o.Config.CheckEmptied(o.Home.Dir); err != nil {
		return nil, err
	}
	e := &Engine{Scans: fair.NewCPUSemaphore(), options: o, newPolicy: make(chan struct{}, 1), unnoted: make(map[string]bool)}
	if e.Store, e.Key, err = openKeyedStore(o); err != nil {
		return nil, err
	}
	e.Recorder, err = calllog.Open(calllog.Options{
		Journals: o.Home.Journals(), StoreID: e.Store.ID(), Store: e.Store, JSONL: o.Config.JSONL, Log: o.Log, Brief: o.Brief,
	})
	if err != nil {
		return nil, errors.Join(err, e.Store.Close())
	}
	parts := guard.Parts{
		Recorder: e.Recorder, Store: e.Store, Committer: admission.New(e.Store, o.Log),
		Approvals: approval.NewDesk(e.Store, e.Key), Keys: audit.NewKeys(e.Key), Log: o.Log,
		Sealer: definition.NewSealer(e.Key), Bodies: sealed.NewSealer(e.Key), Copies: filepath.Join(o.Home.Dir, "pins"),
		Hints: o.Home.Hints(o.Config.Path), Dashboard: o.Dashboard, Handover: handover.In(o.Home, e.Store.ID()),
	}
	if o.Metrics {
		e.Counts = telemetry.NewCounts()
	}
	if e.observer = telemetry.Open(e.Counts, o.Log); e.observer != nil {
		parts.Observer = e.observer
	}
	e.Sinks = sink.New(e.Store, telemetry.DialSink, o.Log)
	e.Guard = guard.New(parts, guard.Settings{Config: o.Config, Policy: rules})

	ctx, stop := context.WithCancel(context.Background())
	e.stopChores = stop
	if o.Brief {
		return e, nil
	}
	e.noteInForce(o.Config)
	e.NotePolicy(o.Workspaces...)
	e.Guard.KeepEndingAbandoned()
	e.Sinks.Configure(o.Config.Sinks)
	e.chores.Go(e.mentionStranded)
	e.chores.Go(func() { e.followConfig(ctx) })
	e.chores.Go(func() { e.notePolicies(ctx) })
	e.chores.Go(func() { e.sweep(ctx) })
	e.chores.Go(func() { e.keepSigning(ctx) })
	e.chores.Go(func() {
		_ = e.Store.NoteSinks(ctx, o.Config.Sinks...) // before anything is pruned; a shipper tries again
		retention.Keep(ctx, e.Store, o.Config.Retention, o.Log)
	})
	return e, nil
}

// Close drains what is queued for the store. Every call must have ended.
func (e *Engine) Close() error {
	e.stopChores()
	if e.observer != nil {
		e.chores.Go(e.observer.Close)
	}
	e.Guard.Close()
	e.Guard.Committer.Close()
	err := e.Recorder.Close()
	e.chores.Wait()
	e.signAtExit(err != nil || e.Guard.Committer.Down() || e.Recorder.Stats().StoreDown)
	e.Sinks.Close() // last, so that the last rows and their checkpoint go out
	return errors.Join(err, e.Store.Close())
}

func (e *Engine) sweep(ctx context.Context) {
	for wait.For(ctx, sweepInterval-rand.N(sweepInterval/2)) { // wrappers that started together must not connect together
		e.checkTrails(ctx)
		_ = e.Sweep(ctx) // the next round, or the next command, tries again
	}
}

// Sweep ends what has expired, and stores the marks that the home has kept.
func (e *Engine) Sweep(ctx context.Context) error {
	e.Store.SweepLocalCounts(ctx, clock.Steady())
	return errors.Join(e.Guard.Approvals.Sweep(ctx), e.Store.StoreLocalMarks(ctx))
}
