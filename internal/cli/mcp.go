package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/policy"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the log as MCP tools over stdio",
		Long: `Mcp is a stdio MCP server with tools that read the workspace's call log:
logs_list, logs_get, logs_summary and logs_runs. Their calls leave rows too,
without results.`,
		Example: `  claude mcp add decklog -- decklog mcp`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serveLogTools(withLauncher(cmd.Context())) },
	}
}

func (a *app) serveLogTools(ctx context.Context) error {
	if err := a.requireStore(ctx); err != nil {
		return err
	}
	run, err := a.joinRun()
	if err != nil {
		return err
	}
	defer run.Leave()
	e, err := a.openEngine(policy.Overrides{})
	if err != nil {
		return err
	}
	surviveBrokenPipe()
	door := stdio.Stdio{Guard: e.Guard, In: a.stdin, Out: a.stdout, Log: e.Guard.Log, Caller: guard.Caller{User: call.User(), Run: run, Scopes: call.ScopeLogs}}
	door.Server, door.Dial = logtools.For(e)(a.workspace, "", "")
	door.Run(ctx)
	return e.Close()
}
