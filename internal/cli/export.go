package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) exportCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write calls with their bodies as JSON Lines or CSV",
		Long: `Write every call that meets the filters to standard output, oldest first, with
its cleaned arguments and result. In CSV, a cell that a spreadsheet would take
for a formula starts with an apostrophe.`,
		Example: `  decklog export --since 7d > week.jsonl
  decklog export --effect destructive --format csv > deletions.csv`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&format, "format", "jsonl", "the `FORMAT`: jsonl or csv")
	completeWith(cmd, "format", "jsonl", "csv")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "the same as --format jsonl")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var out callWriter
		switch strings.ToLower(format) {
		case "jsonl":
			out = newCallLines(a.stdout, true)
		case "csv":
			out = newCallSheet(a.stdout)
		default:
			return usageErrorf("--format: it is jsonl or csv")
		}
		ctx := cmd.Context()
		return a.withCalls(ctx, filters, func(s *store.Store, f calllog.Filter) error {
			rows := s.EachCall(ctx, f, store.Page{OldestFirst: true, Bodies: true})
			n, err := writeCalls(out, tracked(a.newStreamProgress("Exported %d calls"), rows))
			if err != nil {
				return fmt.Errorf("the export is incomplete: %w", err)
			}
			if n == 0 && !a.asJSON {
				return a.explainNoCalls(ctx, s, f)
			}
			return nil
		})
	}
	return cmd
}
