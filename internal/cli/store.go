package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

// controlLockWait is far longer than a live decklog holds SQLite's lock.
const controlLockWait = 4 * time.Second

// withAnyStore runs work on the configured store, which its first use creates.
// That is only for commands that set something up.
func (a *app) withAnyStore(work func(*store.Store) error) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	s, err := engine.OpenStore(a.home, cfg, a.mentionBreak)
	if err != nil {
		return usageErrorf("%w", err)
	}
	defer s.Close()
	return work(s)
}

// withControls runs work on the configured store, which must exist. It takes
// in no rows first, since a pause or a denial cannot wait.
func (a *app) withControls(ctx context.Context, work func(*store.Store) error) error {
	return a.withAnyStore(func(s *store.Store) error {
		defer a.mentionStranded(s)
		s.LimitLockWait(controlLockWait)
		if err := s.Exists(ctx); err != nil {
			return explainNoStore(err)
		}
		defer a.watchForBlocker(ctx, s)()
		if err := s.Ready(ctx); err != nil {
			return err
		}
		a.checkTrail(ctx, s)
		return work(s)
	})
}

// watchForBlocker says who is in the way, if a command on PostgreSQL waits for a lock.
func (a *app) watchForBlocker(ctx context.Context, s *store.Store) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait.For(ctx, controlLockWait) {
			if blocker := s.Blocker(ctx, controlLockWait/2); blocker != "" {
				a.notef("decklog: not done yet: %s", blocker)
				return
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}

// withStore runs work on the configured store, which must exist, with the rows
// of ended processes in it.
func (a *app) withStore(ctx context.Context, work func(*store.Store) error) error {
	return a.withAnyStore(func(s *store.Store) error {
		a.mentionStranded(s)
		if err := s.Exists(ctx); errors.Is(err, store.ErrNoStore) {
			if s.WasRemoved() { // it may yet be put back, and its rows must wait for it
				return explainNoStore(err)
			}
			// Rows that a process left for this very store show that the place is right.
			if rows, recoverErr := calllog.Recover(ctx, a.home.Journals(), s.ID(), s); rows == 0 {
				return errors.Join(explainNoStore(err), recoverErr)
			}
			a.notef("decklog: there was no store at %s. A new one holds the calls that waited for it, and nothing else.", s.ID())
		} else if err != nil {
			return err
		}
		if err := s.Ready(ctx); err != nil {
			if !s.ReadAsIs(ctx) {
				return err
			}
			a.notef("decklog: the store is read as an older version left it: %v", err)
			return work(s)
		}
		a.checkTrail(ctx, s)
		a.endAbandoned(s)
		// A store that cannot be written can still be read.
		if _, err := calllog.Recover(ctx, a.home.Journals(), s.ID(), s); err != nil {
			a.notef("decklog: some calls may be missing: %v", err)
		}
		return work(s)
	})
}

// requireStore keeps the engine of a command that only reads from creating a
// store, or starting with the wrong key. A store that is out of reach may yet come back.
func (a *app) requireStore(ctx context.Context) error {
	err := a.withAnyStore(func(s *store.Store) error {
		ctx, cancel := context.WithTimeout(ctx, keyFileWait)
		defer cancel()
		if err := s.Exists(ctx); errors.Is(err, store.ErrNoStore) {
			return explainNoStore(err)
		}
		return nil
	})
	if err == nil {
		_, err = a.setUpKey(ctx)
	}
	return err
}

func explainNoStore(err error) error {
	if !errors.Is(err, store.ErrNoStore) {
		return err
	}
	return fmt.Errorf("%w, so nothing was done.\nA new home gets one from the first guarded call or 'decklog serve'; after 'decklog install', restart your agent and use a tool. "+
		"Otherwise give this command the --home and --config (or DECKLOG_HOME and DECKLOG_CONFIG) that the server runs with", err)
}

// hints words commands that find what this one found.
func (a *app) hints() home.Hints {
	h, err := home.Find(a.homeDir)
	if err != nil {
		return home.Hints{}
	}
	return h.Hints(config.Named(a.configFile))
}

// hint is a command for this one's store and workspace, set off for a sentence.
func (a *app) hint(args string) string { return "`" + a.hints().Command(a.workspace, args) + "`" }
