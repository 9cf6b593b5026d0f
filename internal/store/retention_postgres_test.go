package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store/storetest"
)

// vacuum does what autovacuum does in its own time.
func vacuum(t *testing.T, s *Store) {
	t.Helper()
	if _, err := s.db.(*postgresDB).pool.Exec(`VACUUM calls, call_terms, call_grams`); err != nil {
		t.Fatal(err)
	}
}

func TestPruningLocksNoPostgresTable(t *testing.T) {
	location := storetest.Postgres(t)
	s := open(t, location+"&lock_timeout=30s")
	insertAged(t, s, 100*time.Hour, 300)
	insertAged(t, s, time.Minute, 20)

	// Every writer holds this lock, so whatever would stop writers waits for it.
	err := open(t, location).write(t.Context(), unsynced, func(tx *tx) error {
		_, err := tx.ExecContext(t.Context(), `SET LOCAL idle_in_transaction_session_timeout = 0;
			LOCK calls, call_terms, call_parts, call_rollups IN ROW EXCLUSIVE MODE`)
		pruneOlderThan(t, s, time.Hour)
		return err
	})
	if left := queryNumber(t, s, `SELECT count(*) FROM calls`); err != nil || left != 20 {
		t.Errorf("%d rows are left: %v", left, err)
	}
}

func TestMaxSizeBoundsPostgresFiles(t *testing.T) {
	const perRound, rounds = 100, 14
	for bodyBytes, size := range map[int]int64{300: 1_000_000, 4000: 4_000_000} {
		t.Run(fmt.Sprint(bodyBytes), func(t *testing.T) {
			s := open(t, storetest.Postgres(t))
			forever := time.Duration(0)
			var files []int64
			for round := range rounds { // about three times what fits
				insert(t, s, gatewayRows(round*perRound, bodyBytes)...)
				files = append(files, queryNumber(t, s, postgresBound))
				if _, err := retention.Prune(t.Context(), s, config.Retention{Age: &forever, MaxSize: &size}, func() {}); err != nil {
					t.Fatal(err)
				}
				vacuum(t, s)
			}
			// They have room for a round beyond the size, and then stop growing.
			if settled, last := files[rounds-5], files[rounds-1]; last < size || last > 2*size || last > settled*11/10 {
				t.Errorf("under a max_size of %d, the files grew as %v", size, files)
			}
		})
	}
}
