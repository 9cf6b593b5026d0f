//go:build unix

package store

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

// prose makes bodies of about 300 bytes, with a path, ids, JSON inside a string,
// and words out of 50,000 that are as uneven in use as a language's.
func prose() func() redact.Body {
	r := rand.New(rand.NewPCG(7, 7))
	words, zipf := make([]string, 50_000), rand.NewZipf(r, 1.1, 2, 49_999)
	for i := range words {
		for range 2 + r.IntN(3) {
			words[i] += string("bcdfghklmnprstvz"[r.IntN(16)]) + string("aeiou"[r.IntN(5)])
		}
	}
	return func() redact.Body {
		var text strings.Builder
		for text.Len() < 190 {
			text.WriteString(words[zipf.Uint64()] + " ")
		}
		return redact.Stored(fmt.Appendf(nil, `{"path":"/srv/%s/%s.go","text":"{\"id\":%d,\"commit\":\"%016x\",\"Note\":\"%s\"}"}`,
			words[zipf.Uint64()], words[zipf.Uint64()], r.IntN(1e8), r.Uint64(), &text))
	}
}

// BenchmarkGrep fills a log with DECKLOG_BENCH_ROWS rows, and searches it for
// text: at last with no index, as after an upgrade.
func BenchmarkGrep(b *testing.B) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("DECKLOG_BENCH_ROWS"), "20000"))
	if err != nil {
		b.Fatal("DECKLOG_BENCH_ROWS is not a number")
	}
	b.Run("sqlite", func(b *testing.B) { benchmarkGrep(b, storetest.SQLite(b), rows) })
	b.Run("postgres", func(b *testing.B) { benchmarkGrep(b, storetest.Postgres(b), rows) })
}

func benchmarkGrep(b *testing.B, location string, rows int) {
	s, g, body := open(b, location), newTraffic(rows), prose()
	var storing, indexing meter
	for g.n < rows {
		batch := g.batch(min(1000, rows-g.n))
		for _, r := range batch {
			r.Arguments, r.Result, r.RunID, r.Project = body(), body(), fmt.Sprint("run", g.n/5000), "/srv/shop"
		}
		if g.n%(rows/5) == 0 {
			batch[0].Result = redact.Stored([]byte(`{"text":"a Marmalade kiwi in /srv/kade/no-4471.go"}`))
		}
		storing.measure(func() { insert(b, s, batch...) })
		indexing.measure(func() { makeBlocks(batch) })
	}
	size, err := readOne[int](b.Context(), s, `SELECT sum(length(bitmap)) FROM call_grams`)
	b.Logf("CPU time for a row: %v to store it, of which %v for its text; %d bytes of index (%v)",
		storing.cpu/time.Duration(rows), indexing.cpu/time.Duration(rows), size/rows, err)

	search := func(name, text string, want int, before func()) {
		b.Run(name, func(b *testing.B) {
			var m meter
			for b.Loop() {
				before()
				m.measure(func() {
					fresh := open(b, location) // as each command does
					defer fresh.Close()
					found, err := fresh.Calls(b.Context(), calllog.Filter{Workspace: "default", Grep: text}, Page{Limit: 50})
					if err != nil || len(found) != want {
						b.Fatalf("got %d rows, %v", len(found), err)
					}
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(m.wall.Seconds()*1e3/float64(b.N), "ms/op")
			b.ReportMetric(m.cpu.Seconds()*1e3/float64(b.N), "cpu-ms/op")
		})
	}
	nothing := func() {}
	search("rare", "marmalade", 5, nothing)
	search("rare_short", "kiwi", 5, nothing)
	search("path", "kade/no-4471.go", 5, nothing)
	search("number", "100000001", 0, nothing)
	search("common", "commit", 50, nothing)
	search("unindexed", "marmalade", 5, func() { execute(b, s, `DELETE FROM call_grams`) })
}
