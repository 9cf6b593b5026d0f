package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
)

func scrape(t *testing.T, c *Counts, p Process) string {
	t.Helper()
	var text strings.Builder
	if err := c.WritePrometheus(&text, p, func(string) bool { return true }); err != nil {
		t.Fatal(err)
	}
	if problems, err := promlint.New(strings.NewReader(text.String())).Lint(); err != nil || len(problems) > 0 {
		t.Fatalf("promlint: %v, %v", problems, err)
	}
	return text.String()
}

func TestSeries(t *testing.T) {
	c := NewCounts()
	c.add(&calllog.Row{Workspace: "w", Server: "shop", Tool: "a\"\\\n}\xff", Duration: 20 * time.Millisecond})
	c.add(&calllog.Row{Workspace: "w", Server: "shop", Tool: "b", Error: call.Timeout, Duration: time.Hour})
	text := scrape(t, c, Process{Recorder: calllog.Stats{Queued: 3, JournalBytes: 900, Lost: 2, StoreDown: true}, FailedSignIns: 5})
	for _, line := range []string{
		`decklog_calls_total{outcome="ok"} 1`, `decklog_calls_total{outcome="denied"} 0`,
		`decklog_call_duration_seconds_bucket{le="0.01"} 0`, `decklog_call_duration_seconds_bucket{le="0.02"} 1`,
		`decklog_call_duration_seconds_bucket{le="300"} 1`, `decklog_call_duration_seconds_bucket{le="+Inf"} 2`,
		`decklog_call_duration_seconds_sum 3600.02`, `decklog_call_duration_seconds_count 2`,
		`decklog_tool_calls_total{workspace="w",server="shop",tool="a\"\\\n}` + "\uFFFD" + `",outcome="ok"} 1`,
		`decklog_tool_calls_total{workspace="w",server="shop",tool="b",outcome="timeout"} 1`,
		`decklog_queued_rows 3`, `decklog_journal_bytes 900`, `decklog_rows_lost_total 2`, `decklog_store_up 0`, `decklog_failed_sign_ins_total 5`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestLabelsAreBounded(t *testing.T) {
	c := NewCounts()
	for i := range 600 {
		c.add(&calllog.Row{Workspace: "noisy", Tool: fmt.Sprint(i)})
	}
	c.add(&calllog.Row{Workspace: "quiet", Tool: "kept"})
	if text := scrape(t, c, Process{}); !strings.Contains(text, `tool="(other)",outcome="ok"} 100`) || !strings.Contains(text, `tool="kept"`) {
		t.Error("one workspace's tools are not capped apart from another's")
	}
	for i := range 20_000 {
		c.add(&calllog.Row{Workspace: fmt.Sprint(i % 1000), Tool: fmt.Sprint(i)})
	}
	if len(c.tools) > maxTools+maxWorkspaces+1 {
		t.Errorf("%d tools have series", len(c.tools))
	}
}

func BenchmarkCount(b *testing.B) {
	o, c := &Observer{counts: NewCounts()}, new(guard.Call)
	row := &calllog.Row{Workspace: "default", Server: "shop", Tool: "refund", Duration: time.Millisecond}
	b.ReportAllocs()
	for b.Loop() {
		o.Begin(c, row).End(c, row)
	}
}
