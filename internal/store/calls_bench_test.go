//go:build unix

package store

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

// traffic makes the rows of one busy process: 20,000 a second over ten tools,
// with 300-byte bodies and one to three random record ids. One row in rareEvery
// has a rare value in every field.
type traffic struct {
	n, rareEvery int
	body         redact.Body
}

func newTraffic(rows int) *traffic {
	return &traffic{rareEvery: max(rows/100, 1), body: redact.Stored([]byte(`{"text":"` + strings.Repeat("x", 289) + `"}`))}
}

func (g *traffic) time(n int) time.Time { return epoch.Add(time.Duration(n) * 50 * time.Microsecond) }

func (g *traffic) batch(size int) []*calllog.Row {
	rows := make([]*calllog.Row, size)
	for i := range rows {
		g.n++
		id := call.NewID(g.time(g.n))
		r := &calllog.Row{
			ID: id, Time: g.time(g.n), Workspace: "default", Source: calllog.MCP, Server: "shop", User: "ada",
			Client: "bench", Session: "01K00000000000000000000000", Tool: "tool_" + strconv.Itoa(rand.N(10)), Effect: call.Read,
			Duration: 1234567, Run: 1200000, ResultBytes: 400, TraceID: hex.EncodeToString(ulid.MustParse(id).Bytes()),
			Arguments: g.body, Result: g.body,
		}
		for _, kind := range []string{"order:", "customer:", "item:"}[:1+g.n%3] {
			r.Records = append(r.Records, kind+strconv.Itoa(rand.IntN(1e8)))
		}
		if g.n%g.rareEvery == 0 {
			r.Tool, r.Server, r.Effect, r.Error, r.HTTPStatus = "rare", "rare", call.Send, call.Timeout, 504
			r.Source, r.KeyID, r.Session, r.TraceID, r.Records = calllog.REST, "rare", "rare", foreignTrace, []string{"order:rare"}
		}
		rows[i] = r
	}
	return rows
}

const foreignTrace = "4bf92f3577b34da6a3ce929d0e0e4736"

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for the process itself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// meter sums this process's CPU time, which on PostgreSQL leaves out the server's.
type meter struct{ cpu, wall time.Duration }

func (m *meter) measure(do func()) {
	cpu, start := cpuTime(), time.Now()
	do()
	m.cpu, m.wall = m.cpu+cpuTime()-cpu, m.wall+time.Since(start)
}

func (m *meter) report(b *testing.B, rows int) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(m.cpu.Seconds()*1e6/float64(rows), "cpu-µs/row")
	b.ReportMetric(m.wall.Seconds()*1e6/float64(rows), "µs/row")
}

// BenchmarkCalls fills a log with DECKLOG_BENCH_ROWS rows, and then measures
// each filter, a whole scan, and further writes.
func BenchmarkCalls(b *testing.B) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("DECKLOG_BENCH_ROWS"), "20000"))
	if err != nil {
		b.Fatal("DECKLOG_BENCH_ROWS is not a number")
	}
	b.Run("sqlite", func(b *testing.B) { benchmarkCalls(b, storetest.SQLite(b), rows) })
	b.Run("postgres", func(b *testing.B) { benchmarkCalls(b, storetest.Postgres(b), rows) })
}

func benchmarkCalls(b *testing.B, location string, rows int) {
	s, g := open(b, location), newTraffic(rows)
	var middle *calllog.Row
	for g.n < rows {
		batch := g.batch(min(1000, rows-g.n))
		insert(b, s, batch...)
		if middle == nil && g.n >= rows/2 {
			middle = batch[len(batch)/2]
		}
	}
	if file, err := os.Stat(location); err == nil {
		b.Logf("%d rows, %d bytes each", rows, file.Size()/int64(rows))
	}

	type F = calllog.Filter
	for _, c := range []struct {
		name   string
		filter F
	}{
		{"all", F{}},
		{"since", F{Since: middle.Time}},
		{"until", F{Until: middle.Time}},
		{"tool_common", F{Tool: "tool_3"}},
		{"tool_rare", F{Tool: "rare"}},
		{"tool_none", F{Tool: "none"}},
		{"server_rare", F{Server: "rare"}},
		{"effect_rare", F{Effect: call.Send}},
		{"failed_rare", F{Failed: true}},
		{"error_rare", F{Error: "timeout"}},
		{"status_rare", F{Status: 504}},
		{"source_rare", F{Source: calllog.REST}},
		{"key_common", F{Key: "ada"}},
		{"key_rare", F{Key: "rare"}},
		{"session_rare", F{Session: "rare"}},
		{"trace_ours", F{Trace: middle.TraceID}},
		{"trace_rare", F{Trace: foreignTrace}},
		{"record_once", F{Record: middle.Records[0]}},
		{"record_rare", F{Record: "order:rare"}},
		{"record_bare", F{Record: "rare"}},
		{"record_none", F{Record: "order:none"}},
		{"two_rare", F{Key: "ada", Failed: true}},
		{"two_none", F{Tool: "tool_3", Failed: true}},
	} {
		b.Run("filter/"+c.name, func(b *testing.B) {
			c.filter.Workspace = "default"
			var m meter
			for b.Loop() {
				m.measure(func() {
					fresh := open(b, location) // as each command does
					defer fresh.Close()
					found, err := fresh.Calls(b.Context(), c.filter, Page{Limit: 50})
					if err != nil || (len(found) == 0) != strings.HasSuffix(c.name, "none") {
						b.Fatalf("got %d rows, %v", len(found), err)
					}
				})
			}
			b.ReportMetric(m.cpu.Seconds()*1e3/float64(b.N), "cpu-ms/op")
		})
	}

	b.Run("scan", func(b *testing.B) {
		var m meter
		seen := 0
		for b.Loop() {
			m.measure(func() {
				for _, err := range s.EachCall(b.Context(), F{Workspace: "default"}, Page{OldestFirst: true}) {
					seen++
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		m.report(b, seen)
	})

	for _, size := range []int{25, 1000} {
		b.Run(fmt.Sprint("insert/", size), func(b *testing.B) {
			var m meter
			for b.Loop() {
				batch := g.batch(size)
				m.measure(func() { insert(b, s, batch...) })
			}
			m.report(b, b.N*size)
		})
	}

	// The whole cost of a row: encoding, journal and store, until all is drained.
	b.Run("record", func(b *testing.B) {
		const size = 20000
		var m meter
		for b.Loop() {
			batch := g.batch(size)
			r, err := calllog.Open(calllog.Options{Journals: b.TempDir(), StoreID: s.ID(), Store: s})
			if err != nil {
				b.Fatal(err)
			}
			m.measure(func() {
				for _, row := range batch {
					r.Record(row)
				}
				if err := r.Close(); err != nil || r.Stats().Stored != size {
					b.Fatalf("%+v, %v", r.Stats(), err)
				}
			})
		}
		m.report(b, b.N*size)
	})
}
