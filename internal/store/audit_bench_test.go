package store

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/store/storetest"
)

// changeEvents returns the two entries that each of n calls leaves.
func changeEvents(n int) (events []audit.Event) {
	digest := audit.Digest(strings.Repeat("5e", 32))
	for range n {
		id := call.NewID(time.Now())
		events = append(events,
			audit.Event{Kind: audit.Intent, Call: id, Server: "shop", Tool: "refund", Effect: call.Destructive, Actor: "ops", Input: digest, Definition: digest},
			audit.Event{Kind: audit.Result, Call: id, Server: "shop", Tool: "refund", Response: digest, Outcome: audit.Succeeded})
	}
	return events
}

// BenchmarkAuditAppend commits the entries of 1 and of 32 calls at a time.
func BenchmarkAuditAppend(b *testing.B) {
	for _, calls := range []int{1, 32} {
		b.Run("calls="+strconv.Itoa(calls), func(b *testing.B) {
			s := open(b, storetest.SQLite(b))
			for b.Loop() {
				if err := storetest.Append(b.Context(), s, "default", changeEvents(calls)...); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*calls), "ns/call")
		})
	}
}

// BenchmarkAuditVerify checks a chain and computes its root. For a million entries:
//
//	DECKLOG_BENCH_ENTRIES=1000000 go test ./internal/store -run '^$' -bench AuditVerify -benchtime 1x
func BenchmarkAuditVerify(b *testing.B) {
	const callsPerBatch = 500
	ctx, entries := b.Context(), 10_000
	if text := os.Getenv("DECKLOG_BENCH_ENTRIES"); text != "" {
		var err error
		if entries, err = strconv.Atoi(text); err != nil {
			b.Fatal(err)
		}
	}
	s := open(b, storetest.SQLite(b))
	for left := entries / 2; left > 0; left -= callsPerBatch {
		if err := storetest.Append(ctx, s, "default", changeEvents(min(left, callsPerBatch))...); err != nil {
			b.Fatal(err)
		}
	}
	trail := audit.Trail{Store: s, Workspace: "default"}
	export, err := os.Create(filepath.Join(b.TempDir(), "audit.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	defer export.Close()
	if err := trail.Export(ctx, export); err != nil {
		b.Fatal(err)
	}
	measure := func(name string, verify func() (audit.Report, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if r, err := verify(); err != nil || !r.OK || r.Entries != int64(entries/2*2) {
					b.Fatalf("%+v, %v", r, err)
				}
			}
			// The heap's address space never shrinks, so this bounds the peak from above.
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapSys)/(1<<20), "peak-heap-MiB")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entries), "ns/entry")
		})
	}
	measure("store", func() (audit.Report, error) { return trail.Verify(ctx, nil) })
	measure("export", func() (audit.Report, error) {
		if _, err := export.Seek(0, io.SeekStart); err != nil {
			return audit.Report{}, err
		}
		return audit.VerifyExport(ctx, export, "", nil)
	})
}
