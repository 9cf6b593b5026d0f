package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/tally"
	"github.com/decklog/decklog/internal/store"
)

const failuresShown = 8

type toolPage struct {
	scored
	Window       window
	Charts       []chart
	Timeout      time.Duration
	Distribution distribution
	Codes        []codeCount
	Failures     []*calllog.Row
	Owned        bool // by the visitor's workspace; if not, it has no Timeout and no Rules
	Rules        []policy.Description
	Changed      *changedDefinition
}

type changedDefinition struct {
	Changes []definition.Change
	Missing error // what could not be compared
}

type codeCount struct {
	Code  call.Code
	Calls int64
}

func showTool(v *visit) error {
	tool := tally.Tool{Server: v.query("server"), Name: v.query("name")}
	if v.Who.OnlyRowsOf() != "" {
		return v.redirect(link("/calls", "server", tool.Server, "tool", tool.Name))
	}
	w, err := v.window(calllog.Filter{Server: tool.Server, Tool: tool.Name})
	if err != nil {
		return err
	}
	counts := cmp.Or(w.whole.Tools[tool], &tally.Counts{})
	page := toolPage{Window: w, Charts: w.charts(&tool, counts)}
	if page.Owned, err = v.owns(tool, w); err != nil {
		return err
	}
	if page.Owned {
		page.Timeout = v.timeout(tool, counts)
		if page.Rules, err = v.rules(tool, counts.Effect, w); err != nil {
			return err
		}
	}
	if page.Changed, err = v.changed(tool); err != nil {
		return err
	}
	var evidence insight.Evidence
	evidence.AddCounts(counts, page.Timeout)
	page.scored = scored{Tool: tool, Counts: counts, Health: evidence.Health()}
	page.Distribution = newDistribution(counts.Latency, page.Timeout)
	for code, n := range counts.Errors {
		page.Codes = append(page.Codes, codeCount{code, n})
	}
	slices.SortFunc(page.Codes, func(a, b codeCount) int { return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Code, b.Code)) })

	if failed := min(counts.Failed(), failuresShown); failed > 0 {
		f := calllog.Filter{Server: tool.Server, Tool: tool.Name, Failed: true, Since: w.whole.Start}
		if page.Failures, _, err = v.find(f, store.Page{Limit: int(failed)}); err != nil {
			return err
		}
	}
	return v.render("tool", tool.Name, page)
}

// changed is nil unless the tool differs from its pin. A definition is not
// redacted, so only an administrator sees it.
func (v *visit) changed(tool tally.Tool) (*changedDefinition, error) {
	if !v.SeesAudit() {
		return nil, nil
	}
	t, err := v.engine.Store.Tool(v.ctx, v.Who.Workspace, redact.Label(tool.Server), tool.Name)
	if err != nil || !t.Changed() {
		return nil, err
	}
	changes, missing := v.engine.Guard.Sealer.Compare(t.Pinned.Sealed, t.Seen.Sealed)
	return &changedDefinition{changes, missing}, nil
}
