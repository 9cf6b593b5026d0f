package engine

import (
	"context"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/alert"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/policy"
	"github.com/decklog/decklog/internal/retention"
)

// policyNoteWait bounds one try at noting a policy, and spaces the tries.
const policyNoteWait = 2 * time.Second

// followConfig applies each new configuration, and runs its alerts.
func (e *Engine) followConfig(ctx context.Context) {
	log := e.options.Log
	alerts := alert.New(alert.Options{Store: e.Store, Stats: e.Recorder.Stats, Dir: e.options.Home.Dir, Key: e.Key, Log: log})
	defer alerts.Close()
	alerts.Configure(e.options.Config)
	config.Watch(ctx, e.options.Config, func(cfg *config.Config) error {
		rules, err := policy.New(cfg, e.options.Overrides)
		if err != nil {
			return err
		}
		e.Guard.Configure(guard.Settings{Config: cfg, Policy: rules})
		alerts.Configure(cfg)
		log.Info("the changed configuration is in force", "file", cfg.Path)
		if err := retention.Remember(ctx, e.Store, cfg.Retention); err != nil {
			log.Warn("the changed retention could not be stored, so the old one holds", "error", err)
		}
		select {
		case e.newPolicy <- struct{}{}:
		default:
		}
		return nil
	}, func(err error) { log.Warn(err.Error()) })
}

// notePolicies keeps the trail's last word on the policy true, and keeps trying
// while the store is down.
func (e *Engine) notePolicies(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if e.notePolicy() != nil {
			retry = time.After(policyNoteWait)
		}
		select {
		case <-e.newPolicy:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// notePolicy is not cut short by Close, for a short run has a policy too.
func (e *Engine) notePolicy() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), policyNoteWait)
	defer cancel()
	cfg := e.Guard.Settings().Config
	event := audit.Event{Time: time.Now(), Actor: call.User(), Subject: cfg.Path, Policy: e.Guard.Keys.Bytes("policy", cfg.Source)}
	for _, workspace := range e.options.Workspaces {
		err = errors.Join(err, e.Store.NotePolicy(ctx, workspace, event))
	}
	return err
}
