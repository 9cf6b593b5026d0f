package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
	"github.com/decklog/decklog/internal/store"
)

const (
	toolsShown   = 100
	callersShown = 10
)

// scored is a tool or, with no name, a server.
type scored struct {
	tally.Tool
	*tally.Counts
	Health insight.Health
	Spark  sparkline
}

// worstFirst puts those without a score after the unwell and before the healthy.
func worstFirst(a, b scored) int {
	rank := func(h insight.Health) int {
		return slices.Index([]insight.Grade{insight.Failing, insight.Degraded, insight.TooFew, insight.Healthy}, h.Grade)
	}
	return cmp.Or(cmp.Compare(rank(a.Health), rank(b.Health)), cmp.Compare(a.Health.Score, b.Health.Score),
		cmp.Compare(b.Failed(), a.Failed()), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Server, b.Server), cmp.Compare(a.Name, b.Name))
}

type activeCaller struct {
	tally.Caller
	*tally.Counts
}

// Link leads to this caller's calls and no others. It is empty for those that a period could not tell apart.
func (c activeCaller) Link(since string) string {
	if c.ID == tally.Other {
		return ""
	}
	return link("/calls", "key", cmp.Or(c.ID, calllog.None), "client", cmp.Or(c.Client, calllog.None), "since", since)
}

type overview struct {
	Window               window
	Charts               []chart
	Tools, Servers       []scored
	Callers              []activeCaller
	AllTools, AllCallers int
	Latest               []*calllog.Row // if the window is empty: the last call, if there ever was one
}

// Worst is the tool to look at first, if any is unwell.
func (o overview) Worst() *scored {
	if grade := o.Tools[0].Health.Grade; grade == insight.Failing || grade == insight.Degraded {
		return &o.Tools[0]
	}
	return nil
}

func showOverview(v *visit) error {
	switch {
	case v.Who.OnlyRowsOf() != "": // the charts count everyone's calls
		return v.redirect("/calls")
	case v.SeesCalls():
	case v.SeesApprovals():
		return v.redirect("/approvals")
	default:
		return v.redirect("/audit")
	}
	w, err := v.window(calllog.Filter{})
	if err != nil {
		return err
	}
	o := overview{Window: w, Charts: w.charts(nil, w.whole.Total()), AllTools: len(w.whole.Tools), AllCallers: len(w.whole.Callers)}
	if o.AllTools == 0 {
		if o.Latest, _, err = v.find(calllog.Filter{}, store.Page{Limit: 1}); err != nil {
			return err
		}
	}
	o.Tools, o.Servers = v.score(w.whole)
	o.Tools = o.Tools[:min(len(o.Tools), toolsShown)]
	for i := range o.Tools {
		o.Tools[i].Spark = newSparkline(w.series(&o.Tools[i].Tool))
	}
	for caller, counts := range w.whole.Callers {
		o.Callers = append(o.Callers, activeCaller{caller, counts})
	}
	slices.SortFunc(o.Callers, func(a, b activeCaller) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Client, b.Client))
	})
	o.Callers = o.Callers[:min(len(o.Callers), callersShown)]
	return v.render("overview", "Overview", o)
}

func (v *visit) timeout(tool tally.Tool, c *tally.Counts) time.Duration {
	return insight.ToolTimeout(v.engine.Guard.Settings().Policy, tool, c.Effect)
}

func (v *visit) score(p *tally.Period) (tools, servers []scored) {
	type sum struct {
		counts   tally.Counts
		evidence insight.Evidence
	}
	sums := map[string]*sum{}
	for tool, counts := range p.Tools {
		if sums[tool.Server] == nil {
			sums[tool.Server] = &sum{}
		}
		var evidence insight.Evidence
		timeout, server := v.timeout(tool, counts), sums[tool.Server]
		evidence.AddCounts(counts, timeout)
		server.evidence.AddCounts(counts, timeout)
		server.counts.Merge(counts)
		tools = append(tools, scored{Tool: tool, Counts: counts, Health: evidence.Health()})
	}
	for name, s := range sums {
		servers = append(servers, scored{Tool: tally.Tool{Server: name}, Counts: &s.counts, Health: s.evidence.Health()})
	}
	slices.SortFunc(tools, worstFirst)
	slices.SortFunc(servers, worstFirst)
	return tools, servers
}
