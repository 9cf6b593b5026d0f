package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/store"
)

// keyFileWait is how long serve's start waits for a store that does not answer.
const keyFileWait = 3 * time.Second

// checkKeyFile stops a node with the wrong key file from starting. If the store
// is down the node starts, and the store refuses it on its return.
func checkKeyFile(ctx context.Context, s *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, keyFileWait)
	defer cancel()
	if errors.Is(s.Usable(ctx), store.ErrOtherKeyFile) {
		return usageErrorf("a gateway does not start with the wrong key file")
	}
	return nil
}

func (a *app) rekeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rekey",
		Short: "Hand a PostgreSQL store to a new key file",
		Long: `A PostgreSQL store serves only nodes that have the key file of the first. When
that file is lost or has leaked, stop every node, put a new one in its place, and
run rekey once.

API keys, rows and the audit trail stay valid. Open approvals must be asked for
again, people sign in to the dashboard again, and every tool counts as changed
until 'decklog tools pin'. Checkpoints get a new public key; keep the old one for
old checkpoints. 'decklog audit match' needs the old file for old entries.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				key, err := a.existingKey()
				if err != nil {
					return err
				}
				old, err := s.ReplaceKeyFile(cmd.Context(), key.Fingerprint())
				if err != nil {
					return err
				}
				if old != "" && old != key.Fingerprint() {
					a.notef("The store belonged to the key file %s. Restart any node that still runs with it.", old)
				}
				_, err = fmt.Fprintf(a.stdout, "The store belongs to the key file %s.\n", key.Fingerprint())
				return err
			})
		},
	}
}
