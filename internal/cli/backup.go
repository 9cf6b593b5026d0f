package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

// lostWithKey is what a store loses with its key file.
const lostWithKey = "tools' pins, sign-ins to remote servers and 'audit match' on old entries are lost, and old checkpoints need the old public key"

func (a *app) backupCommand() *cobra.Command {
	var withKey bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the whole store to one file",
		Long: `Backup writes every workspace as it is at one moment, while calls go on. The file
restores into an empty store of either kind. With - it goes to standard output.

It leaves out sealed bodies, the inputs of open approvals, the configuration, the
archive and, unless you ask, the key file. Keep that file apart from the backup.`,
		Example: `  decklog backup monday.backup`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withStore(ctx, func(s *store.Store) error {
				key, keyFile, err := a.backupKey(ctx, s, withKey)
				if err != nil {
					return err
				}
				var contents store.Contents
				err = a.saveBackup(args[0], func(w io.Writer) (err error) {
					contents, err = s.BackUp(ctx, w, key, keyFile)
					return err
				})
				if err != nil {
					return fmt.Errorf("no backup was written to %s: %w", args[0], err)
				}
				a.notef("Backed up %s to %s.", describeContents(contents), args[0])
				if withKey {
					a.notef("It holds the key file: whoever reads it can sign checkpoints and use the sign-ins to remote servers.")
				} else {
					a.notef("The key file is not in it, so keep a copy of %s elsewhere. Without that, %s.", a.home.KeyPath(a.config.KeyFile), lostWithKey)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&withKey, "with-key", false, "put the key file in the backup too")
	return cmd
}

func describeContents(c store.Contents) string {
	return human.Count(c.Calls(), "call", "calls") + " and " + human.Count(c.Entries(), "audit entry", "audit entries")
}

// backupKey returns the store's key, or nil: a store that has lost it is still worth saving.
func (a *app) backupKey(ctx context.Context, s *store.Store, withKey bool) (_ *home.Key, file []byte, err error) {
	fingerprint, err := s.KeyFingerprint(ctx)
	if err != nil {
		return nil, nil, err
	}
	key, err := a.existingKey()
	if err == nil && fingerprint != "" && fingerprint != key.Fingerprint() {
		err = store.ErrOtherKeyFile
	}
	switch {
	case err != nil && withKey:
		return nil, nil, err
	case err != nil:
		a.notef("decklog: a restore will not be able to prove where this backup came from: %v", err)
		return nil, nil, nil
	case withKey:
		file, err = os.ReadFile(key.Path())
	}
	return &key, file, err
}

// saveBackup replaces only another backup, so that a slip cannot cost the store or the key file.
func (a *app) saveBackup(path string, write func(io.Writer) error) error {
	if path == "-" {
		if isTerminal(a.stdout) {
			return errors.New("standard output is a terminal")
		}
		return write(a.stdout)
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		old, err := os.Open(path)
		if err != nil {
			return err
		}
		isBackup := store.IsBackup(old)
		old.Close()
		if !isBackup {
			return errors.New("that file exists, and is not a backup")
		}
	}
	return replaceFileWithMode(path, 0o600, write)
}
