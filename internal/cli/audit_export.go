package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print the whole chain as JSON Lines",
		Long: `Export prints every entry exactly as it is stored, oldest first. Take the
checkpoint before the export, so that the export holds all that it signs.`,
		Example: `  decklog audit export > audit.jsonl`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withTrail(cmd.Context(), func(t audit.Trail) error {
				return trackedTrail(a.newStreamProgress("Exported %d entries"), t).Export(cmd.Context(), a.stdout)
			})
		},
	}
}

func (a *app) auditCheckpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed note of the chain's size and root",
		Long: `Checkpoint verifies the chain and prints a signed note (a C2SP tlog-checkpoint)
that fixes every entry so far. Keep it where this machine cannot write.`,
		Example: `  decklog audit checkpoint > checkpoint.txt`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withKey(cmd.Context(), func(s *store.Store, _ home.Key) error {
				signed, err := s.Checkpoint(cmd.Context(), trackedTrail(a.newProgress(verifiedFormat), a.trail(s)))
				if err == nil {
					_, err = a.stdout.Write(signed)
				}
				return explainUnsigned(err)
			})
		},
	}
}

func (a *app) auditPubkeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pubkey",
		Short: "Print the key that checks this workspace's checkpoints",
		Long: `Pubkey prints the public key for 'audit verify --pubkey'. It is no secret, and it
stays the same for as long as the key file does. Each workspace has its own.
Its fingerprint is the SHA-256 of what this prints.`,
		Example: `  decklog audit pubkey > audit.pub`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withKey(cmd.Context(), func(_ *store.Store, key home.Key) error {
				public, err := audit.PublicKeyOf(key, a.workspace)
				if err != nil {
					return err
				}
				_, err = fmt.Fprintln(a.stdout, public)
				return err
			})
		},
	}
}
