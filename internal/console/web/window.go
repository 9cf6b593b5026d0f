package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
	"github.com/decklog/decklog/internal/store"
)

// span is a stretch of time up to now that a page can chart.
type span struct {
	Name, Words string
	width       time.Duration
	periods     int
	layout      string // of a time on its axis
}

var spans = [...]span{
	{"5m", "5 minutes", 5 * time.Second, 60, "15:04:05"},
	{"1h", "hour", time.Minute, 60, "15:04"},
	{"24h", "24 hours", 30 * time.Minute, 48, "Jan 2 15:04"},
	{"7d", "7 days", 6 * time.Hour, 28, "Jan 2 15:04"},
	{"30d", "30 days", 6 * time.Hour, 120, "Jan 2 15:04"},
}

const fewestPeriods = 12

func (s span) length() time.Duration { return time.Duration(s.periods) * s.width }

func (s span) holds(t, now time.Time) bool { return now.Sub(t) < s.length()-s.width }

// RangeOf names the shortest range, from an hour up, that holds t. It is empty if none does.
func (v *visit) RangeOf(t time.Time) string {
	for _, s := range spans[1:] {
		if s.holds(t, v.Now) {
			return s.Name
		}
	}
	return ""
}

// window is the calls of a span, counted.
type window struct {
	span
	periods []*tally.Period
	whole   *tally.Period
}

func (w window) Spans() []span { return spans[:] }

// Since is the start, as the filter of that name reads it.
func (w window) Since() string { return w.whole.Start.Format(time.RFC3339) }

// window counts all calls. Those that f selects decide the default span.
func (v *visit) window(f calllog.Filter) (w window, err error) {
	if w.span, err = v.span(f); err != nil {
		return w, err
	}
	since := v.Now.Add(-w.length()).Truncate(time.Second) // as links spell it
	if w.periods, err = v.engine.Store.PeriodsSince(v.ctx, v.Who.Workspace, w.width, since, v.Now); err != nil {
		return w, err
	}
	if extra := since.Sub(w.periods[0].Start); extra > 0 {
		w.Words += " and " + human.Duration(extra)
	}
	for w.width <= time.Minute && len(w.periods) > fewestPeriods && len(w.periods[0].Tools) == 0 {
		w.periods = w.periods[1:] // so that the first calls fill the chart
	}
	w.whole = tally.NewPeriod(w.periods[0].Start)
	for _, p := range w.periods {
		w.whole.Merge(p)
	}
	return w, nil
}

// span is the one asked for. Otherwise it is an hour, but shorter for a log
// that has just begun and longer for one that has gone quiet.
func (v *visit) span(f calllog.Filter) (span, error) {
	name := v.query("range")
	if name == "" {
		oldest, _, err := v.find(f, store.Page{Limit: 1, OldestFirst: true})
		if err != nil || len(oldest) == 0 || spans[0].holds(oldest[0].Time, v.Now) {
			return spans[0], err
		}
		newest, _, err := v.find(f, store.Page{Limit: 1})
		if err != nil || len(newest) == 0 {
			return spans[0], err
		}
		name = cmp.Or(v.RangeOf(newest[0].Time), spans[len(spans)-1].Name)
	}
	if i := slices.IndexFunc(spans[:], func(s span) bool { return s.Name == name }); i >= 0 {
		return spans[i], nil
	}
	return span{}, &problem{http.StatusBadRequest, "There is no such range", "A range is 5m, 1h, 24h, 7d or 30d."}
}

// series is the counts of one tool in each period or, with nil, of all tools.
func (w window) series(tool *tally.Tool) []*tally.Counts {
	series, none := make([]*tally.Counts, len(w.periods)), &tally.Counts{}
	for i, p := range w.periods {
		if tool == nil {
			series[i] = p.Total()
		} else if series[i] = p.Tools[*tool]; series[i] == nil {
			series[i] = none
		}
	}
	return series
}
