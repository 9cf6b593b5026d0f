package web

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

// BenchmarkPages loads each page over a log of DECKLOG_BENCH_ROWS rows.
func BenchmarkPages(b *testing.B) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("DECKLOG_BENCH_ROWS"), "20000"))
	if err != nil || rows < 1 {
		b.Fatal("DECKLOG_BENCH_ROWS is not a number of rows")
	}
	b.Run("sqlite", func(b *testing.B) { benchmarkPages(b, storetest.SQLite(b), rows) })
	b.Run("postgres", func(b *testing.B) { benchmarkPages(b, storetest.Postgres(b), rows) })
}

// fill stores the calls of 60 tools and 25 callers over 29 days. They come ever
// faster, so that the short ranges are busy too. One in ten is audited.
func fill(s site, total int) (last *calllog.Row) {
	random, now := rand.New(rand.NewPCG(1, 1)), time.Now()
	body := redact.Stored([]byte(`{"text":"` + strings.Repeat("x", 289) + `"}`))
	var rows []*calllog.Row
	var events []audit.Event
	for i := range total {
		tool := random.IntN(60)
		last = &calllog.Row{
			Time:      now.Add(-time.Duration(float64(29*24*time.Hour) * math.Pow(1-float64(i)/float64(total), 3))),
			Workspace: "a", Source: calllog.MCP, Server: fmt.Sprint("server_", tool%6), Tool: fmt.Sprint("tool_", tool),
			Effect: call.Read, User: fmt.Sprint("user_", random.IntN(25)), Client: "bench", RunID: fmt.Sprint("run_", i/2000), Arguments: body, Result: body,
			Run: time.Duration(2e7 * math.Exp(random.NormFloat64())), Records: []string{fmt.Sprint("order:", random.IntN(total/20+1))},
		}
		if last.Duration = last.Run; tool > 0 && random.IntN(20) == 0 { // tool_0 never fails
			last.Error = call.Errors()[random.IntN(len(call.Errors()))]
		}
		if rows = append(rows, last); i%10 == 0 {
			events = append(events, audit.Event{Kind: audit.Intent, Tool: last.Tool}, audit.Event{Kind: audit.Result, Tool: last.Tool})
		}
		if len(rows) == 499 || i == total-1 { // just short of a roll-up, so that readers have rows left to count
			s.store(rows...)
			must(s, storetest.Append(s.Context(), s.engine.Store, "a", events...))
			rows, events = nil, nil
		}
	}
	return last
}

func benchmarkPages(b *testing.B, location string, rows int) {
	s := newSite(b, location)
	last, p := fill(s, rows), s.signedInAs("a", call.AllScopes)
	pages := [][2]string{
		{"calls", "/calls"},
		{"calls_failed", "/calls?failed=1&server=server_1"},
		{"calls_old", "/calls?until=20d&key=user_3"},
		{"calls_none", "/calls?tool=tool_0&failed=1"},
		{"call", "/calls/" + last.ID},
		{"record", "/record?id=" + last.Records[0]},
		{"record_none", "/record?id=none"},
		{"search_none", "/search?q=none"},
		{"runs", "/runs"},
		{"run", "/run?id=" + last.RunID},
		{"approvals", "/approvals"},
		{"approval", "/approvals/" + s.hold("a", "ada", `{"id":7}`).ID},
		{"audit", "/audit"},
		{"overview", "/"},
	}
	for _, span := range spans {
		pages = append(pages, [2]string{"overview_" + span.Name, "/?range=" + span.Name},
			[2]string{"tool_" + span.Name, "/tool?server=server_1&name=tool_1&range=" + span.Name})
	}
	for _, page := range pages {
		b.Run(page[0], func(b *testing.B) {
			p.TB = b
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				got := p.get(page[1])
				if to := got.Header().Get("Location"); to != "" {
					got = p.get(to)
				}
				got.is(http.StatusOK)
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms/page")
			b.ReportMetric(slowest.Seconds()*1e3, "slowest-ms")
		})
	}
}
