package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/process"
)

type runFlags struct {
	name, timeout            string
	helperVariable           string
	url, urlVariable         string
	headers, headerVariables []string
	readOnly                 bool
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] (-- COMMAND [ARG…] | --url URL)",
		Short: "Wrap an MCP server for a stdio client",
		Long: `Starts a stdio MCP server and stands between it and the client on stdin and
stdout. Each call to a tool, a resource or a prompt is checked, timed, limited and
recorded. The exit status is the server's.

With --url the server is a remote one that speaks Streamable HTTP or the older
HTTP+SSE. ${VAR} in the URL or a header is read from the environment, which keeps
it off the command line. If the server asks for a sign-in, run 'decklog login URL'.`,
		Example: `  decklog run -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  decklog run --name shop --timeout 30s --read-only -- ./shop
  decklog run --url https://mcp.example.com/mcp --header 'Authorization: Bearer ${TOKEN}'`,
		RunE: func(cmd *cobra.Command, argv []string) error { return a.run(withLauncher(cmd.Context()), flags, argv) },
	}
	cmd.Flags().SetInterspersed(false) // the server's flags are its own, also without "--"
	cmd.Flags().StringVar(&flags.name, "name", "", "the server's `NAME` in rows and rules (default: the first name that it declared)")
	cmd.Flags().StringVar(&flags.timeout, "timeout", "", "how long a tool may take, such as 30s, unless a rule names the tool (default 10m)")
	cmd.Flags().StringVar(&flags.url, "url", "", "the `URL` of a remote server, in place of a command")
	cmd.Flags().StringVar(&flags.urlVariable, "url-env", "", "as --url, for a URL that is in this `VARIABLE`")
	cmd.MarkFlagsMutuallyExclusive("url", "url-env")
	cmd.Flags().StringArrayVar(&flags.headers, "header", nil, "a header for --url, as `'NAME: VALUE'`; may be repeated")
	cmd.Flags().StringArrayVar(&flags.headerVariables, "header-env", nil, "a header for --url whose value is in a variable, as `NAME=VARIABLE`, with a final ? if it may be unset; may be repeated")
	cmd.Flags().StringVar(&flags.helperVariable, "headers-helper-env", "", "the `VARIABLE` that holds a shell command which prints headers for --url as a JSON object")
	cmd.Flags().Bool("keep-args", false, "tells uninstall that the client's entry had an empty list of args")
	cmd.Flags().String("was", "", "tells uninstall how the client's entry named its URL and transport")
	cmd.Flag("keep-args").Hidden, cmd.Flag("was").Hidden = true, true
	cmd.Flags().BoolVar(&flags.readOnly, "read-only", false, "refuse every tool that does more than read")
	return cmd
}

func (a *app) run(ctx context.Context, flags runFlags, argv []string) error {
	address, header, err := flags.remote(argv)
	if err != nil {
		return err
	}
	overrides, err := flags.overrides()
	if err != nil {
		return err
	}
	run, err := a.joinRun()
	if err != nil {
		return err
	}
	defer run.Leave()
	e, err := a.openEngine(overrides)
	if err != nil {
		return err
	}
	defer func() {
		if err := e.Close(); err != nil {
			a.complain(err)
		}
	}()

	surviveBrokenPipe()
	in, restore := polled(a.stdin)
	defer restore()
	door := stdio.Stdio{
		Guard: e.Guard, In: in, Out: a.stdout, Log: e.Guard.Log,
		Caller: guard.Caller{User: call.User(), Run: run, Scopes: call.AllScopes, ReadOnly: flags.readOnly},
		Server: guard.Upstream{Workspace: a.workspace, Name: redact.Label(flags.name)},
	}
	if address != nil {
		return a.runRemote(ctx, e, &door, flags, address, header)
	}
	return a.runProcess(ctx, e, &door, argv)
}

func (a *app) runProcess(ctx context.Context, e *engine.Engine, door *stdio.Stdio, argv []string) error {
	dir := originDir(argv) // before the server can make a file
	server, err := process.Start(argv, e.Guard.Settings().Config.ServerEnviron(), a.stderr)
	if err != nil {
		return err
	}
	var pipe *upstream.Pipe
	door.Server.Folder = agent.ServerFolder(argv, door.Caller.Run.Dir)
	door.Server.Fallback, door.Server.Origin = redact.Label(filepath.Base(argv[0])), origin(argv)
	door.Server.Dir = dir
	door.Dial = func(to upstream.Receiver) upstream.Conn {
		pipe = upstream.Stdio{Stderr: a.stderr, Log: e.Guard.Log}.Connect(server, to)
		return pipe
	}
	door.Run(ctx)
	if status := pipe.Status(); status != 0 {
		return &exitError{status: status}
	}
	return nil
}

// joinRun finds the run of the client that started us.
func (a *app) joinRun() (*agent.Run, error) {
	h, err := home.Find(a.homeDir)
	if err != nil {
		return nil, err
	}
	return agent.Join(h)
}

func (f runFlags) overrides() (o policy.Overrides, err error) {
	if f.timeout == "" {
		return o, nil
	}
	if o.Timeout, err = human.ParseDuration(f.timeout); err != nil {
		return o, usageErrorf("--timeout: %w", err)
	}
	if o.Timeout <= 0 {
		return o, usageErrorf("--timeout must be above zero")
	}
	return o, nil
}
