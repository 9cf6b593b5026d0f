package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

// wordyLog has a word of its own in each row, and some calls that are stored late.
func wordyLog(r *rand.Rand, n int) (rows []*calllog.Row) {
	for i := range n {
		row := rowAt(epoch.Add(time.Duration(i-r.IntN(2)*r.IntN(2)*r.IntN(50)) * 700 * time.Microsecond))
		row.Client, row.Tool = fmt.Sprint("c", i/700), fmt.Sprint("t", i%3)
		row.Result = redact.Stored(fmt.Appendf(nil, `{"word":"Wört%dx","group":"g%dy"}`, i, i%997))
		rows = append(rows, row)
	}
	return rows
}

func execute(t testing.TB, s *Store, statement string) {
	t.Helper()
	if err := s.exec(t.Context(), unsynced, statement); err != nil {
		t.Fatal(err)
	}
}

func TestTheTextIndexHidesNoRow(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, r := open(t, location), rand.New(rand.NewPCG(3, 4))
		rows := wordyLog(r, indexChunk+1500)
		for at := 0; at < len(rows); {
			end := min(at+[]int{1, 40, 90, 300, 600}[r.IntN(5)], len(rows))
			insert(t, s, rows[max(0, at-r.IntN(2)):end]...) // sometimes with a repeat
			at = end
		}
		slices.SortFunc(rows, func(a, b *calllog.Row) int { return strings.Compare(a.ID, b.ID) })
		check := func(when string, searches int) {
			for i := range searches {
				f := []calllog.Filter{
					{Grep: fmt.Sprintf("WÖRT%dX", r.IntN(len(rows)))}, {Grep: fmt.Sprintf("wört%dx", len(rows)-1)},
					{Grep: fmt.Sprintf(`"g%dy`, r.IntN(997)), Tool: "t1"}, {Grep: "77x", Since: rows[len(rows)-500].Time},
					{Client: fmt.Sprint("c", r.IntN(9))}, {Grep: "absent"},
				}[i%6]
				f.Workspace = "default"
				page := Page{OldestFirst: r.IntN(2) == 0}
				want := callIDs(slices.DeleteFunc(slices.Clone(rows), func(row *calllog.Row) bool { return !f.Match(row) }))
				if !page.OldestFirst {
					slices.Reverse(want)
				}
				got, _, err := s.SearchCalls(t.Context(), f, page, time.Hour)
				if err != nil || !slices.Equal(callIDs(got), want) {
					t.Fatalf("%s, %+v %+v: got %d rows, %v; want %d", when, f, page, len(got), err, len(want))
				}
			}
		}
		skips := func() bool {
			k, whole := newTextSeeker(calllog.Filter{Grep: "absent"}), span{last: endOfTime}
			if err := s.read(t.Context(), func(tx *tx) error { return k.load(t.Context(), tx, whole) }); err != nil {
				t.Fatal(err)
			}
			read := int64(0)
			for _, stretch := range k.stretches {
				read += stretch.last - stretch.first
			}
			return read < rows[len(rows)-1].Time.Sub(rows[0].Time).Milliseconds()/2
		}
		check("as stored", 24)
		if !skips() {
			t.Error("a word that no row has is looked for everywhere")
		}

		execute(t, s, `DELETE FROM call_grams`) // as an older binary leaves it
		check("with no index", 3)
		found, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default", Grep: "wört7x"}, Page{})
		if err != nil || len(found) != 1 || string(found[0].Result.JSON()) != "null" || !skips() {
			t.Errorf("a search found %d rows, %v, and left an index that skips: %t", len(found), err, skips())
		}
		check("caught up", 12)
	})
}

func TestTheFeedSearchesBodies(t *testing.T) {
	s := open(t, storetest.SQLite(t))
	rows := wordyLog(rand.New(rand.NewPCG(1, 1)), 3)
	insert(t, s, rows...)
	got, _, err := s.CallsAfter(t.Context(), calllog.Filter{Workspace: "default", Grep: "wört1x"}, 0)
	if err != nil || !slices.Equal(callIDs(got), []string{rows[1].ID}) {
		t.Errorf("got %v, %v", callIDs(got), err)
	}
}

// Stored indexes outlive the binary that wrote them.
func TestStoredBitmapsAreStable(t *testing.T) {
	const want = "4c43b6c69e5eb455"
	row := fullRow()
	row.ID = "01K00000000000000000000000"
	if got := fmt.Sprintf("%x", fnv(0, string(makeBlocks([]*calllog.Row{row})[0].bitmap))); got != want {
		t.Errorf("the stored form has changed: its hash is %s, want %s", got, want)
	}
}
