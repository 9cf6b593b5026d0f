package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read, sign and verify the audit trail",
		Long: `The audit trail is a hash chain of every call that may change something, every
approval, and every change of policy. It holds digests, never values. decklog signs
checkpoints as it runs, and keeps the newest in the home. Keep some elsewhere too:
only they show a home that was rolled back or rewritten with its store.`,
		Example: `  decklog audit verify
  decklog audit bundle --since 90d --out audit.zip
  decklog audit verify audit.zip --pubkey audit.pub`,
	}
	cmd.AddCommand(
		a.auditListCommand(), a.auditBundleCommand(), a.auditExportCommand(), a.auditCheckpointCommand(),
		a.auditPubkeyCommand(), a.auditVerifyCommand(), a.auditMatchCommand(), a.auditAcknowledgeCommand(),
	)
	return cmd
}

// withTrail runs work on the workspace's chain in the configured store.
func (a *app) withTrail(ctx context.Context, work func(audit.Trail) error) error {
	return a.withControls(ctx, func(s *store.Store) error { return work(a.trail(s)) })
}

func (a *app) trail(s *store.Store) audit.Trail { return audit.Trail{Store: s, Workspace: a.workspace} }
