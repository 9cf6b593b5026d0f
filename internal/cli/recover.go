package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "recover [HASH]",
		Short: "Take in calls that were left for another store",
		Long: `Calls wait in the home's journals until the store that they were meant for has
them. If that store has a new address or path, they would wait for ever.

With no argument, recover lists such journals by the hash of their store. With a
hash, it moves their calls into the configured store.`,
		Example: `  decklog recover
  decklog recover 9f2c41d07be3a655`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withAnyStore(func(s *store.Store) error {
				all := a.stranded(s)
				if len(args) == 0 {
					return a.printStranded(all)
				}
				i := slices.IndexFunc(all, func(j calllog.Stranded) bool { return j.Store == args[0] })
				if i < 0 {
					return fmt.Errorf("no calls wait for the store %q; %s lists those that do", args[0], a.hint("recover"))
				}
				rows, err := all[i].Recover(cmd.Context(), s)
				fmt.Fprintf(a.stdout, "Took %s into %s.\n", human.Count(rows, "call", "calls"), human.Printable(s.ID()))
				return err
			})
		},
	}
}

func (a *app) printStranded(all []calllog.Stranded) (err error) {
	if len(all) == 0 {
		_, err = fmt.Fprintln(a.stdout, "No calls wait for another store.")
	}
	for _, j := range all {
		_, err = fmt.Fprintln(a.stdout, human.Printable(j.Notice(a.hints())))
	}
	return err
}

func (a *app) stranded(s *store.Store) []calllog.Stranded {
	return calllog.FindStranded(a.home.Journals(), s.ID())
}

// mentionStranded says which rows the store lacks because they were left for another.
func (a *app) mentionStranded(s *store.Store) {
	for _, j := range a.stranded(s) {
		a.notef("decklog: %s", j.Notice(a.hints()))
	}
}
