package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

// shortDigest is how many characters of a digest a table shows.
const shortDigest = 12

// toolReport is a tool as the commands print it.
type toolReport struct {
	Server    string       `json:"server"`
	Tool      string       `json:"tool"`
	Effect    call.Effect  `json:"effect"`
	Hash      audit.Digest `json:"hash"`
	Pinned    audit.Digest `json:"pinned_hash"`
	Changed   bool         `json:"changed"`
	PinnedAt  time.Time    `json:"pinned_at"`
	ChangedAt time.Time    `json:"changed_at,omitzero"`

	Changes []definition.Change `json:"changes,omitempty"`
}

func (a *app) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools seen, and accept changed definitions",
		Long: `A tool's definition is pinned when it is first seen. If the server later describes
the tool differently, its calls get a warning, or are refused under
'changed_tools: refuse', until you pin the new definition.`,
		Example: `  decklog tools list
  decklog tools pin --server shop refund`,
	}
	cmd.AddCommand(a.toolsListCommand(), a.toolsPinCommand())
	return cmd
}

func (a *app) toolsListCommand() *cobra.Command {
	var server string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List each tool with its effect and definition hash",
		Long: `List shows every tool that a server has listed, with the effect that its calls are
given and the hash of its latest definition, and then what has changed in each
that is yet to be accepted.`,
		Example: `  decklog tools list
  decklog tools list --server shop --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, rules, err := a.loadPolicy()
			if err != nil {
				return err
			}
			return a.withStore(cmd.Context(), func(s *store.Store) error {
				tools, err := s.Tools(cmd.Context(), a.workspace, server)
				if err != nil {
					return err
				}
				if len(tools) == 0 && !a.asJSON {
					where := fmt.Sprintf("in workspace %q", a.workspace)
					if server != "" {
						where = "on " + serverPhrase(server) + " " + where
					}
					a.notef("No tools have been seen %s.", where)
				}
				return a.printTools(tools, rules)
			})
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "list only the server with this `NAME`")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	return cmd
}

func (a *app) toolsPinCommand() *cobra.Command {
	var server string
	cmd := &cobra.Command{
		Use:   "pin [TOOL...]",
		Short: "Accept the latest definitions of changed tools",
		Long: `Pin accepts the latest definition of the named tools, or of every changed tool,
records that in the audit trail, and prints what changed. To read that first, run
'decklog tools list'.`,
		Example: `  decklog tools pin
  decklog tools pin --server shop refund`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if cmd.Flags().Changed("server") && server == "" {
				return usageErrorf("--server is empty; leave it out to pin on every server")
			}
			_, rules, err := a.loadPolicy()
			if err != nil {
				return err
			}
			return a.withStore(cmd.Context(), func(s *store.Store) error {
				pinned, err := s.PinTools(cmd.Context(), a.workspace, server, names, call.User())
				if err != nil {
					return err
				}
				if len(pinned) == 0 && !a.asJSON {
					a.notef("Nothing to pin: no definition has changed.")
				}
				return a.printTools(pinned, rules)
			})
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "pin only on the server with this `NAME`")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	return cmd
}

func (a *app) printTools(tools []admission.Tool, rules *policy.Policy) error {
	rows := newTable(a.stdout, "SERVER", "TOOL", "EFFECT", "DEFINITION", "STATE")
	key := sync.OnceValues(a.existingKey)
	var details strings.Builder
	for _, t := range tools {
		r := toolReport{
			Server: t.Server, Tool: t.Seen.Name, Effect: cmp.Or(rules.Tool(t.Server, t.Seen.Name).Effect, t.Effect()),
			Hash: t.Seen.Hash, Pinned: t.Pinned.Hash, Changed: t.Changed(), PinnedAt: t.PinnedAt, ChangedAt: t.ChangedAt,
		}
		state := "pinned " + localTime(r.PinnedAt)
		if r.Changed {
			state = "changed " + localTime(r.ChangedAt)
		}
		if before := cmp.Or(t.Replaced, t.Pinned); before.Hash != t.Seen.Hash {
			k, err := key()
			if err == nil {
				r.Changes, err = definition.NewSealer(k).Compare(before.Sealed, t.Seen.Sealed)
			}
			describeChanges(&details, r, err)
		}
		if !a.asJSON {
			rows.row(r.Server, r.Tool, string(r.Effect), string(r.Hash[:min(len(r.Hash), shortDigest)]), state)
		} else if err := printJSON(a.stdout, r); err != nil {
			return err
		}
	}
	if err := rows.flush(); err != nil || a.asJSON {
		return err
	}
	_, err := io.WriteString(a.stdout, details.String())
	return err
}

// describeChanges adds a tool's changes in the manner of a diff. missing says what could not be compared.
func describeChanges(out *strings.Builder, r toolReport, missing error) {
	line := func(parts ...string) { out.WriteString(human.Printable(strings.Join(parts, "")) + "\n") }
	line()
	line(r.Server, "/", r.Tool)
	if missing != nil {
		line("  (", missing.Error(), ")")
	}
	for _, c := range r.Changes {
		if c.Old != nil {
			line("  - ", c.Path, ": ", string(c.Old))
		}
		if c.New != nil {
			line("  + ", c.Path, ": ", string(c.New))
		}
	}
}
