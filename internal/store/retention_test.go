package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store/storetest"
)

// insertAged stores n rows of an age, each with a record of its own.
func insertAged(t *testing.T, s *Store, age time.Duration, n int) {
	t.Helper()
	rows := make([]*calllog.Row, n)
	for i := range rows {
		at := time.Now().Add(-age)
		rows[i] = &calllog.Row{
			ID: call.NewID(at), Time: at, Workspace: "default", Tool: "refund", Records: []string{fmt.Sprint("order:", i)},
			Result: redact.Stored([]byte(`"` + strings.Repeat("x", 900) + `"`)),
		}
	}
	if err := s.InsertCalls(t.Context(), "default", rows); err != nil {
		t.Fatal(err)
	}
}

func pruneOlderThan(t *testing.T, s *Store, age time.Duration) {
	t.Helper()
	if _, err := retention.Prune(t.Context(), s, config.Retention{Age: &age}, func() {}); err != nil {
		t.Fatal(err)
	}
}

func queryNumber(t *testing.T, s *Store, query string, args ...any) (n int64) {
	t.Helper()
	if err := s.read(t.Context(), func(tx *tx) error { return tx.QueryRowContext(t.Context(), query, args...).Scan(&n) }); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestIndexEntriesGoWithTheirRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		insertAged(t, s, 100*time.Hour, 20) // a part of its own
		insertAged(t, s, 3*time.Hour, 20)   // a part shared with rows that stay
		insertAged(t, s, time.Minute, 20)
		const count = `SELECT count(*) FROM call_terms WHERE ms > $1`
		want := queryNumber(t, s, count, time.Now().Add(-time.Hour).UnixMilli())
		pruneOlderThan(t, s, time.Hour)
		if got := queryNumber(t, s, count, 0); got != want || want == 0 {
			t.Errorf("%d entries are left, want %d", got, want)
		}
	})
}

func TestPrunedSpaceIsReused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		size := s.dialect.pick(`SELECT page_count FROM pragma_page_count`, postgresBound)
		var first int64
		for round := range 4 {
			insertAged(t, s, 2*time.Hour, 1000)
			if round == 0 {
				first = queryNumber(t, s, size)
			} else if now := queryNumber(t, s, size); now > first*3/2 {
				t.Fatalf("round %d: the size grew from %d to %d", round, first, now)
			}
			pruneOlderThan(t, s, time.Hour)
			if s.dialect == postgres {
				vacuum(t, s)
			} else if now := queryNumber(t, s, size); now > first/2 {
				t.Fatalf("round %d: the empty file has %d pages of %d", round, now, first)
			}
		}
	})
}
