package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) marksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "marks",
		Short: "See and clear the marks that rules have set",
		Long: `A rule with mark leaves it for rules with after or unless_after. Its holder is the
run, as in run:ID, or over HTTP the caller, as in caller:KEY_ID.`,
		Example: `  decklog marks list
  decklog marks clear run:9f2c41d07be35a68 untrusted`,
	}
	list := &cobra.Command{
		Use:   "list [HOLDER]",
		Short: "List marks, with the call that set each",
		Long:  `List shows the marks that are set, oldest first. A run's id stands for run:ID.`,
		Example: `  decklog marks list
  decklog marks list run:9f2c41d07be35a68 --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				marks, err := s.Marks(cmd.Context(), a.workspace, typedHolder(args))
				if err != nil {
					return err
				}
				if len(marks) == 0 && !a.asJSON {
					a.notef("There are no marks.")
				}
				return a.printMarks(marks)
			})
		},
	}
	remove := &cobra.Command{
		Use:   "clear HOLDER [NAME...]",
		Short: "Clear a run's or a caller's marks",
		Long: `Clear removes the named marks, or all of the holder's, and notes that in the audit
trail. The agent still knows what it has read, and its next marked call sets them again.`,
		Example: `  decklog marks clear run:9f2c41d07be35a68 untrusted`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				cleared, err := s.ClearMarks(cmd.Context(), a.workspace, typedHolder(args), args[1:], call.User())
				if err != nil {
					return err
				}
				if len(cleared) == 0 {
					return fmt.Errorf("%q has no such mark in workspace %q; %s shows them", typedHolder(args), a.workspace, a.hint("marks list"))
				}
				a.notef("Cleared:")
				return a.printMarks(cleared)
			})
		},
	}
	for _, c := range []*cobra.Command{list, remove} {
		c.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
		cmd.AddCommand(c)
	}
	return cmd
}

func typedHolder(args []string) policy.Holder {
	if len(args) == 0 {
		return ""
	}
	typed := strings.TrimSpace(args[0])
	if holder := policy.Holder(typed); holder.Run() != "" || strings.HasPrefix(typed, string(policy.CallerHolder(""))) {
		return holder
	}
	return policy.RunHolder(typed)
}

func (a *app) printMarks(marks []policy.Mark) error {
	t := newTable(a.stdout, "HOLDER", "MARK", "SET", "BY CALL", "SERVER", "TOOL", "SUCCEEDED", "EXPIRES")
	return printList(a, t, marks, func(m policy.Mark) []string {
		return []string{string(m.Holder), m.Name, localTime(m.Set), m.Call, m.Server, m.Tool, strconv.FormatBool(m.Succeeded), localTime(m.Expires)}
	})
}
