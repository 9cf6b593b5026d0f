package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestMergedPartsHideNoCallAndGoWithTheirRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, at := open(t, location), epoch
		var rows []*calllog.Row
		add := func(gap time.Duration) {
			at = at.Add(gap)
			var batch []*calllog.Row
			for i := range 20 {
				row := rowAt(at.Add(time.Duration(i) * time.Millisecond))
				row.Records = []string{fmt.Sprint("order:", len(rows)+i), fmt.Sprint("item:i", i)}
				batch = append(batch, row)
			}
			insert(t, s, batch...)
			rows = append(rows, batch...)
		}
		parts := func() int64 { return queryNumber(t, s, `SELECT count(*) FROM call_parts`) }
		check := func(record string, meanwhile func()) {
			t.Helper()
			for _, forward := range []bool{true, false} {
				f := calllog.Filter{Workspace: "default", Record: record, Until: at.Add(time.Second)}
				want := callIDs(slices.DeleteFunc(slices.Clone(rows), func(r *calllog.Row) bool { return !f.Match(r) }))
				var got []string
				for row, err := range s.EachCall(t.Context(), f, Page{OldestFirst: forward}) {
					if err != nil {
						t.Fatal(err)
					}
					got = append(got, row.ID)
					meanwhile()
				}
				if slices.Sort(got); !slices.Equal(got, want) || want == nil {
					t.Fatalf("%s: got %d calls, want %d", record, len(got), len(want))
				}
			}
		}

		for range mergedParts + 2 {
			add(25 * time.Hour) // each starts a part
		}
		if parts() != mergedParts+2 || queryNumber(t, s, `SELECT max(entries) FROM call_parts`) < minMergeStep {
			t.Fatal("no merge is under way")
		}
		check("order:700", func() {})
		check("item:i3", func() {
			if parts() > 4 {
				add(time.Minute)
			}
		})
		if parts() != 4 {
			t.Fatalf("there are %d parts", parts())
		}
		check("order:700", func() {})

		if err := s.exec(t.Context(), unsynced, `UPDATE call_parts SET entries = $1 WHERE part = 1`, largePart); err != nil {
			t.Fatal(err)
		}
		for _, n := range []int{610, 700} { // a part of it, then the rest
			if err := s.DeleteCalls(t.Context(), rows[:n]); err != nil {
				t.Fatal(err)
			}
			for more := true; more; {
				var err error
				if more, err = s.TidyCalls(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			rows = rows[n:]
			if first := queryNumber(t, s, `SELECT min(ms) FROM call_terms`); first != rows[0].Time.UnixMilli() {
				t.Errorf("the index starts at %d, and the calls at %d", first, rows[0].Time.UnixMilli())
			}
			check("item:i3", func() {})
		}
	})
}

func TestPrunedEntriesOfALargePartPushOutNoRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, rows := open(t, location), make([]*calllog.Row, 200)
		for i := range rows {
			rows[i] = rowAt(time.Now().Add(time.Duration(i)*time.Second - time.Hour))
			for j := range 100 {
				rows[i].Records = append(rows[i].Records, fmt.Sprint("n:", 100*i+j))
			}
		}
		insert(t, s, rows...)
		if err := s.exec(t.Context(), unsynced, `UPDATE call_parts SET entries = $1`, largePart); err != nil {
			t.Fatal(err)
		}
		size, err := s.CallBytesOver(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		report, err := retention.Prune(t.Context(), s, config.Retention{MaxSize: new(size * 3 / 4)}, nil)
		if err != nil || report.Excess == 0 || report.Excess > len(rows)*3/4 { // SQLite frees a page only once it is mostly empty
			t.Errorf("to lose a quarter of its size, the log lost %d of %d rows: %v", report.Excess, len(rows), err)
		}
	})
}
