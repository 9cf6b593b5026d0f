package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine/alert"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/retention"
)

const (
	policyNoteWait = 2 * time.Second // bounds one try at noting a policy, and spaces the tries
	maxUnnoted     = 100_000
)

// followConfig applies each new configuration, and runs its alerts and sinks.
func (e *Engine) followConfig(ctx context.Context) {
	log := e.options.Log
	alerts := alert.New(alert.Options{Store: e.Store, Stats: e.Recorder.Stats, Dir: e.options.Home.Dir, Key: e.Key, Log: log})
	defer alerts.Close()
	e.Guard.OnProposal(alerts.ApprovalOpened)
	alerts.Configure(e.options.Config)
	config.Watch(ctx, e.options.Config, func(cfg *config.Config) error {
		if err := e.reload(cfg); err != nil {
			return err
		}
		alerts.Configure(cfg)
		e.Sinks.Configure(cfg.Sinks)
		e.noteInForce(cfg)
		log.Info("the changed configuration is in force", "file", cfg.Path)
		if err := retention.Remember(ctx, e.Store, cfg.Retention); err != nil {
			log.Warn("the changed retention could not be stored, so the old one holds", "error", err)
		}
		e.NotePolicy(e.options.Workspaces...)
		return nil
	}, func(err error) { log.Warn(err.Error()) })
}

// noteInForce lets the next start know whether the file had rules.
func (e *Engine) noteInForce(cfg *config.Config) {
	dropped, err := cfg.NoteInForce(e.options.Home.Dir)
	if dropped {
		e.options.Log.Warn("the configuration had rules, and now has none", "file", cfg.Path)
	}
	if err != nil {
		e.options.Log.Warn("the home could not note whether the configuration has rules", "error", err)
	}
}

// reload changes nothing if it fails.
func (e *Engine) reload(cfg *config.Config) error {
	rules, err := policy.New(cfg, e.options.Overrides)
	if err != nil {
		return err
	}
	if e.options.CheckReload != nil {
		if err := e.options.CheckReload(cfg); err != nil {
			return fmt.Errorf("%s: %w", cfg.Path, err)
		}
	}
	e.reloading.Lock()
	defer e.reloading.Unlock()
	e.Guard.Configure(guard.Settings{Config: cfg, Policy: rules})
	if e.onReload != nil {
		e.onReload(cfg)
	}
	return nil
}

// OnReload calls apply with the configuration in force: now, so that it misses
// none, and after each reload, one call at a time. Once OnReload returns, the
// function that it replaces is not running and is not called again. apply may be nil.
func (e *Engine) OnReload(apply func(*config.Config)) {
	e.reloading.Lock()
	defer e.reloading.Unlock()
	e.onReload = apply
	if apply != nil {
		apply(e.Guard.Settings().Config)
	}
}

// NotePolicy has the trails of these workspaces note the configuration in force,
// unless they already do. It does not wait.
func (e *Engine) NotePolicy(workspaces ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, workspace := range workspaces {
		if len(e.unnoted) < maxUnnoted {
			e.unnoted[workspace] = true
		}
	}
	select {
	case e.newPolicy <- struct{}{}:
	default:
	}
}

// notePolicies keeps each trail's last word on the policy true, and keeps trying
// while the store is down.
func (e *Engine) notePolicies(ctx context.Context) {
	for {
		wake, retry := e.newPolicy, (<-chan time.Time)(nil)
		if !e.noteUnnoted() {
			wake, retry = nil, time.After(policyNoteWait)
		}
		select {
		case <-wake:
		case <-retry:
		case <-ctx.Done():
			if retry == nil {
				e.noteUnnoted() // a short run has a policy too
			}
			return
		}
	}
}

// noteUnnoted reports whether it noted them all. Close does not cut it short.
func (e *Engine) noteUnnoted() bool {
	ctx, cancel := context.WithTimeout(context.Background(), policyNoteWait)
	defer cancel()
	e.mu.Lock()
	workspaces := slices.Collect(maps.Keys(e.unnoted))
	clear(e.unnoted)
	e.mu.Unlock()

	cfg := e.Guard.Settings().Config
	event := audit.Event{Time: time.Now(), Actor: call.User(), Subject: cfg.Path, Policy: e.Guard.Keys.Bytes("policy", cfg.Source)}
	text := cfg.PolicyText(redact.Text)
	failed := slices.DeleteFunc(workspaces, func(workspace string) bool { return e.Store.NotePolicy(ctx, workspace, event, text) == nil })
	if len(failed) > 0 {
		e.NotePolicy(failed...)
	}
	return len(failed) == 0
}
