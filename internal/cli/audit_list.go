package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditListCommand() *cobra.Command {
	query := audit.Query{NewestFirst: true}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show entries, newest first",
		Long:  `List shows entries as they are stored. It does not check them; 'audit verify' does.`,
		Example: `  decklog audit list
  decklog audit list --call 01KJWBEQG0Z3T8W5N6M4R7XQ2D --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if query.Limit < 0 {
				return usageErrorf("--limit cannot be negative; 0 means all")
			}
			query.Call = strings.ToUpper(strings.TrimSpace(query.Call))
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				return a.printEntries(s.Entries(cmd.Context(), a.workspace, query), query, keyNames(cmd.Context(), s, a.workspace))
			})
		},
	}
	cmd.Flags().IntVar(&query.Limit, "limit", 50, "show at most `N` entries; 0 means all")
	cmd.Flags().StringVar(&query.Call, "call", "", "only the entries of the call with this `ID`")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON Lines")
	return cmd
}

func (a *app) printEntries(records iter.Seq2[audit.Record, error], query audit.Query, nameOf func(id string) string) error {
	lines := bufio.NewWriter(a.stdout)
	t := newTable(a.stdout, "INDEX", "TIME", "KIND", "SERVER", "TOOL", "ACTOR", "CALL", "DETAIL").alignRight(0)
	for r, err := range records {
		var e audit.Entry
		if err == nil {
			e, err = r.Entry() // what is not JSON must not pass for it
		}
		if err == nil && a.asJSON {
			err = printLine(lines, r.Line)
		} else if err == nil {
			t.row(strconv.FormatInt(e.Index, 10), localTime(e.Time), string(e.Kind), e.Server, e.Tool, withName(e.Actor, nameOf), e.Call, entryDetail(e))
		}
		if err != nil {
			return errors.Join(err, lines.Flush(), t.flush())
		}
	}
	switch {
	case a.asJSON:
		return lines.Flush()
	case t.rows == 0 && query.Call != "":
		a.notef("Call %s has no audit entries. Reads leave none, nor do most refused calls.", query.Call)
	case t.rows == 0:
		a.notef("Workspace %q has no audit entries.", a.workspace)
	}
	return t.flush()
}

// entryDetail joins the fields that only some kinds of entry have.
func entryDetail(e audit.Entry) string {
	parts := []string{cmp.Or(string(e.Outcome), string(e.Effect)), string(e.Error), e.Subject, e.Rule}
	if e.Approval != "" {
		parts = append(parts, "approval "+e.Approval)
	}
	if e.Policy != "" {
		parts = append(parts, fmt.Sprintf("policy %.12s", e.Policy))
	}
	return strings.Join(slices.DeleteFunc(append(parts, e.Reason), func(s string) bool { return s == "" }), ", ")
}

// withName keeps the id that the entry holds, since a name can change.
func withName(id string, nameOf func(string) string) string {
	if nameOf(id) == id {
		return id
	}
	return nameOf(id) + " (" + id + ")"
}
