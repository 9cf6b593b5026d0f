package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	exitFailed = 1 // the work or a check failed
	exitUsage  = 2 // bad usage or configuration
)

// exitError ends the command with a status. With no cause nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// usageErrorf is an error in the command line or the configuration.
func usageErrorf(format string, args ...any) error {
	return &exitError{status: exitUsage, cause: fmt.Errorf(format, args...)}
}

// execute runs one command and turns its error into a message and a status.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	refuseUnknownSubcommands(root)

	// Whatever cobra refuses before the command starts is bad usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), checkPathFlags(cmd))
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started && cmd.HasParent() && strings.Contains(err.Error(), " arg(s), ") { // cobra only counts them
		err = fmt.Errorf("wrong number of arguments; the form is: %s", cmd.UseLine())
	}
	a.complain(err)
	if !started {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return exitFailed
}

// checkPathFlags refuses a URL in any flag whose help calls its value a FILE or a DIR,
// and in the variables that stand in for such flags.
func checkPathFlags(cmd *cobra.Command) (err error) {
	check := func(name, path string) {
		if cause := human.CheckPath(path); cause != nil {
			err = fmt.Errorf("%s: %w", name, cause)
		}
	}
	for _, name := range []string{"DECKLOG_HOME", "DECKLOG_CONFIG"} {
		check(name, os.Getenv(name))
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind == "FILE" || kind == "DIR" {
			check("--"+f.Name, strings.TrimPrefix(f.Value.String(), "[")) // as a list begins
		}
	})
	return err
}

func (a *app) complain(err error) {
	if message := err.Error(); message != "" {
		fmt.Fprintln(a.stderr, "decklog:", printableLines(redact.Text(message)))
	}
}

// printableLines keeps a message's own lines, and no other control character.
func printableLines(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = human.Printable(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

// refuseUnknownSubcommands makes "decklog audit nonsense" an error; cobra
// would print the help and succeed.
func refuseUnknownSubcommands(root *cobra.Command) {
	for _, c := range root.Commands() {
		if c.HasSubCommands() && !c.Runnable() {
			c.Args = cobra.NoArgs
			c.RunE = func(c *cobra.Command, _ []string) error { return c.Help() }
		}
	}
}
