package store

import (
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/store/storetest"
)

// open returns a store that is closed when the test ends.
func open(t testing.TB, location string) *Store {
	t.Helper()
	s, err := Open(location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestTwelveStartTogether(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		ctx := t.Context()
		var wg sync.WaitGroup
		for i := range 12 {
			s := open(t, location)
			wg.Go(func() {
				err := s.write(ctx, synced, func(tx *tx) error {
					_, err := tx.ExecContext(ctx, `INSERT INTO call_parts VALUES ($1, $2, $2, $2)`, i, 0)
					return err
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		var n int
		err := open(t, location).read(ctx, func(tx *tx) error {
			return tx.QueryRowContext(ctx, `SELECT count(*) FROM call_parts`).Scan(&n)
		})
		if err != nil || n != 12 {
			t.Errorf("got %d rows, %v; want 12", n, err)
		}
	})
}
