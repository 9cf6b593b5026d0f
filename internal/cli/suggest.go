package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/cli/rehearse"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) suggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Write a configuration from past calls",
		Long: `Write a commented configuration to standard output: timeouts, limits and budgets from
the calls that meet the filters, each with its evidence, likely effects, presets,
and approvals to consider. It would refuse none of those calls that succeeded.

Nothing is applied. The file holds only what the log shows, so merge it into a
configuration that you already have.`,
		Example: `  decklog suggest --since 7d > next.yaml
  decklog replay next.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		return a.withCalls(ctx, filters, func(s *store.Store, f calllog.Filter) error {
			log, err := pastCalls(ctx, s, f, true, a.newProgress("Read %d calls"))
			if err != nil {
				return err
			}
			yaml, calls, err := rehearse.Suggest(log)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(a.stdout, yaml); err != nil || calls > 0 {
				return err
			}
			return a.explainNoCalls(ctx, s, f)
		})
	}
	return cmd
}

// pastCalls is what suggest and replay read of a store.
func pastCalls(ctx context.Context, s *store.Store, f calllog.Filter, bodies bool, meter *progress) (log rehearse.Log, err error) {
	if log.Tools, err = s.Tools(ctx, f.Workspace, ""); err != nil {
		return log, err
	}
	keys, err := s.Keys(ctx, f.Workspace)
	log.KeyNames, log.FormerNames = map[string]string{}, map[string][]string{}
	for _, k := range keys {
		log.KeyNames[k.ID], log.FormerNames[k.ID] = k.Name, k.FormerNames
	}
	log.Rows = tracked(meter, s.EachCall(ctx, f, store.Page{OldestFirst: true, Bodies: bodies}))
	return log, err
}
