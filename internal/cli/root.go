// Package cli is the decklog command, with one file for each subcommand.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

// app holds what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	homeDir    string // --home
	configFile string // --config
	workspace  string // --workspace
	asJSON     bool   // --json, of the commands that have it

	quietOnBreaks bool // the command itself tells of a broken trail

	// loadConfig sets these, so that all of a command works on one store.
	home   home.Home
	config *config.Config
}

// Main runs the command line and returns the exit status. A command's context
// ends at the first interrupt; a second one ends the process.
func Main() int {
	interrupts := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		interrupts = append(interrupts, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), interrupts...)
	defer stop()
	context.AfterFunc(ctx, stop)
	// The live heap is so small that under load the collector would run ten times a
	// second, for 8% of the time. These pages are never touched, and space its runs.
	defer runtime.KeepAlive(make([]byte, 4<<20))
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.execute(ctx, os.Args[1:])
}

// surviveBrokenPipe keeps a write to a reader that has gone from ending the process,
// which would leave a server behind and rows unstored.
func surviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "decklog",
		Short: "Guard and record MCP tool calls",
		Long: `decklog stands between an AI agent and an MCP server. It decides whether each
tool call may run, and records what happened.`,
		Example: `  decklog demo
  decklog run -- npx -y @modelcontextprotocol/server-memory
  decklog logs --failed --since 1h`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.homeDir, "home", "", "the `DIR` of the database, journals and key (default $DECKLOG_HOME, or decklog in your state directory)")
	flags.StringVar(&a.configFile, "config", "", "the configuration `FILE` (default $DECKLOG_CONFIG, or decklog.yaml in the home)")
	flags.StringVar(&a.workspace, "workspace", call.DefaultWorkspace, "the workspace's `NAME`")

	addGroup(root, "Guard calls", a.runCommand(), a.hookCommand(), a.serveCommand(), a.demoCommand())
	addGroup(root, "Read the log",
		a.logsCommand(), a.runsCommand(), a.showCommand(), a.summaryCommand(), a.exportCommand(), a.uiCommand(), a.mcpCommand(), a.pruneCommand(), a.recoverCommand())
	addGroup(root, "Control and prove changes",
		a.approvalsCommand(), a.marksCommand(), a.toolsCommand(), a.pauseCommand(), a.resumeCommand(), a.auditCommand())
	addGroup(root, "Move and erase data", a.backupCommand(), a.restoreCommand(), a.eraseCommand())
	addGroup(root, "Write rules", a.presetsCommand(), a.suggestCommand(), a.replayCommand(), a.checkCommand(), a.redactCommand(), a.schemaCommand())
	addGroup(root, "Set up", a.installCommand(), a.uninstallCommand(), a.loginCommand(), a.logoutCommand(), a.keysCommand(), a.peopleCommand(), a.rekeyCommand(), a.alertsCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, c := range commands {
		c.GroupID = title
		root.AddCommand(c)
	}
}
