package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditAcknowledgeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "acknowledge --reason TEXT",
		Short: "Accept a trail that lost or changed entries",
		Long: `When the trail no longer extends its newest checkpoint, as after a restore, decklog
voids the open approvals, signs nothing, and keeps saying so. Find out why first.
Acknowledge then notes the break, your name and your reason in the trail, and
signing resumes. Checkpoints of the lost entries go on failing.`,
		Example: `  decklog audit acknowledge --reason "restored Monday's backup after the disk failed"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(reason) == "" {
				return usageErrorf("give a --reason: the trail keeps it for the auditor")
			}
			a.quietOnBreaks = true
			return a.withKey(cmd.Context(), func(s *store.Store, _ home.Key) error {
				p := a.newProgress(verifiedFormat)
				problem, damaged, err := s.Acknowledge(cmd.Context(), trackedTrail(p, a.trail(s)), call.User(), reason)
				p.clear()
				switch {
				case err != nil:
					return err
				case problem == "":
					_, err = fmt.Fprintf(a.stdout, "Workspace %q has no break to acknowledge.\n", a.workspace)
					return err
				case damaged:
					a.notef("The entries do not link up among themselves, so verify goes on failing and nothing is signed. Only a backup from before the damage mends that.")
				}
				_, err = fmt.Fprintf(a.stdout, "Acknowledged: %s.\nKeys that were revoked, pauses and pins may have been undone too: review them.\n", human.Printable(problem))
				return err
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "what happened, as `TEXT` for the trail")
	return cmd
}

// mentionBreak is what a store is told to call.
func (a *app) mentionBreak(workspace, problem string) {
	if !a.quietOnBreaks {
		a.notef("decklog: %s", human.Printable(a.hints().Break(workspace, problem)))
	}
}

// checkTrail finds a break before a command shows or uses what a restore brought back.
func (a *app) checkTrail(ctx context.Context, s *store.Store) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = s.CheckChain(ctx, a.workspace) // the command itself reports a store that fails
}
