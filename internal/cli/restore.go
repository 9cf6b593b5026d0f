package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: `Restore fills the configured store, SQLite or PostgreSQL, which must be new or empty.
It is all or nothing, and refuses a file that is cut short or altered. Put the key
file in place first, and start nothing else on the store until it is done.

A restore is an entry in each workspace's audit trail. It voids the open approvals,
and lists the API keys that work, since any may have been revoked after the backup.
If this home has seen a longer trail, that is a break for a person to acknowledge.`,
		Example: `  decklog restore monday.backup
  decklog backup move.backup && decklog restore move.backup --config postgres.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.quietOnBreaks = true
			return a.withAnyStore(func(s *store.Store) error {
				r, err := a.restore(cmd.Context(), s, args[0])
				if errors.Is(err, store.ErrNotEmpty) {
					return fmt.Errorf("nothing was restored: the store %s is not empty. Name a new one as `store:`, or stop decklog and move this one away", s.ID())
				} else if err != nil {
					return fmt.Errorf("nothing was restored from %s: %w", args[0], err)
				}
				return a.reviewRestore(cmd.Context(), s, r)
			})
		},
	}
}

type restoration struct {
	store.Restored
	taken  time.Time
	proved bool // a key file that was here already wrote the backup
}

func (a *app) restore(ctx context.Context, s *store.Store, path string) (r restoration, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return r, errors.Unwrap(err)
	} else if !info.Mode().IsRegular() {
		return r, errors.New("it must be a regular file, since it is checked before it is used")
	}
	file, err := os.Open(path)
	if err != nil {
		return r, errors.Unwrap(err)
	}
	defer file.Close()
	b, err := store.OpenBackup(file, info.Size())
	if err != nil {
		return r, err
	}
	if _, err := home.Open(a.home.Dir); err != nil {
		return r, err
	}
	keyPath := a.home.KeyPath(a.config.KeyFile)
	key, err := home.LoadKey(keyPath)
	hadKey := err == nil
	if errors.Is(err, fs.ErrNotExist) && b.KeyFile != nil {
		defer func() {
			if err != nil {
				os.Remove(keyPath)
			}
		}()
		err = replaceFileWithMode(keyPath, 0o600, func(w io.Writer) error {
			_, err := w.Write(b.KeyFile)
			return err
		})
		if err != nil {
			return r, fmt.Errorf("write the key file %s: %w", keyPath, err)
		}
		key, err = home.LoadKey(keyPath)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if err == nil {
		if r.proved, err = b.Authenticate(key); err != nil {
			return r, err
		}
		if !r.proved && b.KeyFile != nil {
			return r, fmt.Errorf("it holds a key file, and %s is another; move that one away", keyPath)
		}
		if r.proved || b.Signer == "" {
			s.TrustKey(key)
		}
	}
	r.taken, r.proved = b.Taken, r.proved && hadKey
	r.Restored, err = s.Restore(ctx, b, a.workspace, call.User())
	return r, err
}

// reviewRestore signs the new entries, and tells what only a person can put right.
func (a *app) reviewRestore(ctx context.Context, s *store.Store, r restoration) error {
	fmt.Fprintf(a.stdout, "Restored %s into %s, as of %s.\nVoided %s. Pauses, pins, limits and blocked people are as they were then.\n",
		describeContents(r.Contents), human.Printable(s.ID()), localTime(r.taken), human.Count(r.Voided, "open approval", "open approvals"))
	for _, trail := range r.Trails {
		keys, err := s.Keys(ctx, trail.Workspace)
		if err != nil {
			return err
		}
		keys = slices.DeleteFunc(keys, func(k store.Key) bool { return !k.Revoked.IsZero() || k.Expired(time.Now()) })
		if len(keys) > 0 {
			fmt.Fprintf(a.stdout, "\nThese keys work in workspace %q. Revoke again any that was revoked after the backup:\n", trail.Workspace)
			if err := a.printKeys(keys...); err != nil {
				return err
			}
		}
	}
	if !r.proved {
		a.notef("The file is whole, but only a key file that was kept apart from it could prove who wrote it.")
	}
	_, keyErr := a.storeKey(ctx, s)
	if keyErr != nil {
		a.notef("decklog: changes will be refused: %v. After a rekey, %s.", keyErr, lostWithKey)
	}
	for _, trail := range r.Trails {
		if trail.Break != "" {
			a.notef("decklog: %s", human.Printable(a.hints().Break(trail.Workspace, trail.Break)))
			continue
		}
		if !trail.Checked {
			a.notef("This home has no checkpoint of workspace %q, so it cannot tell whether entries came after the backup. If you kept one, run `%s`.",
				trail.Workspace, a.hints().Command(trail.Workspace, "audit verify --checkpoint FILE"))
		}
		if keyErr == nil {
			if err := s.Sign(ctx, trail.Workspace); err != nil {
				return fmt.Errorf("the store is restored, but the trail of workspace %q is not signed: %w", trail.Workspace, err)
			}
		}
	}
	return nil
}
