package rehearse

import (
	"fmt"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

const benchRules = `rules:
- timeout: 2s
- {effect: [send, destructive], limit: {calls: 100, per: key, every: 1h}}
- {tool: tool_1*, limit: {calls: 5, per: session}}
- {effect: [write, send, destructive], when: args.amount > 900, deny: true}
- {effect: send, approval: {auto: args.email.endsWith(".org")}}
`

// fill stores a call a second, of 20 tools, 10 keys and a new session every 100
// calls, with bodies of about 300 bytes each.
func fill(b *testing.B, s *store.Store, count int) {
	padding := strings.Repeat("word ", 50)
	var rows []*calllog.Row
	for i := range count {
		at, run := epoch.Add(time.Duration(i)*time.Second), time.Duration(1+i*7919%2_100_000)*time.Microsecond
		body := redact.Stored(fmt.Appendf(nil, `{"amount":%d,"email":"[redacted]","q":%q}`, i%997, padding))
		rows = append(rows, &calllog.Row{
			ID: call.NewID(at), Time: at, Workspace: "default", Server: "shop", Tool: fmt.Sprint("tool_", i%20), Effect: call.Effects()[i%4],
			KeyID: fmt.Sprint("key", i/100%10), Session: fmt.Sprint(i / 100), Duration: run, Run: run, Arguments: body, Result: body,
		})
		if len(rows) == 5000 || i == count-1 {
			if err := s.InsertCalls(b.Context(), "default", rows); err != nil {
				b.Fatal(err)
			}
			rows = rows[:0]
		}
	}
}

// BenchmarkMillionRows reads REHEARSE_ROWS rows from SQLite. It reports the most
// heap that was in use meanwhile.
func BenchmarkMillionRows(b *testing.B) {
	count := fromEnv(b, "REHEARSE_ROWS", 1_000_000)
	s := must(store.Open(storetest.SQLite(b)))(b)
	defer s.Close()
	fill(b, s, count)
	measure := func(b *testing.B, bodies bool, work func(Log)) {
		heap, peak := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
		for b.Loop() {
			n := 0
			work(Log{Rows: func(yield func(*calllog.Row, error) bool) {
				for row, err := range s.EachCall(b.Context(), calllog.Filter{Workspace: "default"}, store.Page{OldestFirst: true, Bodies: bodies}) {
					if n++; n%1000 == 0 {
						metrics.Read(heap)
						peak = max(peak, heap[0].Value.Uint64())
					}
					if !yield(row, err) {
						return
					}
				}
			}})
			if n != count {
				b.Fatalf("read %d rows of %d", n, count)
			}
		}
		b.ReportMetric(float64(peak)/1e6, "peak-heap-MB")
	}
	b.Run("replay", func(b *testing.B) {
		measure(b, true, func(log Log) { replay(b, log, benchRules, func(*calllog.Row, Finding) {}) })
	})
	b.Run("suggest", func(b *testing.B) { measure(b, false, func(log Log) { suggest(b, log) }) })
}
