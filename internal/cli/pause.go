package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// pauseReport is the --json form of pause and resume.
type pauseReport struct {
	Changed bool              `json:"changed"`
	Pauses  []admission.Pause `json:"pauses"` // those that hold now
	Store   string            `json:"store"`
}

func (a *app) pauseCommand() *cobra.Command {
	var server string
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all changes, in every running process",
		Long: `Pause refuses every call that is not a read, from the moment it returns, in every
process that uses this store. It covers one workspace, the one that --workspace
names. Calls that were already let through go on. A pause outlasts restarts, until
'decklog resume'.`,
		Example: `  decklog pause
  decklog pause --server shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return a.withControls(ctx, func(s *store.Store) error {
				changed, holding, err := s.Pause(ctx, a.workspace, server, call.User())
				if err != nil {
					return err
				}
				// A mistyped name would leave the real server running unnoticed.
				if tools, err := s.Tools(ctx, a.workspace, server); err == nil && len(tools) == 0 {
					if server != "" {
						a.notef("No server named %q has been seen; %s shows the names.", server, a.hint("tools list"))
					} else {
						a.notef("No server has been seen in workspace %q.", a.workspace)
					}
				}
				if server == "" && !cmd.Flags().Changed("workspace") {
					a.noteOtherWorkspaces()
				}
				a.noteOtherStores(s)
				where := human.Printable(s.ID())
				switch {
				case a.asJSON:
					return printJSON(a.stdout, pauseReport{changed, holding, s.ID()})
				case changed:
					_, err = fmt.Fprintf(a.stdout, "Paused changes on %s in workspace %q of %s. Reads go on.\n", serverPhrase(server), a.workspace, where)
				default:
					_, err = fmt.Fprintf(a.stdout, "Changes on %s in workspace %q of %s were already paused.\n", serverPhrase(server), a.workspace, where)
				}
				if err == nil && !a.asJSON {
					_, err = fmt.Fprintf(a.stdout, "To let them run again: %s\n", human.Printable(a.resumeHint(server)))
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "pause only the server with this `NAME`")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the pauses that hold, as JSON")
	return cmd
}

func (a *app) resumeHint(server string) string {
	if server == "" {
		return a.hints().Command(a.workspace, "resume")
	}
	return a.hints().Command(a.workspace, "resume --server "+home.Quote(server))
}

// noteOtherStores catches a pause on an old store, in a home whose servers have moved on.
func (a *app) noteOtherStores(s *store.Store) {
	if n := calllog.LiveElsewhere(a.home.Journals(), s.ID()); n > 0 {
		a.notef("This pause does not cover %s in this home with another store; for that, give its --config.", human.Count(n, "process that runs", "processes that run"))
	}
}

// noteOtherWorkspaces keeps a gateway's operator from taking one pause for all.
func (a *app) noteOtherWorkspaces() {
	for _, workspace := range servedWorkspaces(a.config) {
		if workspace != a.workspace {
			a.notef("This pause does not cover workspace %q; for that, run `%s`.", workspace, a.hints().Command(workspace, "pause"))
		}
	}
}

func (a *app) resumeCommand() *cobra.Command {
	var server string
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let changes run again",
		Long: `Resume lifts every pause in the workspace. With --server it lifts only that
server's own pause, and says which others still hold.`,
		Example: `  decklog resume
  decklog resume --server shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("server") && server == "" {
				return usageErrorf("--server is empty; leave it out to lift every pause")
			}
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				changed, holding, err := s.Resume(cmd.Context(), a.workspace, server, call.User())
				if err != nil {
					return err
				}
				if a.asJSON {
					return printJSON(a.stdout, pauseReport{changed, holding, s.ID()})
				}
				_, err = fmt.Fprint(a.stdout, describeResume(server, changed, holding), "The store is ", human.Printable(s.ID()), ".\n")
				return err
			})
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "lift only the pause of the server with this `NAME`")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the pauses that still hold, as JSON")
	return cmd
}

func describeResume(server string, changed bool, holding []admission.Pause) string {
	var text string
	switch {
	case !changed && server == "":
		text = "Nothing was paused.\n"
	case !changed:
		text = fmt.Sprintf("There was no pause for %s alone.\n", serverPhrase(server))
	case slices.ContainsFunc(holding, func(p admission.Pause) bool { return p.Covers(server) }):
		text = fmt.Sprintf("Lifted the pause for %s alone.\n", serverPhrase(server))
	default:
		text = fmt.Sprintf("Resumed changes on %s.\n", serverPhrase(server))
	}
	for _, p := range holding {
		text += fmt.Sprintf("Changes on %s are still paused, by %q since %s.\n", serverPhrase(p.Server), p.By, localTime(p.Since))
	}
	return text
}

func serverPhrase(server string) string {
	if server == "" {
		return "all servers"
	}
	return fmt.Sprintf("server %q", server)
}
