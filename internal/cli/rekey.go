package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

// keyFileWait is how long a check of the key file waits for a store that does not answer.
const keyFileWait = 3 * time.Second

// checkKeyFile stops a node with the wrong key file from starting. If the store
// is down the node starts, and the store refuses it on its return.
func checkKeyFile(ctx context.Context, s *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, keyFileWait)
	defer cancel()
	if admission.IsHalt(s.Usable(ctx)) {
		return usageErrorf("a gateway does not start with the wrong key file")
	}
	return nil
}

func (a *app) rekeyCommand() *cobra.Command {
	var oldFile string
	cmd := &cobra.Command{
		Use:   "rekey [--old FILE]",
		Short: "Hand the store to a new key file",
		Long: `A store takes changes only from processes that have its key file. When that file
is lost for good, run rekey once and restart them all. To replace one that you have,
move it away first, and name it with --old. Rekey makes a new file unless there is one, and notes the change in the
audit trail. Nodes that share the store each need a copy.

API keys, rows and the audit trail stay valid. Open approvals must be asked for
again, people sign in to the dashboard again, and every tool counts as changed
until 'decklog tools pin'. Checkpoints get a new public key. With --old, the old
key signs the change, and old checkpoints and 'decklog audit match' keep working;
without it they need the old public key and the old file.
Bodies that were sealed under the old file can no longer be revealed, and remote
servers need 'decklog login' again.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				path, err := a.keyPath()
				if err != nil {
					return err
				}
				atHand, err := a.oldKeys(cmd.Context(), s, oldFile, cmd.Flags().Changed("old"))
				if err != nil {
					return err
				}
				key, err := home.LoadOrCreateKey(path)
				if err != nil {
					return err
				}
				old, err := s.ReplaceKeyFile(cmd.Context(), key, call.User(), atHand...)
				if err != nil {
					return err
				}
				if old != "" && old != key.Fingerprint() {
					a.notef("The store belonged to the key file %s. Restart every process that uses the store, with the file %s. Then %s accepts the tools again.", old, path, a.hint("tools pin"))
				}
				_, err = fmt.Fprintf(a.stdout, "The store belongs to the key file %s.\n", key.Fingerprint())
				return err
			})
		},
	}
	cmd.Flags().StringVar(&oldFile, "old", "", "the store's key `FILE` until now, which then signs the change")
	return cmd
}

// oldKeys returns the key that is named, or else the home's own, which a new key_file leaves behind.
func (a *app) oldKeys(ctx context.Context, s *store.Store, file string, named bool) ([]home.Key, error) {
	if !named {
		file = a.home.KeyFile()
	}
	old, err := home.LoadKey(file)
	switch {
	case err != nil && named:
		return nil, err
	case err != nil:
		return nil, nil
	case named:
		fingerprint, err := s.KeyFingerprint(ctx)
		if err == nil && fingerprint != old.Fingerprint() {
			err = fmt.Errorf("%s is not the store's key file, so nothing was done: its fingerprint is %s, and the store's is %s", file, old.Fingerprint(), cmp.Or(fingerprint, "not noted until a server has run with its file"))
		}
		if err != nil {
			return nil, err
		}
	}
	return []home.Key{old}, nil
}
