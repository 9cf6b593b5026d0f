package retention_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

const day = 24 * time.Hour

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, location string) *store.Store {
	t.Helper()
	s, err := store.Open(location)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func eachStore(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) { test(t, open(t, location)) })
}

// add stores n rows from about noon, some days ago, with a body of about size bytes.
func add(t testing.TB, s *store.Store, workspace string, daysAgo, n, size int) (ids []string) {
	t.Helper()
	noon := time.Now().Truncate(day).Add(day/2 - time.Duration(daysAgo)*day)
	var rows []*calllog.Row
	for i := range n {
		at := noon.Add(time.Duration(i) * time.Millisecond)
		id := call.NewID(at)
		ids = append(ids, id)
		rows = append(rows, &calllog.Row{
			ID: id, Time: at, Workspace: workspace, Tool: "refund", Records: []string{fmt.Sprint("order:", i)},
			Arguments: redact.Stored([]byte(`"` + strings.Repeat("x", size) + `"`)),
		})
	}
	check(t, s.InsertCalls(t.Context(), workspace, rows))
	return ids
}

// stored returns the ids of every workspace, oldest first.
func stored(t *testing.T, s *store.Store) (ids []string) {
	t.Helper()
	rows, err := s.OldestCalls(t.Context(), time.Time{}, 1<<20)
	check(t, err)
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	return ids
}

func wantStored(t *testing.T, s *store.Store, want []string) {
	t.Helper()
	if got := stored(t, s); !slices.Equal(got, want) {
		t.Fatalf("the store has %d rows, which are not the %d wanted", len(got), len(want))
	}
}

func prune(t testing.TB, s retention.Store, r config.Retention) retention.Report {
	t.Helper()
	report, err := retention.Prune(t.Context(), s, r, func() {})
	check(t, err)
	return report
}

func TestEveryWorkspaceKeepsThirtyDays(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		add(t, s, "default", 45, 600, 10)
		add(t, s, "other", 31, 3, 10)
		recent := append(add(t, s, "default", 29, 2, 10), add(t, s, "other", 1, 2, 10)...)
		if report := prune(t, s, config.Retention{}); report.Expired != 603 || report.Excess != 0 {
			t.Errorf("report %+v", report)
		}
		wantStored(t, s, recent)
		rows, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default", Record: "order:1"}, store.Page{})
		if err != nil || len(rows) != 1 || rows[0].ID != recent[1] {
			t.Errorf("by record: %d rows, %v", len(rows), err)
		}
	})
}

func TestSilentConfigurationChangesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		oldest, old := add(t, s, "default", 400, 1, 10), add(t, s, "default", 60, 1, 10)
		prune(t, s, config.Retention{Age: new(time.Duration(0))})
		prune(t, s, config.Retention{})
		wantStored(t, s, append(oldest, old...))

		prune(t, s, config.Retention{Age: new(90 * day)})
		report := prune(t, s, config.Retention{MaxSize: new(int64(5 << 30))})
		if want := (retention.Settings{Age: 90 * day, MaxSize: 5 << 30, SealedAge: 7 * day}); report.Settings != want {
			t.Errorf("settings %+v, want %+v", report.Settings, want)
		}
		wantStored(t, s, old)
	})
}

func TestMaxSizeKeepsTheNewestAndSparesTheAuditTrail(t *testing.T) {
	const size, body, entries = 600 << 10, 1100, 2000
	eachStore(t, func(t *testing.T, s *store.Store) {
		event := audit.Event{Kind: audit.Paused, Time: time.Now(), Reason: strings.Repeat("y", 500)}
		check(t, storetest.Append(t.Context(), s, "default", slices.Repeat([]audit.Event{event}, entries)...))
		ids := add(t, s, "default", 2, 2500, body)

		report := prune(t, s, config.Retention{MaxSize: new(int64(size))})
		wantStored(t, s, ids[report.Excess:])
		if kept := (len(ids) - report.Excess) * body; kept > size || kept < size/3 {
			t.Errorf("kept %d bytes of bodies under a size of %d", kept, size)
		}
		if again := prune(t, s, config.Retention{}); again.Excess != 0 {
			t.Errorf("a second pass removed %d more", again.Excess)
		}
		left := 0
		for _, err := range s.Entries(t.Context(), "default", audit.Query{}) {
			check(t, err)
			left++
		}
		if left != entries {
			t.Errorf("%d audit entries are left of %d", left, entries)
		}
	})
}

func TestPruneWaitsForTheLease(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		old := add(t, s, "default", 40, 3, 10)
		_, err := s.TakeLease(t.Context(), "retention", "another", time.Hour)
		check(t, err)
		waited := false
		_, err = retention.Prune(t.Context(), s, config.Retention{}, func() {
			waited = true
			wantStored(t, s, old)
			check(t, s.ReleaseLease(t.Context(), "retention", "another"))
		})
		if check(t, err); !waited {
			t.Error("it did not wait")
		}
		wantStored(t, s, nil)
	})
}

// unhurried makes a test independent of how much fits in Keep's last second.
type unhurried struct{ *store.Store }

func (u unhurried) Retention(ctx context.Context) (retention.Settings, time.Time, error) {
	return u.Store.Retention(context.WithoutCancel(ctx))
}

func (u unhurried) TakeLease(ctx context.Context, name, holder string, term time.Duration) (bool, error) {
	return u.Store.TakeLease(context.WithoutCancel(ctx), name, holder, term)
}

func (u unhurried) OldestCalls(ctx context.Context, before time.Time, limit int) ([]*calllog.Row, error) {
	return u.Store.OldestCalls(context.WithoutCancel(ctx), before, limit)
}

func (u unhurried) HasSealedBefore(ctx context.Context, before time.Time) (bool, error) {
	return u.Store.HasSealedBefore(context.WithoutCancel(ctx), before)
}

func (u unhurried) DeleteSealed(ctx context.Context, before time.Time) (int, error) {
	return u.Store.DeleteSealed(context.WithoutCancel(ctx), before)
}

func (u unhurried) DeleteCalls(ctx context.Context, rows []*calllog.Row) error {
	return u.Store.DeleteCalls(context.WithoutCancel(ctx), rows)
}

func TestShortLivedProcessesPrune(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		add(t, s, "default", 40, 5, 10)
		recent := add(t, s, "default", 1, 5, 10)
		ended, end := context.WithCancel(t.Context())
		end()
		var log strings.Builder
		logger := slog.New(slog.NewTextHandler(&log, nil))
		var processes sync.WaitGroup
		for range 3 {
			processes.Go(func() { retention.Keep(ended, unhurried{s}, config.Retention{}, logger) })
		}
		processes.Wait()
		wantStored(t, s, recent)
		if log.Len() > 0 {
			t.Errorf("logged %s", &log)
		}
	})
}

// BenchmarkInsertWhilePruning gives the slowest insert beside a prune from
// another connection, and as a share of the time that the prune took.
func BenchmarkInsertWhilePruning(b *testing.B) {
	var slowest, whole time.Duration
	for b.Loop() {
		location := storetest.SQLite(b)
		writer, pruner := open(b, location), open(b, location)
		for daysAgo := 60; daysAgo > 40; daysAgo-- {
			add(b, writer, "default", daysAgo, 2500, 400)
		}
		start, done := time.Now(), make(chan error, 1)
		go func() {
			_, err := retention.Prune(b.Context(), pruner, config.Retention{}, func() {})
			done <- err
		}()
		for len(done) == 0 {
			before := time.Now()
			add(b, writer, "default", 1, 1, 400)
			slowest = max(slowest, time.Since(before))
			time.Sleep(time.Millisecond)
		}
		check(b, <-done)
		whole = time.Since(start)
	}
	b.ReportMetric(slowest.Seconds()*1000, "ms/slowest-insert")
	b.ReportMetric(float64(slowest)/float64(whole), "slowest/prune")
	b.ReportMetric(50_000/whole.Seconds(), "rows/s")
}
