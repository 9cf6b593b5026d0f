package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/human"
)

func (a *app) approveCommand() *cobra.Command {
	var yes, override bool
	var reason string
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a call run, once",
		Long: `Approve shows the call with its whole input and asks whether it may run. If the
agent is still waiting, the call runs now; otherwise it runs when the agent
repeats it exactly. With no terminal to ask on, it needs --yes.

A terminal does not count for a rule's by or count. With --override it approves in
place of all whom the rule asks for, and the audit trail says so.`,
		Example: `  decklog approvals approve 01KD9X5N3R8T2V6Y0B4C7F1HJM
  decklog approvals approve 01KD9X5N3R8T2V6Y0B4C7F1HJM --yes`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withDesk(ctx, true, func(desk *approval.Desk) error {
				shown, err := desk.Show(ctx, a.workspace, typedID(args[0]))
				if err != nil {
					return err
				}
				d := approval.Decision{Approve: true, By: call.User(), Override: override, Reason: reason, Digest: shown.Digest}
				// For one that it would refuse, Decide says why there is nothing to ask.
				if !yes && shown.Check(d, time.Now()) == nil {
					if err := a.askToApprove(ctx, shown); err != nil {
						return err
					}
				}
				return a.decide(ctx, desk, shown.ID, d)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without showing the input and asking")
	cmd.Flags().BoolVar(&override, "override", false, "stand in for the rule's by and count; the audit trail notes it")
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the audit trail")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the approval as JSON")
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	var reason string
	var takeBack bool
	cmd := &cobra.Command{
		Use:   "deny ID",
		Short: "Refuse a call",
		Long: `Deny refuses a pending call, or takes back an approval that has not been spent. The
same call is refused until the approval would have expired. If someone else
approved it in the last 5 seconds, they were first: that needs --take-back.`,
		Example: `  decklog approvals deny 01KD9X5N3R8T2V6Y0B4C7F1HJM --reason "wrong order"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withDesk(cmd.Context(), false, func(desk *approval.Desk) error {
				d := approval.Decision{By: call.User(), Reason: reason}
				if takeBack {
					d.Seen = approval.Approved
				}
				return a.decide(cmd.Context(), desk, typedID(args[0]), d)
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the agent; the audit trail keeps it")
	cmd.Flags().BoolVar(&takeBack, "take-back", false, "also if someone else has just approved it")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the approval as JSON")
	return cmd
}

func (a *app) decide(ctx context.Context, desk *approval.Desk, id string, d approval.Decision) error {
	decided, err := desk.Decide(ctx, a.workspace, id, d)
	switch {
	case errors.Is(err, approval.ErrLongReason):
		return usageErrorf("%w", err)
	case errors.Is(err, approval.ErrNotApprover):
		return fmt.Errorf("%w. A terminal is not one of them; --override approves in their place, and the audit trail says so", err)
	case errors.Is(err, approval.ErrDecided) && !d.Approve && decided.State == approval.Approved:
		return fmt.Errorf("%w; to take that back, add --take-back", err)
	case err != nil:
		return err
	case a.asJSON:
		return printJSON(a.stdout, decided)
	case d.Approve:
		_, err = fmt.Fprintf(a.stdout, "Approved %s: this call of %q may run once, until %s.\n", id, decided.Tool, localTime(decided.Expires))
	default:
		_, err = fmt.Fprintf(a.stdout, "Denied %s: this call of %q will not run.\n", id, decided.Tool)
		for _, v := range decided.Votes {
			if v.Approve {
				a.notef("That takes back the approval of %s.", human.Printable(v.Who()))
			}
		}
	}
	return err
}

// askToApprove returns nil only if a person saw the call and said yes.
func (a *app) askToApprove(ctx context.Context, shown approval.Shown) error {
	if !isTerminal(a.stdin) {
		return usageErrorf("there is no terminal to ask on: read the call with %s, then approve it with --yes", a.hint("approvals show "+shown.ID))
	}
	if err := printApproval(a.stderr, shown); err != nil {
		return err
	}
	// The tool is named again because a long input has scrolled it away.
	if a.saysYes(ctx, fmt.Sprintf("\nRun %q on %s with these arguments?", shown.Tool, serverPhrase(shown.Server))) {
		return nil
	}
	return fmt.Errorf("not approved; %s is still pending", shown.ID)
}
