package retention_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/record/sealed"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

// addSealed stores n rows of some age, each with a box of size random bytes.
func addSealed(t *testing.T, s *store.Store, age time.Duration, n, size int) (rows []*calllog.Row) {
	t.Helper()
	start := time.Now().Add(-age)
	for i := range n {
		at := start.Add(time.Duration(i) * time.Millisecond)
		rows = append(rows, &calllog.Row{ID: call.NewID(at), Time: at, Workspace: "default", Sealed: make(sealed.Box, size)})
		rand.Read(rows[i].Sealed)
	}
	check(t, s.InsertCalls(t.Context(), "default", rows))
	return rows
}

func wantSealed(t *testing.T, s *store.Store, want bool, rows ...*calllog.Row) {
	t.Helper()
	for _, row := range rows {
		if got, err := s.IsSealed(t.Context(), row.ID); err != nil || got != want {
			t.Fatalf("the call of %v is sealed: %t, %v", row.Time, got, err)
		}
	}
}

var keepSealed = config.Retention{SealedAge: new(time.Duration(0))}

func TestSealedBodiesGoAfterSevenDaysAndTheirRowsStay(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		old, recent := addSealed(t, s, 7*day+time.Hour, 70, 100), addSealed(t, s, 7*day-time.Hour, 2, 100)
		wantSealed(t, s, false, old...) // though nothing has pruned them yet
		ended, end := context.WithCancel(t.Context())
		end()
		retention.Keep(ended, unhurried{s}, config.Retention{}, slog.New(slog.NewTextHandler(t.Output(), nil)))

		prune(t, s, keepSealed)
		wantSealed(t, s, false, old...)
		wantSealed(t, s, true, recent...)
		if report := prune(t, s, config.Retention{SealedAge: new(day)}); report.Sealed != 2 || len(stored(t, s)) != 72 {
			t.Errorf("%+v left %d rows", report, len(stored(t, s)))
		}
	})
}

func TestSealedBodiesNeverOutliveTheirRowsNorPushThemOut(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		expired, rows := addSealed(t, s, 31*day, 1, 100), addSealed(t, s, time.Hour, 10, 100_000)
		prune(t, s, keepSealed)
		wantSealed(t, s, false, expired...)
		if report := prune(t, s, config.Retention{MaxSize: new(int64(450_000))}); report.Sealed != 6 || report.Excess != 0 {
			t.Errorf("report %+v", report)
		}
		check(t, s.DeleteCalls(t.Context(), rows[6:7]))
		wantSealed(t, s, false, rows[:7]...)
		wantSealed(t, s, true, rows[7:]...)
	})
}

func TestSealedBodiesLeaveSQLitesFilesThoughTheArchiveFails(t *testing.T) {
	t.Parallel()
	path := storetest.SQLite(t)
	s := open(t, path)
	rows := slices.Concat(addSealed(t, s, 8*day, 200, 300), addSealed(t, s, 9*day, 3, 50_000), addSealed(t, s, day, 1, 300))
	if _, err := retention.Prune(t.Context(), s, config.Retention{Archive: new(filepath.Join(path, "under a file"))}, func() {}); err == nil {
		t.Error("the archive did not fail")
	}
	database, err := os.ReadFile(path)
	check(t, err)
	log, _ := os.ReadFile(path + "-wal")
	files := slices.Concat(database, log)
	for i, row := range rows {
		found := bytes.Contains(files, row.Sealed[:32]) || bytes.Contains(files, row.Sealed[len(row.Sealed)-32:])
		if found != (i == len(rows)-1) {
			t.Fatalf("the box of row %d is in the files: %t", i, found)
		}
	}
}
