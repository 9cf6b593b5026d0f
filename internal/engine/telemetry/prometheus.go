package telemetry

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
)

// ContentType is that of what WritePrometheus writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Process is what a scrape reports besides the calls.
type Process struct {
	Recorder      calllog.Stats
	FailedSignIns uint64
	BrokenTrails  int
	SinkLags      map[string]time.Duration
	Anonymous     bool // the scraper gets the longest lag, and no sink's name
}

// WritePrometheus writes the process's series, and those of
// each workspace that the scraper sees. The format is written here since
// Prometheus's client would add to the start and the memory of every wrapper.
func (c *Counts) WritePrometheus(to io.Writer, p Process, sees func(workspace string) bool) error {
	total, tools := c.snapshot(sees)
	w := exposition{bufio.NewWriter(to)}

	w.family("decklog_calls_total", "counter", "Tool calls that have ended, by outcome.")
	for i, n := range total.outcomes {
		w.sample("decklog_calls_total", float64(n), c.outcome(i))
	}
	w.family("decklog_call_duration_seconds", "histogram", "Time from a tool call's arrival to its answer.")
	w.histogram("decklog_call_duration_seconds", total)
	w.process(c, p)

	if len(tools) == 0 {
		return w.Flush()
	}
	keys := slices.SortedFunc(maps.Keys(tools), func(a, b toolKey) int {
		return cmp.Or(cmp.Compare(a.workspace, b.workspace), cmp.Compare(a.server, b.server), cmp.Compare(a.tool, b.tool))
	})
	w.family("decklog_tool_calls_total", "counter", "Tool calls that have ended, by tool and outcome.")
	for _, key := range keys {
		for i, n := range tools[key].outcomes {
			if n > 0 || i == 0 {
				w.sample("decklog_tool_calls_total", float64(n), key.labels(), c.outcome(i))
			}
		}
	}
	w.family("decklog_tool_call_duration_seconds", "histogram", "Time from a tool call's arrival to its answer, by tool.")
	for _, key := range keys {
		w.histogram("decklog_tool_call_duration_seconds", tools[key], key.labels())
	}
	return w.Flush()
}

// exposition writes Prometheus's text format. An error waits for Flush.
type exposition struct{ *bufio.Writer }

func (w exposition) process(c *Counts, p Process) {
	up := 1.0
	if p.Recorder.StoreDown {
		up = 0
	}
	for _, m := range []struct {
		name  string
		value float64
		help  string
	}{
		{"decklog_calls_in_flight", float64(c.inFlight.Load()), "Tool calls that are being decided, held or run."},
		{"decklog_queued_rows", float64(p.Recorder.Queued), "Rows that are recorded and not yet in the store."},
		{"decklog_journal_bytes", float64(p.Recorder.JournalBytes), "Size of the rows that wait in the journal."},
		{"decklog_store_up", up, "1 unless the latest batch of rows failed or stalled."},
		{"decklog_rows_stored_total", float64(p.Recorder.Stored), "Rows that reached the store."},
		{"decklog_rows_lost_total", float64(p.Recorder.Lost), "Rows that neither the journal nor the store could hold."},
		{"decklog_jsonl_rows_missed_total", float64(p.Recorder.JSONLMissed), "Rows that the jsonl file could not take."},
		{"decklog_failed_sign_ins_total", float64(p.FailedSignIns), "Keys and tokens that were refused."},
		{"decklog_broken_trails", float64(p.BrokenTrails), "Workspaces whose audit trail has a break that nobody has acknowledged."},
		{"go_goroutines", float64(runtime.NumGoroutine()), "Goroutines that exist."},
		{"process_start_time_seconds", float64(c.started.Unix()), "When the process started, in seconds since 1970."},
	} {
		kind := "gauge"
		if strings.HasSuffix(m.name, "_total") {
			kind = "counter"
		}
		w.family(m.name, kind, m.help)
		w.sample(m.name, m.value)
	}
	if len(p.SinkLags) == 0 {
		return
	}
	w.family("decklog_sink_lag_seconds", "gauge", "Age of the oldest record in the store that a sink lacks.")
	if p.Anonymous {
		w.sample("decklog_sink_lag_seconds", slices.Max(slices.Collect(maps.Values(p.SinkLags))).Seconds())
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.SinkLags)) {
		w.sample("decklog_sink_lag_seconds", p.SinkLags[name].Seconds(), label("sink", name))
	}
}

func (w exposition) family(name, kind, help string) {
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (w exposition) sample(name string, value float64, labels ...string) {
	if len(labels) > 0 {
		name += "{" + strings.Join(labels, ",") + "}"
	}
	fmt.Fprintln(w, name, number(value))
}

func (w exposition) histogram(name string, s series, labels ...string) {
	var count uint64
	for i, n := range s.buckets {
		bound := "+Inf"
		if i < len(durationBounds) {
			bound = number(durationBounds[i])
		}
		count += n
		w.sample(name+"_bucket", float64(count), append(labels, label("le", bound))...)
	}
	w.sample(name+"_sum", s.seconds, labels...)
	w.sample(name+"_count", float64(count), labels...)
}

func (c *Counts) outcome(i int) string { return label("outcome", cmp.Or(string(c.codes[i]), "ok")) }

func (k toolKey) labels() string {
	return label("workspace", k.workspace) + "," + label("server", k.server) + "," + label("tool", k.tool)
}

func label(name, value string) string {
	value = strings.ReplaceAll(strings.ToValidUTF8(value, "\uFFFD"), `\`, `\\`)
	return name + `="` + strings.ReplaceAll(strings.ReplaceAll(value, `"`, `\"`), "\n", `\n`) + `"`
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
