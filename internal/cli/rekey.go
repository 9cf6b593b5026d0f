package cli

import (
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
	return &cobra.Command{
		Use:   "rekey",
		Short: "Hand the store to a new key file",
		Long: `A store takes changes only from processes that have its key file. When that file
is lost for good, run rekey once and restart them all. When it has leaked, move it
away first. Rekey makes a new file unless there is one, and notes the change in the
audit trail. Nodes that share the store each need a copy.

API keys, rows and the audit trail stay valid. Open approvals must be asked for
again, people sign in to the dashboard again, and every tool counts as changed
until 'decklog tools pin'. Checkpoints get a new public key; keep the old one for
old checkpoints. 'decklog audit match' needs the old file for old entries.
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
				key, err := home.LoadOrCreateKey(path)
				if err != nil {
					return err
				}
				old, err := s.ReplaceKeyFile(cmd.Context(), key.Fingerprint(), call.User())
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
}
