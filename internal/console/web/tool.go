package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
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

// distribution is a histogram on a logarithmic axis that reaches past the
// timeout. Positions and sizes are percentages.
type distribution struct {
	Bars      []bar
	Ticks     []tick
	TimeoutAt float64
}

type bar struct {
	X, Y, Width, Height float64
	Class, Tip          string
}

type tick struct {
	X     float64
	Label string
}

func newDistribution(h tally.Histogram, timeout time.Duration) (d distribution) {
	if h.Total() == 0 {
		return d
	}
	// Powers of two in microseconds, and their quarters, are edges of the histogram's bins.
	// The axis is straight between two powers, so that all bars are equally wide.
	octave := func(d time.Duration) float64 {
		fraction, exponent := math.Frexp(max(float64(d)/float64(time.Microsecond), 1))
		return float64(exponent) + 2*fraction - 2
	}
	first := max(math.Floor(octave(min(h.Floor(0), timeout)))-1, 2)
	last := min(math.Ceil(octave(max(h.Floor(100), timeout)))+1, 50)
	at := func(d time.Duration) float64 { return math.Round(1e4*(octave(d)-first)/(last-first)) / 100 }

	var tallest float64
	for power := time.Microsecond << int(first); power < time.Microsecond<<int(last); power *= 2 {
		for from := power; from < 2*power; from += power / 4 {
			to := from + power/4
			n := h.AtLeast(from) - h.AtLeast(to)
			if n == 0 {
				continue
			}
			b := bar{X: at(from), Width: (at(to) - at(from)) * 0.88, Height: float64(n), Class: "accent"}
			b.Tip = fmt.Sprintf("%s to %s · %d calls", human.Duration(from), human.Duration(to), n)
			if to > timeout {
				b.Class = "bad"
			} else if to > insight.SlowFrom(timeout) {
				b.Class = "warn"
			}
			d.Bars, tallest = append(d.Bars, b), max(tallest, b.Height)
		}
	}
	for i := range d.Bars {
		b := &d.Bars[i]
		b.Height = max(math.Round(86*b.Height/tallest), 2)
		b.Y = 100 - b.Height
	}
	const ms = time.Millisecond
	for _, round := range []time.Duration{ms / 10, ms, 10 * ms, 100 * ms, time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour} {
		if x := at(round); x > 2 && x < 98 {
			d.Ticks = append(d.Ticks, tick{x, human.Duration(round)})
		}
	}
	d.TimeoutAt = at(timeout)
	return d
}
