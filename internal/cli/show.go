package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) showCommand() *cobra.Command {
	var reveal bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one call in full",
		Long: `Show one call with its cleaned arguments and result. ID is the call's id, which
logs lists and every error message carries, or a trace id.

With --reveal, a call to a tool under 'bodies: sealed' is shown with its whole,
unredacted bodies. The audit trail first notes who asked.`,
		Example: `  decklog show 01KDB3V7ZQ8Y2M4N6P0R5S9TXW
  decklog show 4bf92f3577b34da6a3ce929d0e0e4736 --json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), strings.TrimSpace(args[0])
			return a.withStore(ctx, func(s *store.Store) error {
				row, err := s.Call(ctx, a.workspace, id)
				switch {
				case errors.Is(err, store.ErrNotFound):
					return fmt.Errorf("no call in workspace %q has this call id or trace id; it may still be running, or have been pruned from %s", a.workspace, s.ID())
				case err != nil:
					return err
				}
				if reveal {
					if err := a.reveal(ctx, s, row); err != nil {
						return err
					}
				}
				if a.asJSON {
					return printLine(a.stdout, row.AppendJSON(nil, true))
				}
				if !reveal {
					defer a.mentionSealed(ctx, s, row)
				}
				if err := printCall(a.stdout, row, withName(row.KeyID, keyNames(ctx, s, a.workspace)), deciders(ctx, s, row)); err != nil || !strings.EqualFold(id, row.TraceID) {
					return err
				}
				for peer, err := range s.EachCall(ctx, calllog.Filter{Workspace: a.workspace, Trace: id}, store.Page{Limit: 2}) {
					if err != nil {
						return err
					} else if peer.ID != row.ID {
						a.notef("This trace has more calls: %s", a.hints().Command(a.workspace, "logs --trace "+row.TraceID))
						break
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&reveal, "reveal", false, "print the sealed bodies, and note that in the audit trail")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the row as JSON")
	return cmd
}

const shownRecords = 20

// deciders says who decided a call's approval, for as long as the store has that.
func deciders(ctx context.Context, s *store.Store, r *calllog.Row) string {
	var votes []string
	for _, record := range r.Records {
		if id, ok := strings.CutPrefix(record, "approval:"); ok {
			held, _ := s.Approval(ctx, r.Workspace, id)   // the trail has it for good
			if held.Call != r.ID && held.UsedBy != r.ID { // any argument can name a record
				continue
			}
			for _, v := range held.Votes {
				votes = append(votes, decided(v)+" "+v.Who()+" at "+localTime(v.Time))
			}
		}
	}
	return strings.Join(votes, ", ")
}

// printCall prints a row in full, as show does.
func printCall(w io.Writer, r *calllog.Row, key, votes string) error {
	took := human.Duration(r.Duration)
	if r.Run > 0 {
		took += ", of which " + human.Duration(r.Run) + " in the tool"
	}
	var cut string
	if r.Truncated {
		cut = "only part of the arguments or the result was kept"
	}
	records := strings.Join(r.Records[:min(len(r.Records), shownRecords)], ", ")
	if more := len(r.Records) - shownRecords; more > 0 {
		records += fmt.Sprintf(", and %d more, which --json lists", more)
	}
	err := printFields(w,
		field{"Call", r.ID},
		field{"Time", r.Time.Local().Format("2006-01-02 15:04:05.000 -07:00")},
		field{"Tool", r.Tool},
		field{"Method", r.Method},
		field{"Target", r.Target},
		field{"Effect", string(r.Effect)},
		field{"Outcome", outcome(r)},
		field{"Why", r.Error.Meaning()},
		field{"Rule", r.Rule},
		field{"Approval", votes},
		field{"Warnings", strings.Join(human.Words(r.Warnings), ", ")},
		field{"Records", records},
		field{"Took", took},
		field{"Key", key},
		field{"User", r.User},
		field{"Client", r.Client},
		field{"Run", r.RunID},
		field{"Project", r.Project},
		field{"Session", r.Session},
		field{"Server", r.Server},
		field{"Profile", r.Profile},
		field{"Workspace", r.Workspace},
		field{"Source", string(r.Source)},
		field{"HTTP status", unlessZero(r.HTTPStatus)},
		field{"Trace", r.TraceID},
		field{"Continues", r.Continues},
		field{"Result size", human.Bytes(r.ResultBytes)},
		field{"Truncated", cut},
	)
	if err != nil {
		return err
	}
	if err := printBody(w, "Arguments", r.Arguments.JSON()); err != nil {
		return err
	}
	return printBody(w, "Result", r.Result.JSON())
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
