package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

// A hook is too brief for chores, and must not delay its agent. So it starts a
// process for them, which ends when they are done.
const (
	choresEvery = time.Minute
	alertsAfter = 5 * time.Second // alerts and sinks run for this long after a hook
	sinksAfter  = time.Minute     // or this long, while a sink is behind
)

// choresStamp is the file whose time says when a hook last asked for chores.
func (a *app) choresStamp(cfg *config.Config) string {
	return filepath.Join(a.home.Hooks(), "chores-"+handover.Digest(cfg.Path+"\x00"+a.workspace))
}

func choresLock(stamp string) *flock.Flock {
	return flock.New(stamp+".lock", flock.SetPermissions(0o600))
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// followsCalls reports whether every hook leaves work for the chores.
func followsCalls(cfg *config.Config) bool { return len(cfg.Alerts)+len(cfg.Sinks) > 0 }

func (a *app) startChores(cfg *config.Config) {
	stamp := a.choresStamp(cfg)
	if last := modified(stamp); !followsCalls(cfg) && time.Since(last).Abs() < choresEvery && !modified(cfg.Path).After(last) {
		return
	}
	self, err := os.Executable()
	if err != nil || os.MkdirAll(a.home.Hooks(), 0o700) != nil || os.WriteFile(stamp, []byte("\n"), 0o600) != nil {
		return
	}
	lock := choresLock(stamp)
	free, _ := lock.TryLock()
	lock.Close()
	if !free {
		return
	}
	cmd := exec.Command(self, "hook", "claude-code", "--chores="+stamp, "--home", a.home.Dir, "--config="+a.configFile, "--workspace="+a.workspace)
	cmd.SysProcAttr = detached()
	if cmd.Start() == nil { // or else a later hook tries again
		_ = cmd.Process.Release()
	}
}

// doChores touches the home only while it holds the stamp's lock, so that a
// process which starts late does not bring back a home that was removed.
func (a *app) doChores(ctx context.Context, stamp string) error {
	for ctx.Err() == nil {
		lock := choresLock(stamp)
		if held, err := lock.TryLock(); !held {
			return err
		}
		follows, err := a.choresOnce(ctx, stamp)
		lock.Close()
		// A hook that came while we were closing has started no other process.
		if err != nil || !follows || time.Since(modified(stamp)).Abs() > alertsAfter {
			return err
		}
	}
	return nil
}

func (a *app) choresOnce(ctx context.Context, stamp string) (follows bool, err error) {
	if modified(stamp).IsZero() {
		return false, nil
	}
	cfg, err := hook.Configuration(a.home, a.configFile)
	if cfg == nil {
		return false, err
	}
	e, err := engine.Open(engine.Options{Home: a.home, Config: cfg, Workspaces: []string{a.workspace}, Log: engine.NewLog(a.stderr)})
	if err != nil {
		return false, err
	}
	_, err = calllog.Recover(ctx, a.home.Journals(), e.Store.ID(), e.Store)
	err = errors.Join(err, e.Sweep(ctx))
	for ctx.Err() == nil && workDue(ctx, e, stamp) {
		wait.For(ctx, time.Second)
		e.Store.SignLater(a.workspace) // for the hooks that came meanwhile
	}
	return followsCalls(e.Guard.Settings().Config), errors.Join(err, e.Close())
}

// workDue reports whether an alert or a sink may yet have something to send of what hooks did.
func workDue(ctx context.Context, e *engine.Engine, stamp string) bool {
	cfg, asked := e.Guard.Settings().Config, modified(stamp)
	if !followsCalls(cfg) || asked.IsZero() {
		return false
	}
	since := time.Since(asked).Abs()
	if since <= alertsAfter {
		return true
	}
	for _, lag := range e.Sinks.Lags() {
		if lag > 0 && since <= sinksAfter {
			return true
		}
	}
	if !slices.ContainsFunc(cfg.Alerts, func(a config.Alert) bool { return a.Kind == config.AlertApprovalPending && since <= a.Wait+alertsAfter }) {
		return false
	}
	waiting, _ := e.Store.WaitingApprovals(ctx, time.Now())
	return len(waiting) > 0
}

// endAbandoned gives their rows to the calls of agents that died, since no hook of theirs will.
func (a *app) endAbandoned(s *store.Store) {
	if len(handover.In(a.home, s.ID()).Abandoned(0)) == 0 {
		return
	}
	e, err := a.startEngine(engine.Options{Config: a.config, Brief: true})
	if err == nil {
		e.Guard.EndAbandoned(0)
		err = e.Close()
	}
	if err != nil {
		a.notef("decklog: some calls may be missing: %v", err)
	}
}
