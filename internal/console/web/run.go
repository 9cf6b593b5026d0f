package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const (
	storyRows   = 500 // calls on a page, of which most fold away
	toolsInFold = 3
)

type runPage struct {
	*calllog.RunSummary
	CallerID     string
	Steps        []step
	Touched      touched
	Marked       marksCard
	OnlyChanges  bool
	Cursor, Next string
}

// step is one call to tell of, or reads that followed each other.
type step struct {
	Call  *calllog.Row
	Reads []*calllog.Row
}

// run finds one of which the visitor may see a call.
func (v *visit) run(id string) (*calllog.RunSummary, error) {
	if v.Who.OnlyRowsOf() != "" {
		rows, err := v.engine.Store.Calls(v.ctx, v.visible(calllog.Filter{Run: id}), store.Page{Limit: 1})
		if len(rows) == 0 {
			return nil, cmp.Or(err, store.ErrNotFound)
		}
	}
	return v.engine.Store.Run(v.ctx, v.Who.Workspace, id)
}

func showRun(v *visit) (err error) {
	page := runPage{OnlyChanges: v.query("changes") != "", Cursor: v.query("cursor")}
	page.RunSummary, err = v.findRun(v.query("id"))
	switch {
	case isAmbiguous(err):
		return v.redirect(link("/runs", "run", v.query("id")))
	case errors.Is(err, store.ErrNotFound):
		return &problem{http.StatusNotFound, "There is no such run", "Its first call may still be running. It may also have been pruned, or belong to another workspace."}
	case err != nil:
		return err
	}
	// Not find, which may stop early: a story should not break off after a few lines.
	var rows []*calllog.Row
	page.Touched, err = scan(v, func() (touched, error) {
		f := v.visible(calllog.Filter{Run: page.ID, Changes: page.OnlyChanges})
		if rows, err = v.engine.Store.Calls(v.ctx, f, store.Page{Cursor: page.Cursor, Limit: storyRows + 1, OldestFirst: true}); err != nil {
			return touched{}, err
		}
		return v.touchedBy(page.RunSummary)
	})
	if err != nil {
		return err
	}
	if len(rows) > storyRows {
		rows, page.Next = rows[:storyRows], rows[storyRows-1].ID
	}
	if len(rows) > 0 {
		page.CallerID = cmp.Or(rows[0].KeyID, rows[0].User)
		marks, _ := v.engine.Store.Marks(v.ctx, v.Who.Workspace, policy.HolderOf(rows[0])) // a store that is read as it was left has none
		page.Marked = v.marksCard(marks, "", page.ID)
	}
	page.Steps = story(rows)
	return v.render("run", "Run "+page.ID, page)
}

// findRun takes an id, or the name that a caller gave its run.
func (v *visit) findRun(name string) (*calllog.RunSummary, error) {
	id, err := v.engine.Store.ResolveRun(v.ctx, v.visible(calllog.Filter{Run: name}))
	if err != nil {
		return nil, err
	}
	return v.run(id)
}

// isAmbiguous is true of findRun's error for a name that several keys have used. The list of runs explains it.
func isAmbiguous(err error) bool { return errors.As(err, new(*calllog.ParamError)) }

// story folds the reads that went well. Whatever failed or was refused stays in sight.
func story(rows []*calllog.Row) (steps []step) {
	for _, r := range rows {
		switch last := len(steps) - 1; {
		case r.Effect.Changes() || !r.OK() || len(r.Warnings) > 0 || proposed(r) != "":
			steps = append(steps, step{Call: r})
		case last >= 0 && steps[last].Call == nil:
			steps[last].Reads = append(steps[last].Reads, r)
		default:
			steps = append(steps, step{Reads: []*calllog.Row{r}})
		}
	}
	return steps
}

// Tools names the commonest tools of the reads, with their counts.
func (s step) Tools() (tools []string) {
	counts := map[string]int{}
	for _, r := range s.Reads {
		counts[r.Tool]++
		if counts[r.Tool] == 1 {
			tools = append(tools, r.Tool)
		}
	}
	slices.SortStableFunc(tools, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	for i, tool := range tools {
		if i == toolsInFold {
			return append(tools[:i], "…")
		}
		if counts[tool] > 1 {
			tools[i] = fmt.Sprintf("%s ×%d", tool, counts[tool])
		}
	}
	return tools
}

// proposed returns the tool that a proposal asked to call, or "" for any other call.
func proposed(r *calllog.Row) string {
	for _, record := range r.Records {
		if tool, ok := strings.CutPrefix(record, "tool:"); ok && r.Tool == "propose" && !r.Effect.Changes() {
			return tool
		}
	}
	return ""
}
