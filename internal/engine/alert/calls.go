package alert

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

const (
	windowSlots = 60
	maxCells    = 20_000 // past this, calls are counted without their tool's name
)

// window counts recent calls, reading each from the store once.
type window struct {
	position int64
	slid     time.Time // when it last did
	caughtUp bool      // it has once reached the newest call
	cells    map[cell]tally
}

type place struct{ workspace, server, tool string }

type cell struct {
	place
	slot int64
}

type tally struct {
	calls, bad int
	firstBad   time.Time // arrival
}

func (t tally) plus(more tally) tally {
	if t.bad == 0 || more.bad > 0 && more.firstBad.Before(t.firstBad) {
		t.firstBad = more.firstBad
	}
	return tally{t.calls + more.calls, t.bad + more.bad, t.firstBad}
}

// slide brings the window up to now. A call counts from when it ended: by its
// arrival, a timeout longer than the window would never be seen.
func (w *watcher) slide(ctx context.Context, now time.Time) error {
	slot := func(t time.Time) int64 { return t.UnixNano() / int64(w.Over/windowSlots) }
	start := now.Add(-w.Over)
	// After a jump of the clock it has dropped calls that count again, or holds some that never leave.
	if w.window == nil || now.Round(0).Sub(w.window.slid).Abs() > clock.Tolerance {
		position, err := w.Store.PositionBefore(ctx, start)
		if err != nil {
			return err
		}
		w.window = &window{position: position, cells: map[cell]tally{}}
	}
	w.window.slid = now
	cells := w.window.cells
	maps.DeleteFunc(cells, func(c cell, _ tally) bool { return c.slot < slot(start) })
	for {
		rows, next, err := w.Store.AllCallsAfter(ctx, w.window.position)
		if err != nil || next == w.window.position {
			w.window.caughtUp = w.window.caughtUp || err == nil
			return err
		}
		for _, r := range rows {
			c := cell{place{r.Workspace, r.Server, r.Tool}, min(slot(r.Time.Add(r.Duration)), slot(now))}
			postdated := !w.window.caughtUp && r.Time.After(now.Add(clock.Tolerance)) // it would be news at every start
			if c.slot < slot(start) || postdated || !w.covers(c.place) {
				continue
			}
			if _, known := cells[c]; !known && len(cells) >= maxCells {
				c.server, c.tool = "", ""
			}
			cells[c] = cells[c].plus(w.judge(r))
		}
		w.window.position = next
	}
}

func (w *watcher) judge(r *calllog.Row) tally {
	var bad bool
	switch w.Kind {
	case config.AlertTimeouts:
		bad = r.Error == call.Timeout
	case config.AlertRateLimited:
		bad = r.Error == call.RateLimited
	case config.AlertLatency:
		if r.Run == 0 { // refused, which says nothing of the tool's speed
			return tally{}
		}
		bad = r.Run > w.Latency
	default:
		if r.Error == call.ApprovalPending && r.ResultType == wire.ResultInputRequired {
			return tally{} // a question to the client, whose next round has the outcome
		}
		bad = !r.OK()
	}
	if bad {
		return tally{1, 1, r.Time}
	}
	return tally{calls: 1}
}

func (w *watcher) exceeded(t tally) bool {
	switch {
	case t.calls < w.MinCalls:
		return false
	case w.Kind == config.AlertErrorRate:
		return float64(t.bad)/float64(t.calls) >= w.ErrorRate
	case w.Kind == config.AlertLatency:
		return t.bad*100 > t.calls*(100-w.Percentile)
	}
	return t.bad >= w.Count
}

// badCalls has a finding for each workspace that is past the threshold.
func (w *watcher) badCalls(ctx context.Context, now time.Time) (found []Finding, err error) {
	if err := w.slide(ctx, now); err != nil {
		return nil, err
	}
	workspaces, tools := map[string]tally{}, map[place]tally{}
	for c, t := range w.window.cells {
		workspaces[c.workspace], tools[c.place] = workspaces[c.workspace].plus(t), tools[c.place].plus(t)
	}
	for _, workspace := range slices.Sorted(maps.Keys(workspaces)) {
		if !w.exceeded(workspaces[workspace]) {
			continue
		}
		var worst place
		for p, t := range tools {
			if p.workspace == workspace && (worst.workspace == "" || t.bad > tools[worst].bad) {
				worst = p
			}
		}
		found = append(found, Finding{workspace, w.describeCalls(workspaces[workspace], worst, tools[worst].bad)})
	}
	return found, nil
}

func (w *watcher) describeCalls(t tally, worst place, worstBad int) Details {
	query := url.Values{"since": {t.firstBad.UTC().Format(time.RFC3339)}}
	var what string
	switch w.Kind {
	case config.AlertTimeouts:
		what = "timed out"
		query.Set("error", string(call.Timeout))
	case config.AlertRateLimited:
		what = "hit a limit"
		query.Set("error", string(call.RateLimited))
	case config.AlertLatency:
		what = "took longer than " + human.Duration(w.Latency)
	default:
		what = "failed"
		query.Set("failed", "1")
	}
	summary := fmt.Sprintf("%d of %d calls (%.0f%%) %s in the last %s%s", t.bad, t.calls,
		100*float64(t.bad)/float64(t.calls), what, human.Duration(w.Over), inWorkspace(worst.workspace))
	switch {
	case worst.tool == "":
	case worstBad == t.bad:
		summary += fmt.Sprintf(", all to %s on %s", worst.tool, worst.server)
		query.Set("server", worst.server)
		query.Set("tool", worst.tool)
	default:
		summary += fmt.Sprintf(", %d of them to %s on %s", worstBad, worst.tool, worst.server)
	}
	return w.details(worst, summary+".", "/calls", query)
}
