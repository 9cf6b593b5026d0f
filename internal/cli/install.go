package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

func (a *app) installCommand() *cobra.Command {
	job := &clientEdit{app: a, installing: true}
	cmd := job.withFlags(&cobra.Command{
		Use:   "install",
		Short: "Guard your MCP servers, and your coding agents' own tools",
		Long: `Install finds your MCP clients' files, shows how it would put "decklog run" before
each server and register "decklog hook" with each coding agent, and asks. It then
tries each remote server that has no credential in its entry, offers a sign-in where
one is needed, and wraps those that work. It ends with what is guarded and what is not.

It keeps a backup in the home, and gives a home with no configuration a starter.
A project's shared file is edited only with --file.

The entries get this binary's path, and any --home, --config or --workspace
that you give. Run it again after you move the binary or add a server.`,
		Example: `  decklog install
  decklog install --dry-run
  decklog install --file .mcp.json --yes`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			wrapper, err := a.wrapper()
			if err != nil {
				return err
			}
			if strings.Contains(wrapper.Binary, string(filepath.Separator)+"go-build") {
				return usageErrorf(`this binary is a temporary one of "go run", which clients would not find later; use "go install" first`)
			}
			cfg, err := a.configForClients()
			if err != nil {
				return err
			}
			job.wrapper = wrapper
			if wrapper.Config == "" {
				job.prepare = func(h home.Home) error { return a.writeStarterFiles(h, cfg) }
			}
			return job.run(cmd.Context())
		},
	})
	cmd.Flags().BoolVar(&job.noHooks, "no-hooks", false, "wrap servers only, and leave coding agents' hooks as they are")
	return cmd
}

func (a *app) uninstallCommand() *cobra.Command {
	job := &clientEdit{app: a}
	return job.withFlags(&cobra.Command{
		Use:   "uninstall",
		Short: "Unwrap your MCP servers, and remove the hooks",
		Long: `Uninstall takes "decklog run" and "decklog hook" out of the clients' files. A file
gets back its original bytes, with the edits that you have made since. The home
stays, with its log, audit trail, sign-ins and configuration.`,
		Example: `  decklog uninstall
  decklog uninstall --file .mcp.json --yes`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			wrapper, err := a.wrapper()
			if err != nil {
				return err
			}
			job.wrapper = wrapper
			return job.run(cmd.Context())
		},
	})
}

// wrapper describes the "decklog run" that has this command's home, configuration and workspace.
func (a *app) wrapper() (w install.Wrapper, err error) {
	if w.Binary, err = ownPath(); err != nil {
		return w, fmt.Errorf("find the decklog binary: %w", err)
	}
	h, err := home.Find(a.homeDir)
	if err != nil {
		return w, err
	}
	w.Home, w.UsualHome = h.Dir, cmp.Or(a.homeDir, os.Getenv("DECKLOG_HOME"), os.Getenv("XDG_STATE_HOME")) == ""
	w.Hints = a.hints()
	w.Network, w.SpecialNetwork = install.Network()
	if a.workspace != call.DefaultWorkspace {
		w.Workspace = a.workspace
	}
	if named := config.Named(a.configFile); named != "" {
		w.Config, err = filepath.Abs(named)
	}
	return w, err
}

// ownPath is the path by which this binary was started. A link is not resolved,
// since a package manager's link outlives the versioned file behind it.
func ownPath() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return os.Executable()
	}
	return filepath.Abs(path)
}

// configForClients loads the configuration now, since a fault in it would stop
// every wrapped server. It warns of one that may load only in this shell.
func (a *app) configForClients() (*config.Config, error) {
	cfg, _, err := a.loadPolicyToEnforce()
	if err != nil {
		return nil, err
	}
	if names := cfg.RequiredVariables(); names != nil {
		a.notef("%s needs %s. Clients pass on few of your shell's variables: set these in each entry's env, or its server may not start.",
			cfg.Path, strings.Join(names, ", "))
	}
	return cfg, nil
}

// writeStarterFiles gives the home the schema, and a starter if it has no configuration.
func (a *app) writeStarterFiles(h home.Home, cfg *config.Config) error {
	if err := install.WriteSchema(h); err != nil || cfg.Source != nil {
		return err
	}
	if err := install.WriteStarter(h); err != nil {
		return err
	}
	a.notef("Wrote a starter configuration, %s.", h.Config())
	return nil
}
