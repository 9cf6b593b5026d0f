package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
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

func TestLocations(t *testing.T) {
	password := "hunter" + "2"
	for _, schema := range []string{"search_path=ours", "options=-csearch_path%3Dours"} {
		s := open(t, "postgresql://ada:"+password+"@127.0.0.1/log?sslmode=disable&"+schema)
		if got, want := s.ID(), "postgres://127.0.0.1:5432/log?search_path=ours"; got != want {
			t.Errorf("got the id %q, want %q", got, want)
		}
	}
	for _, bad := range []string{
		"", "mysql://ada:" + password + "@127.0.0.1/log", "postgres://ada:" + password + "@127.0.0.1:x/log",
		"postgres://ada:p@" + password + "/w#rd@127.0.0.1/log", "postgres://ada:12/" + password + "@127.0.0.1/log",
	} {
		if _, err := Open(bad); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want an error without the password", err)
		}
	}
}

func TestStoreOfANewerBinaryOpens(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		ctx := t.Context()
		err := open(t, location).write(ctx, synced, func(tx *tx) error {
			_, versionErr := tx.ExecContext(ctx, `INSERT INTO `+versionTable+` (version_id, is_applied) VALUES (9999, TRUE)`)
			_, err := tx.ExecContext(ctx, `ALTER TABLE calls ADD COLUMN later TEXT`)
			return errors.Join(versionErr, err)
		})
		if err != nil {
			t.Fatal(err)
		}
		s := open(t, location)
		insert(t, s, rowAt(epoch))
		if len(storedIDs(t, s)) != 1 {
			t.Error("the row is missing")
		}
	})
}

func TestLockedStoreOpensAndReadsAndWritersGiveUp(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		holder, s := open(t, location), open(t, location)
		insert(t, holder, rowAt(epoch))
		err := holder.write(t.Context(), synced, func(tx *tx) error {
			if err := tx.lock(t.Context(), callsLock); err != nil {
				return err
			}
			if len(storedIDs(t, s)) != 1 {
				t.Error("the row is missing")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if err := s.InsertCalls(ctx, "default", []*calllog.Row{rowAt(epoch)}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the context's error", err)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		insert(t, s, rowAt(epoch))
	})
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, ctx, failure := open(t, location), t.Context(), errors.New("changed my mind")
		insert(t, s, rowAt(epoch))
		err := s.write(ctx, synced, func(tx *tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM calls`)
			return cmp.Or(err, failure)
		})
		insert(t, s, rowAt(epoch))
		if !errors.Is(err, failure) || len(storedIDs(t, s)) != 2 {
			t.Errorf("got %v and the rows %v", err, storedIDs(t, s))
		}
	})
}

func TestEveryRowArrivesAfterPostgresRestarts(t *testing.T) {
	location := storetest.Postgres(t)
	s, late := open(t, location), open(t, location)
	insert(t, s, rowAt(epoch))
	r, err := calllog.Open(calllog.Options{Journals: t.TempDir(), StoreID: s.ID(), Store: s})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()

	start := storetest.StopPostgres(t)
	for range 6000 { // more than may wait for a working store
		r.Record(rowAt(epoch))
	}
	if late.Ready(t.Context()) == nil {
		t.Error("a stopped server is ready")
	}
	start()
	testenv.Eventually(t, "the queued rows are stored", func() bool { return r.Stats().Queued == 0 })
	if got := len(storedIDs(t, late)); got != 6001 {
		t.Errorf("got %d rows, want 6001", got)
	}
}
