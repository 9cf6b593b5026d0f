package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
	"github.com/decklog/decklog/internal/store/storetest"
)

// variedRows makes rows of ages that fall into every level.
func variedRows(random *rand.Rand, workspace string, now time.Time, n int) []*calllog.Row {
	rows := make([]*calllog.Row, n)
	for i := range rows {
		age := []time.Duration{time.Minute, 20 * time.Minute, 4 * time.Hour, 100 * time.Hour}[random.IntN(4)]
		r := rowAt(now.Add(-time.Duration(random.Int64N(int64(age)))))
		r.Workspace, r.Server, r.Tool = workspace, fmt.Sprint("s", random.IntN(2)), fmt.Sprint("t\x00", random.IntN(3))
		r.User, r.Run = fmt.Sprint("u", random.IntN(3)), time.Millisecond<<random.IntN(8)
		r.Error = []call.Code{"", "", call.Timeout, call.ToolError}[random.IntN(4)]
		rows[i] = r
	}
	return rows
}

// checkPeriods compares every level with a plain count of the stored rows.
func checkPeriods(t *testing.T, s *Store, workspace string, now time.Time) {
	t.Helper()
	rows, err := s.Calls(t.Context(), calllog.Filter{Workspace: workspace}, Page{})
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range levels {
		n := max(int(l.kept/l.width), 20)
		periods, err := s.Periods(t.Context(), workspace, l.width, n, now)
		if err != nil {
			t.Fatal(err)
		}
		got, want := map[string]int64{}, map[string]int64{}
		note := func(into map[string]int64, n int64, start time.Time, what ...any) {
			if n != 0 {
				into[fmt.Sprintln(start.Unix(), what)] += n
			}
		}
		for _, r := range rows {
			if start := r.Time.Truncate(l.width); !start.Before(periods[0].Start) {
				note(want, 1, start, r.Server, r.Tool, r.Error)
				note(want, 1, start, r.Server, r.Tool, r.Run)
				note(want, 1, start, r.User)
			}
		}
		for _, p := range periods {
			for tool, c := range p.Tools {
				note(got, c.Calls-c.Failed(), p.Start, tool.Server, tool.Name, "")
				for code, n := range c.Errors {
					note(got, n, p.Start, tool.Server, tool.Name, code)
				}
				for d := time.Millisecond; d < time.Second; d *= 2 {
					note(got, c.Latency.AtLeast(d)-c.Latency.AtLeast(2*d), p.Start, tool.Server, tool.Name, d)
				}
			}
			for caller, c := range p.Callers {
				note(got, c.Calls, p.Start, caller.ID)
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("periods of %v differ from the %d rows: %d figures against %d", l.width, len(rows), len(got), len(want))
		}
	}
}

func TestRollupsMatchTheRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, random, now := open(t, location), rand.New(rand.NewPCG(7, 7)), time.Now()
		step := func(name string, do func()) {
			do()
			t.Log(name)
			checkPeriods(t, s, "a", now)
			checkPeriods(t, s, "b", now)
		}
		first := variedRows(random, "a", now, 300)
		step("a batch too small to roll up", func() { insert(t, s, first...) })
		step("a large one, of late rows too", func() { insert(t, s, variedRows(random, "b", now, rollUpAfter)...) })
		if queryNumber(t, s, `SELECT seq FROM call_rollup_mark`) != queryNumber(t, s, `SELECT max(seq) FROM calls`) {
			t.Fatal("the writer did not roll up")
		}
		step("repeats among new rows", func() {
			mixed := variedRows(random, "a", now, rollUpAfter)
			insert(t, s, slices.Concat(first, mixed, mixed[:5])...)
			insert(t, s, first...)
		})
		step("deleting counted and uncounted rows, twice", func() {
			last := variedRows(random, "a", now, 20)
			insert(t, s, last...)
			for range 2 {
				if err := s.DeleteCalls(t.Context(), slices.Concat(first[:50], last[:10])); err != nil {
					t.Fatal(err)
				}
			}
		})
		step("retention", func() { pruneOlderThan(t, s, 10*time.Minute) })
		step("pruned rows that a journal brings back", func() { insert(t, s, first...) })
		step("pruning all", func() { pruneOlderThan(t, s, time.Nanosecond) })
		if n := queryNumber(t, s, `SELECT count(*) FROM call_rollups`); n != 0 {
			t.Errorf("%d roll-ups outlive the calls", n)
		}
	})
}

func TestRollupsOfRacingWriters(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		now := time.Now()
		var writers sync.WaitGroup
		for i := range uint64(3) {
			s, rows := open(t, location), variedRows(rand.New(rand.NewPCG(i, i)), "a", now, rollUpChunk/2)
			writers.Go(func() {
				for batch := range slices.Chunk(rows, 400) {
					if err := s.InsertCalls(t.Context(), "a", batch); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		checkPeriods(t, open(t, location), "a", now)
	})
}

// failingStore keeps a part of its first batch, and says of each that it failed.
type failingStore struct {
	store *Store
	first sync.Once
}

func (f *failingStore) InsertCalls(ctx context.Context, workspace string, rows []*calllog.Row) (err error) {
	f.first.Do(func() { err = f.store.InsertCalls(ctx, workspace, rows[:(len(rows)+1)/2]) })
	return errors.Join(err, errors.New("the store is down"))
}

func TestRollupsCountARecoveredJournalOnce(t *testing.T) {
	s, journals, random, now := open(t, storetest.SQLite(t)), t.TempDir(), rand.New(rand.NewPCG(3, 3)), time.Now()
	recorder, err := calllog.Open(calllog.Options{Journals: journals, StoreID: s.ID(), Store: &failingStore{store: s}})
	if err != nil {
		t.Fatal(err)
	}
	late := variedRows(random, "a", now, 2*rollUpAfter)
	var ran time.Duration
	for _, r := range late {
		ran += r.Run
		recorder.Record(r)
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	insert(t, s, variedRows(random, "b", now, rollUpAfter)...) // which moves the mark past what was kept

	if n, err := calllog.Recover(t.Context(), journals, s.ID(), s); n != len(late) || err != nil {
		t.Fatalf("recovered %d rows of %d: %v", n, len(late), err)
	}
	rows, err := s.Calls(t.Context(), calllog.Filter{Workspace: "a"}, Page{})
	for _, r := range rows {
		ran -= r.Run
	}
	if len(rows) != len(late) || ran != 0 || err != nil {
		t.Fatalf("%d rows of %d are stored, and %v of their time in the tool is missing: %v", len(rows), len(late), ran, err)
	}
	checkPeriods(t, s, "a", now)
}

func TestDamagedRollupIsEmpty(t *testing.T) {
	p := tally.NewPeriod(epoch)
	p.Add(fullRow())
	packed := packPeriod(nil, p)
	if got := unpackPeriod(0, packed).Total(); got.Calls != 1 || got.Errors[call.ToolError] != 1 || got.Effect != call.Send {
		t.Fatalf("got %+v", got)
	}
	if got := unpackPeriod(0, packed[:5]); len(got.Tools) != 0 {
		t.Errorf("got %+v from a part of a period", got.Tools)
	}
}

func TestSearchGoesOnWhereItsTimeRanOut(t *testing.T) {
	s := open(t, storetest.SQLite(t))
	insert(t, s, variedRows(rand.New(rand.NewPCG(1, 1)), "a", epoch, 2*minSearched)...)
	f := calllog.Filter{Workspace: "a", Server: "s1", Failed: true}
	want, err := s.Calls(t.Context(), f, Page{})
	if err != nil {
		t.Fatal(err)
	}
	for patience, page := range map[time.Duration]Page{0: {}, time.Hour: {Limit: 50}} {
		var got []*calllog.Row
		for {
			rows, next, err := s.SearchCalls(t.Context(), f, page, patience)
			if err != nil || len(rows) == len(want) {
				t.Fatalf("got %d rows, %v", len(rows), err)
			}
			got, page.Cursor = append(got, rows...), next
			if next == "" {
				break
			}
		}
		if !slices.Equal(callIDs(got), callIDs(want)) {
			t.Errorf("with %v: got %d rows, want %d", patience, len(got), len(want))
		}
	}
}

func TestPeriodsSinceAMomentWithOldRollups(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, now := open(t, location), time.Now()
		rows, since := variedRows(rand.New(rand.NewPCG(5, 5)), "a", now, 2*rollUpAfter), now.Add(-2*time.Hour)
		want := tally.NewPeriod(since)
		for _, r := range rows {
			if r.Duration = 3 * r.Run; !r.Time.Before(since) {
				want.Add(r)
			}
		}
		insert(t, s, rows...)
		check := func() {
			t.Helper()
			periods, err := s.PeriodsSince(t.Context(), "a", 30*time.Minute, since, now)
			if err != nil {
				t.Fatal(err)
			}
			var got tally.Counts
			for _, p := range periods {
				got.Merge(p.Total())
			}
			if !periods[0].Start.Equal(since) || got.Calls != want.Total().Calls || !reflect.DeepEqual(got.Took, want.Total().Took) {
				t.Errorf("got %+v from %v, want %+v", got, periods[0].Start, want.Total())
			}
		}
		check()
		err := s.write(t.Context(), unsynced, func(tx *tx) error {
			return changeRollups(t.Context(), tx, rows, func(stored, _ *tally.Period) {
				for _, c := range stored.Tools {
					c.Took = tally.Durations{}
				}
			})
		})
		if err != nil {
			t.Fatal(err)
		}
		check()
	})
}

func TestAKeysNameSelectsEveryKeyThatHasIt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		var rows []*calllog.Row
		for i, name := range []string{"bot", "other", "bot"} {
			k := Key{ID: call.NewID(epoch), Workspace: "a", Name: name, Hash: fmt.Sprint(i), Created: epoch}
			if err := s.CreateKey(t.Context(), k, "test"); err != nil {
				t.Fatal(err)
			}
			for j := range 100 {
				r := rowAt(epoch.Add(time.Duration(100*i+j) * time.Second))
				r.Workspace, r.KeyID, r.User = "a", k.ID, ""
				rows = append(rows, r)
			}
		}
		insert(t, s, rows...)
		f, want := calllog.Filter{Workspace: "a", Key: "bot"}, callIDs(slices.Concat(rows[:100], rows[200:]))
		listed, err := s.Calls(t.Context(), f, Page{OldestFirst: true})
		followed, _, followErr := s.CallsAfter(t.Context(), f, 0)
		if err != nil || followErr != nil || !slices.Equal(callIDs(listed), want) || !slices.Equal(callIDs(followed), want) {
			t.Errorf("%d are listed (%v) and %d followed (%v), want %d", len(listed), err, len(followed), followErr, len(want))
		}
	})
}
