package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) logsCommand() *cobra.Command {
	var (
		limit  int
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "List recent calls",
		Long: `List calls, newest first, without their arguments and results. A call is listed
if it meets every filter. Times are local; in JSON they are UTC.

With --follow the newest calls come oldest first, and then each call as it is
recorded. A slow call appears when it ends, with the time at which it began.`,
		Example: `  decklog logs --failed --since 1h
  decklog logs --record order:7
  decklog logs --changes --record file:src/main.go
  decklog logs --grep checkout-api --since "yesterday 13:00"
  decklog logs --effect destructive --follow
  decklog logs --since 2026-12-25 --limit 0 --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().IntVarP(&limit, "limit", "n", 50, "list at most `N` calls; 0 is all")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on listing calls as they are recorded")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if limit < 0 {
			return usageErrorf("--limit: it is a number of calls, or 0 for all")
		}
		ctx := cmd.Context()
		return a.withCalls(ctx, filters, func(s *store.Store, f calllog.Filter) error {
			var out callWriter = newCallTable(a.stdout, keyNames(ctx, s, f.Workspace))
			if a.asJSON {
				out = newCallLines(a.stdout, false)
			}
			if follow {
				if !a.asJSON {
					a.notef("Following the calls of workspace %q; press Ctrl-C to stop.", f.Workspace)
				}
				err := a.followCalls(ctx, s, f, limit, out)
				if ctx.Err() == nil {
					return err
				}
				return nil // an interrupt is how following ends
			}
			n, err := writeCalls(out, s.EachCall(ctx, f, store.Page{Limit: limit}))
			switch {
			case err != nil || a.asJSON:
				return err
			case n == 0:
				return a.explainNoCalls(ctx, s, f)
			case n == limit && !cmd.Flags().Changed("limit"):
				a.notef("These are the newest %d calls; --limit 0 lists all.", n)
			}
			return nil
		})
	}
	return cmd
}

// callWriter prints rows in one format.
type callWriter interface {
	write(*calllog.Row) error
	flush() error
}

// writeCalls streams rows from the store and says how many there were.
func writeCalls(out callWriter, rows iter.Seq2[*calllog.Row, error]) (n int, err error) {
	for row, err := range rows {
		if err == nil {
			err = out.write(row)
		}
		if err != nil {
			_ = out.flush() // so that the output ends with a whole row
			return n, err
		}
		n++
	}
	return n, out.flush()
}

func writeRows(out callWriter, rows []*calllog.Row) error {
	for _, row := range rows {
		if err := out.write(row); err != nil {
			return err
		}
	}
	return out.flush()
}

// keyNames returns a function that gives a key's or a person's present name, or else the id.
func keyNames(ctx context.Context, s *store.Store, workspace string) func(id string) string {
	const most = 10_000
	names := map[string]string{}
	return func(id string) string {
		if _, known := names[id]; !known && id != "" && len(names) < most {
			names[id], _ = s.DisplayName(ctx, workspace, id) // the id will do
		}
		return cmp.Or(names[id], id)
	}
}

type callTable struct {
	*table
	keyName func(id string) string
}

func newCallTable(w io.Writer, keyName func(id string) string) callTable {
	return callTable{newTable(w, "TIME", "ID", "WHO", "SERVER", "TOOL", "EFFECT", "TOOK", "OUTCOME", "TARGET").alignRight(6), keyName}
}

func (t callTable) write(r *calllog.Row) error {
	what := outcome(r)
	if len(r.Warnings) > 0 {
		what += ", warned: " + strings.Join(human.Words(r.Warnings), ", ")
	}
	t.row(localTime(r.Time), r.ID, cmp.Or(t.keyName(r.KeyID), r.User, r.Client), r.Server, r.Tool, string(r.Effect), human.Duration(r.Duration), what, r.Target)
	return nil
}

// outcome says in a word or two how a call ended.
func outcome(r *calllog.Row) string {
	word := cmp.Or(string(r.Error), "ok")
	if detail := cmp.Or(r.ToolCode, r.ResultType); detail != "" {
		return fmt.Sprintf("%s (%s)", word, detail)
	}
	return word
}

// callLines prints rows as JSON Lines.
type callLines struct {
	out    *bufio.Writer
	bodies bool
	line   []byte
}

func newCallLines(w io.Writer, bodies bool) *callLines {
	return &callLines{out: bufio.NewWriterSize(w, 64<<10), bodies: bodies}
}

func (l *callLines) write(r *calllog.Row) error {
	l.line = r.AppendJSON(l.line[:0], l.bodies)
	_, err := l.out.Write(append(human.AppendVisibleJSON(l.out.AvailableBuffer(), l.line), '\n'))
	return err
}

func (l *callLines) flush() error { return l.out.Flush() }
