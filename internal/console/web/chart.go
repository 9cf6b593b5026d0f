package web

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/record/tally"
)

// chart is figures over time, as SVG paths in a box that is one unit wide for
// each period and 100 high. The browser stretches it to fit.
type chart struct {
	Title, Value, Note string
	Layers             []layer
	Top, Middle        string
	Times              [3]string
	Columns            []column
}

type layer struct{ Class, Label, Path string }

// column is one period, to point at and to follow to its calls.
type column struct{ Tip, Link string }

// charts draws calls, failures and latency for a tool or, with nil, for all.
func (w window) charts(tool *tally.Tool, total *tally.Counts) []chart {
	series := w.series(tool)
	figure := func(of func(*tally.Counts) float64) []float64 {
		values := make([]float64, len(series))
		for i, c := range series {
			values[i] = of(c)
		}
		return values
	}
	percent := func(part func(*tally.Counts) int64) []float64 { // NaN, a gap, where there are no calls
		return figure(func(c *tally.Counts) float64 { return 100 * float64(part(c)) / float64(c.Calls) })
	}
	percentile := func(p int64) []float64 {
		return figure(func(c *tally.Counts) float64 {
			if d := c.Took.Percentile(p); d > 0 {
				return float64(d)
			}
			return math.NaN()
		})
	}

	calls := chart{Title: "Calls", Value: humanize.Comma(total.Calls), Note: "in the last " + w.Words}
	all := figure(func(c *tally.Counts) float64 { return float64(c.Calls) })
	top := calls.scale(all, 2, humanize.Commaf)
	calls.Layers = []layer{
		{"bars calm", "succeeded", bars(all, top)},
		{"bars bad", "failed", bars(figure(func(c *tally.Counts) float64 { return float64(c.Failed()) }), top)},
	}
	w.label(&calls, tool, "", func(i int) string { return fmt.Sprintf("%d calls, %d failed", series[i].Calls, series[i].Failed()) })

	failures := chart{
		Title: "Error rate", Value: insight.Percent(total.Failed(), total.Calls),
		Note: insight.Percent(serverFaults(total), total.Calls) + " on the server's side",
	}
	failed := percent((*tally.Counts).Failed)
	top = failures.scale(failed, 2, func(v float64) string { return humanize.Ftoa(v) + "%" })
	failures.Layers = []layer{{"line warn", "all failures", line(failed, top)}, {"line bad", "the server's", line(percent(serverFaults), top)}}
	w.label(&failures, tool, "1", func(i int) string {
		return insight.Percent(series[i].Failed(), series[i].Calls) + " failed, " + insight.Percent(serverFaults(series[i]), series[i].Calls) + " on the server's side"
	})

	took := chart{Title: "Latency, p95", Value: latency(total.Took.Percentile(95)), Note: "median " + latency(total.Took.Percentile(50))}
	p95 := percentile(95)
	top = took.scale(p95, float64(10*time.Microsecond), func(v float64) string { return latency(time.Duration(v)) })
	took.Layers = []layer{{"line accent", "p95", line(p95, top)}, {"line calm", "p50", line(percentile(50), top)}}
	w.label(&took, tool, "", func(i int) string {
		return "p95 " + latency(series[i].Took.Percentile(95)) + ", p50 " + latency(series[i].Took.Percentile(50))
	})
	return []chart{calls, failures, took}
}

func serverFaults(c *tally.Counts) (total int64) {
	for code, n := range c.Errors {
		if code.Blame() == call.OnServer {
			total += n
		}
	}
	return total
}

// scale labels the vertical axis, and returns its top: a round number whose half is round too.
func (c *chart) scale(values []float64, least float64, format func(float64) string) (top float64) {
	for _, v := range values {
		if v > least { // which NaN never is
			least = v
		}
	}
	power := math.Pow(10, math.Floor(math.Log10(least)))
	steps := []float64{1, 2, 4, 6, 8, 10}
	top = power * steps[max(slices.IndexFunc(steps, func(step float64) bool { return step*power >= least }), 0)]
	c.Top, c.Middle = format(top), format(top/2)
	return top
}

func (w window) label(c *chart, tool *tally.Tool, failed string, tip func(i int) string) {
	if tool == nil {
		tool = &tally.Tool{}
	}
	at := func(i int) string { return w.periods[i].Start.Local().Format(w.layout) }
	c.Times = [3]string{at(0), at(len(w.periods) / 2), "now"}
	for i, p := range w.periods {
		c.Columns = append(c.Columns, column{at(i) + " · " + tip(i), link("/calls", "server", tool.Server, "tool", tool.Name,
			"failed", failed, "since", p.Start.Format(time.RFC3339), "until", p.Start.Truncate(w.width).Add(w.width).Format(time.RFC3339))})
	}
}

// bars draws each value that is not 0 high enough to see.
func bars(values []float64, top float64) string {
	var path []byte
	for i, v := range values {
		if v > 0 {
			path = append(strconv.AppendInt(append(path, 'M'), int64(i), 10), ".1 100v-"...)
			path = append(strconv.AppendInt(path, int64(max(100*v/top, 2)), 10), "h.8V100z"...)
		}
	}
	return string(path)
}

// line breaks at NaN. A point on its own shows as a dot.
func line(values []float64, top float64) string {
	var path []byte
	for i, v := range values {
		switch {
		case math.IsNaN(v):
		case i == 0 || math.IsNaN(values[i-1]):
			path = fmt.Appendf(path, "M%d.5 %.1fh.01", i, 100-100*v/top)
		default:
			path = fmt.Appendf(path, "L%d.5 %.1f", i, 100-100*v/top)
		}
	}
	return string(path)
}

// sparkline is a tool's calls and failures in at most 30 bars.
type sparkline struct {
	Width         int
	Calls, Failed string
}

func newSparkline(series []*tally.Counts) sparkline {
	var calls, failed []float64
	for group := range slices.Chunk(series, (len(series)+29)/30) {
		var all, bad int64
		for _, c := range group {
			all, bad = all+c.Calls, bad+c.Failed()
		}
		calls, failed = append(calls, float64(all)), append(failed, float64(bad))
	}
	top := slices.Max(calls)
	return sparkline{len(calls), bars(calls, top), bars(failed, top)}
}
