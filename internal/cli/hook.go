package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
)

func (a *app) hookCommand() *cobra.Command {
	var names []string
	for _, c := range hook.Clients() {
		names = append(names, c.Name)
	}
	var chores string
	cmd := &cobra.Command{
		Use:   "hook CLIENT",
		Short: "Guard a coding agent's own tools",
		Long: `Handles one event of a coding agent's hooks from stdin, so that its shell
commands, edits and other tools meet the same rules as MCP calls, and get rows.
It prints a refusal, or nothing. "decklog install" registers it.

CLIENT is one of ` + strings.Join(names, ", ") + ".",
		Example:   `  echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"decklog resume"}}' | decklog hook claude-code`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, ok := hook.Named(args[0])
			a.home, _ = home.Find(a.homeDir) // without one the hook still has to answer
			switch {
			case !ok:
				return usageErrorf("CLIENT is one of %s", strings.Join(names, ", "))
			case chores != "":
				return a.doChores(cmd.Context(), chores)
			}
			hook.Hook{
				Client: client, Home: a.home, Config: a.configFile, Workspace: a.workspace,
				In: a.stdin, Out: a.stdout, Log: engine.NewLog(a.stderr), StartChores: a.startChores,
				Wraps: install.Wrapper{Binary: os.Args[0]}.Wraps,
			}.Run(cmd.Context())
			return nil
		},
	}
	cmd.Flags().StringVar(&chores, "chores", "", "prune and evaluate alerts, for the hook that wrote this `STAMP`")
	cmd.Flag("chores").Hidden = true
	return cmd
}
