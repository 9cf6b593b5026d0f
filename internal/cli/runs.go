package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) runsCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List the agents' runs",
		Long: `List runs, the last to start first. A run is all that one client did, through
every server that it started. It is listed if one of its calls meets every
filter, and its totals are those of the whole run.`,
		Example: `  decklog runs --project .
  decklog runs --changes --record table:invoices
  decklog logs --run 3f9c2a71d04be685`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().IntVarP(&limit, "limit", "n", 50, "list at most `N` runs; 0 is all")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if limit < 0 {
			return usageErrorf("--limit: it is a number of runs, or 0 for all")
		}
		ctx := cmd.Context()
		return a.withCalls(ctx, filters, func(s *store.Store, f calllog.Filter) error {
			runs, err := s.Runs(ctx, f, "", limit)
			if err == nil {
				err = a.printRuns(runs)
			}
			switch {
			case err != nil || a.asJSON:
				return err
			case len(runs) == 0:
				a.notef("No run in workspace %q has a call that matches. %s also lists the calls that belong to no run.", f.Workspace, a.hint("logs"))
			case len(runs) == limit && !cmd.Flags().Changed("limit"):
				a.notef("These are the newest %d runs; --limit 0 lists all.", limit)
			}
			return nil
		})
	}
	return cmd
}

func (a *app) printRuns(runs []*calllog.RunSummary) error {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	t := newTable(a.stdout, "STARTED", "ENDED", "RUN", "CLIENT", "CALLS", "CHANGES", "FAILED", "PROJECT").alignRight(4, 5, 6)
	for _, r := range runs {
		if !a.asJSON {
			t.row(localTime(r.Started), localTime(r.Ended), r.ID, r.Client, count(r.Calls), count(r.Changes), count(r.Failed), r.Project)
		} else if err := printLine(a.stdout, r.AppendJSON(nil)); err != nil {
			return err
		}
	}
	return t.flush()
}
