package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const (
	maxSurveyed  = 50_000 // calls of a run that are read for its files and tables
	maxTouched   = 20_000 // files and tables that are told apart
	touchedShown = 100    // of each kind
)

// touched is the files and tables that a run's calls named, without the calls that never ran.
type touched struct {
	Files, Tables touchedList
	Partial       bool  // the run named more than was counted
	Pruned        int64 // calls that are in the run's totals, and no longer in the log
}

type touchedList struct {
	Title string
	Items []*touch // those that a change named come first
	More  int
}

type touch struct {
	Record, Name   string
	Changes, Reads int64
}

func (v *visit) touchedBy(run *calllog.RunSummary) (t touched, err error) {
	all, read := map[string]*touch{}, int64(0)
	for r, err := range v.engine.Store.EachCall(v.ctx, v.visible(calllog.Filter{Run: run.ID}), store.Page{OldestFirst: true}) {
		if err != nil {
			return t, err
		}
		if read == maxSurveyed || len(all) >= maxTouched {
			t.Partial, read = true, run.Calls
			break
		}
		read++
		if r.Run == 0 && !r.OK() || proposed(r) != "" {
			continue
		}
		t.Partial = t.Partial || r.HasTooManyRecords()
		for i, record := range r.Records {
			if !strings.HasPrefix(record, "file:") && !strings.HasPrefix(record, "table:") || i > 0 && shortens(record, r.Records[i-1]) {
				continue
			}
			if all[record] == nil {
				all[record] = &touch{Record: record}
			}
			if r.Changed() {
				all[record].Changes++
			} else {
				all[record].Reads++
			}
		}
	}
	t.Files, t.Tables = listTouched("Files", all, "file:", run.Project), listTouched("Tables", all, "table:", "")
	t.Pruned = max(run.Calls-read, 0)
	return t, nil
}

// shortens is true of table:invoices after table:public.invoices, which is there only to be found.
func shortens(record, before string) bool {
	name, isTable := strings.CutPrefix(record, "table:")
	return isTable && strings.HasPrefix(before, "table:") && strings.HasSuffix(before, "."+name)
}

// listTouched names what is in the folder from there.
func listTouched(title string, all map[string]*touch, kind, folder string) touchedList {
	var items []*touch
	for record, t := range all {
		name, ok := strings.CutPrefix(record, kind)
		if !ok {
			continue
		}
		t.Name, items = name, append(items, t)
		if rest, ok := strings.CutPrefix(name, folder); ok && folder != "" && len(rest) > 1 && (rest[0] == '/' || rest[0] == '\\') {
			t.Name = rest[1:]
		}
	}
	slices.SortFunc(items, func(a, b *touch) int {
		return cmp.Or(cmp.Compare(min(b.Changes, 1), min(a.Changes, 1)), cmp.Compare(a.Name, b.Name))
	})
	shown := min(len(items), touchedShown)
	return touchedList{title, items[:shown], len(items) - shown}
}
