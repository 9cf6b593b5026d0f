package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "approvals",
		SuggestFor: []string{"approve", "deny"},
		Short:      "See and decide the calls that wait for a person",
		Long: `A call under an approval rule does not reach its server until someone approves it.
An approval covers one exact input, runs once, and expires.`,
		Example: `  decklog approvals list
  decklog approvals approve 01KD9X5N3R8T2V6Y0B4C7F1HJM`,
	}
	cmd.AddCommand(a.approvalsListCommand(), a.approvalsShowCommand(), a.approveCommand(), a.denyCommand())
	return cmd
}

func (a *app) approvalsListCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the pending approvals, newest first",
		Long:  `List shows the approvals that wait for a decision, newest first and without their inputs.`,
		Example: `  decklog approvals list
  decklog approvals list --all --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withDesk(cmd.Context(), false, func(desk *approval.Desk) error {
				return a.listApprovals(cmd.Context(), desk, all)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list the approved, denied, spent and expired ones")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	return cmd
}

func (a *app) listApprovals(ctx context.Context, desk *approval.Desk, all bool) error {
	t := newTable(a.stdout, "ID", "STATE", "SERVER", "TOOL", "EFFECT", "CALLER", "OPENED", "EXPIRES")
	filter := approval.Filter{Workspace: a.workspace, All: all}
	for {
		page, err := desk.List(ctx, filter)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		err = printList(a, t, page, func(p approval.Approval) []string {
			return []string{p.ID, string(p.State), p.Server, p.Tool, string(p.Effect), p.Asker.Who(), localTime(p.Created), localTime(p.Expires)}
		})
		if err != nil {
			return err
		}
		filter.Before = page[len(page)-1].ID
	}
	switch {
	case a.asJSON || t.rows > 0:
	case all:
		a.notef("There are no approvals.")
	default:
		a.notef("No approvals are pending.")
	}
	return nil
}

func (a *app) approvalsShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show an approval with its whole input",
		Long: `Show prints an approval and, while it is open, the whole input that it covers.
Nothing is masked or cut. Keys are sorted, numbers keep every digit, and control
and invisible characters appear as \u escapes.`,
		Example: `  decklog approvals show 01KD9X5N3R8T2V6Y0B4C7F1HJM`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withDesk(cmd.Context(), true, func(desk *approval.Desk) error {
				shown, err := desk.Show(cmd.Context(), a.workspace, typedID(args[0]))
				if err != nil {
					return err
				}
				if a.asJSON {
					return printJSON(a.stdout, shown)
				}
				return printApproval(a.stdout, shown)
			})
		},
	}
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print one JSON object")
	return cmd
}

// withDesk runs work on the configured store's approvals. Only work that opens
// their inputs needs the key. It sweeps afterwards, so that what expired, or was
// just denied, is erased with no process running.
func (a *app) withDesk(ctx context.Context, opensInputs bool, work func(*approval.Desk) error) error {
	return a.withControls(ctx, func(s *store.Store) (err error) {
		var key home.Key
		if opensInputs {
			if key, err = a.storeKey(ctx, s); err != nil {
				return err
			}
		}
		desk := approval.NewDesk(s, key)
		err = work(desk)
		switch {
		case errors.Is(err, approval.ErrNotFound):
			return fmt.Errorf("%w in workspace %q of %s; %s shows the ids there. Give it the --home, --config and --workspace that the server runs with",
				err, a.workspace, s.ID(), a.hint("approvals list"))
		case errors.Is(err, context.DeadlineExceeded):
			return err // a sweep would wait as long again
		}
		if err := desk.Sweep(ctx); err != nil && ctx.Err() == nil {
			a.notef("decklog: %v", err)
		}
		return err
	})
}

// typedID forgives the spaces and the case of an id that was pasted or typed, and
// the kind in front of one from a row's records.
func typedID(typed string) string {
	return strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(typed)), "APPROVAL:")
}

func decided(v approval.Vote) string {
	switch {
	case v.Override:
		return "overridden by"
	case v.Approve:
		return "approved by"
	}
	return "denied by"
}

func printApproval(w io.Writer, s approval.Shown) error {
	fields := []field{
		{"id", s.ID},
		{"state", string(s.State)},
		{"server", s.Server},
		{"tool", s.Tool},
		{"effect", string(s.Effect)},
		{"caller", s.Caller},
		{"caller name", s.CallerName},
		{"rule", s.Rule},
		{"call", s.Call},
		{"opened", localTime(s.Created)},
		{"expires", localTime(s.Expires)},
		{"needs", s.Quorum.String()},
		{"repeats", s.Repeats},
		{"used by", s.UsedBy},
		{"decided", localTime(s.Decided)},
		{"decided by", s.DecidedBy},
		{"reason", s.Reason},
		{"digest", string(s.Digest)},
	}
	if s.State.Open() {
		fields = append(fields, field{"agent waits", strconv.FormatBool(s.Waiting)}, field{"refused", string(s.Refused)})
	}
	for _, v := range s.Votes {
		fields = append(fields, field{decided(v), v.Who() + " at " + localTime(v.Time)})
	}
	fields = append(fields, field{"description", s.Help.Description})
	for _, argument := range s.Help.Arguments {
		fields = append(fields, field{"argument", argument.Path + ": " + argument.Description})
	}
	for _, m := range s.Marks {
		fields = append(fields, field{"mark", fmt.Sprintf("%s, set by call %s (%s/%s) at %s", m.Name, m.Call, m.Server, m.Tool, localTime(m.Set))})
	}
	if len(s.Marks) > 0 {
		fields = append(fields, field{"marks of", string(s.Holder)})
	}
	err := printFields(w, fields...)
	if err != nil {
		return err
	}
	if s.Arguments == nil {
		_, err = io.WriteString(w, "\nThe arguments have been removed.\n")
		return err
	}
	return printBody(w, "arguments", s.Arguments)
}
