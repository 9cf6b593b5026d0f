package store

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func rowAt(t time.Time) *calllog.Row {
	return &calllog.Row{ID: call.NewID(t), Time: t, Workspace: "default", Tool: "list"}
}

func insert(t testing.TB, s *Store, rows ...*calllog.Row) {
	t.Helper()
	if err := s.InsertCalls(t.Context(), rows[0].Workspace, rows); err != nil {
		t.Fatal(err)
	}
}

func callIDs(rows []*calllog.Row) (ids []string) {
	for _, r := range rows {
		ids = append(ids, r.ID)
	}
	return ids
}

func storedIDs(t testing.TB, s *Store) []string {
	t.Helper()
	rows, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default"}, Page{OldestFirst: true})
	if err != nil {
		t.Fatal(err)
	}
	return callIDs(rows)
}

func fullRow() *calllog.Row {
	at := epoch.Add(123456789)
	return &calllog.Row{
		ID: call.NewID(at), Time: at, Workspace: "shop", Source: calllog.REST, Server: "s'; --", Profile: "p",
		KeyID: "k", User: "Zoë", Client: "nul\x00 and \xff", Session: "n", Method: "prompts/get", Tool: "t", Effect: call.Send,
		Error: call.ToolError, ToolCode: "gone", Warnings: []call.Code{call.Denied, call.SchemaUnusable}, HTTPStatus: 418,
		Duration: 1234567, Run: 1, ResultBytes: 1 << 40, ResultType: "task", Continues: "before",
		TraceID: "4BF92F3577b34da6a3ce929d0e0e4736", Records: []string{"order:7", "urn:a:b"},
		RunID: "r\x00", Project: "/work/\xff", Target: "DELETE invoices", Rule: "no refunds",
		Arguments: redact.Stored([]byte(`{"z":9007199254741235,"a":"\u0000"}`)), Result: redact.Stored([]byte(`1.0`)), Truncated: true,
	}
}

func TestRowReadsBackAsWritten(t *testing.T) {
	for field, value := range reflect.ValueOf(*fullRow()).Fields() {
		if value.IsZero() && field.Name != "Sealed" { // which only Reveal gives back
			t.Errorf("fullRow must set %s", field.Name)
		}
	}
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		for _, want := range []*calllog.Row{fullRow(), rowAt(epoch)} {
			insert(t, s, want)
			for _, key := range []string{want.ID, strings.ToLower(want.ID), strings.ToLower(want.TraceID)} {
				if key == "" {
					continue
				}
				if got, err := s.Call(t.Context(), want.Workspace, key); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("by %s got %+v, %v\nwant %+v", key, got, err, want)
				}
				if _, err := s.Call(t.Context(), "other", key); !errors.Is(err, ErrNotFound) {
					t.Errorf("another workspace got %v, want ErrNotFound", err)
				}
			}
		}
	})
}

func TestRepeatedInsertIsHarmless(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, a, b := open(t, location), rowAt(epoch), rowAt(epoch)
		insert(t, s, a)
		insert(t, s, a, b, b)
		if got := storedIDs(t, s); !slices.Equal(got, []string{a.ID, b.ID}) {
			t.Errorf("got %v, want each row once", got)
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	s := open(t, storetest.SQLite(t))
	for _, bad := range []*calllog.Row{{ID: "7", Workspace: "default"}, fullRow()} {
		if err := s.InsertCalls(t.Context(), "default", []*calllog.Row{rowAt(epoch), bad}); !errors.Is(err, calllog.ErrBadRow) {
			t.Errorf("got %v, want ErrBadRow", err)
		}
	}
	if ids := storedIDs(t, s); ids != nil {
		t.Errorf("a refused batch left %v", ids)
	}
	if _, err := s.Calls(t.Context(), calllog.Filter{}, Page{}); !errors.Is(err, errNoWorkspace) {
		t.Errorf("with no workspace got %v", err)
	}
	if _, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default"}, Page{Cursor: "x"}); !errors.Is(err, ErrBadCursor) {
		t.Errorf("got %v, want ErrBadCursor", err)
	}
}

// skewed picks early values often and late ones seldom.
func skewed[T any](r *rand.Rand, values ...T) T {
	i := 0
	for i < len(values)-1 && r.IntN(6) == 0 {
		i++
	}
	return values[i]
}

// randomLog has bursts within a millisecond, and gaps that start new parts.
func randomLog(r *rand.Rand, n int) (rows []*calllog.Row) {
	at := epoch
	for range n {
		at = at.Add(skewed(r, 20*time.Microsecond, time.Millisecond, time.Minute, 20*time.Hour))
		row := rowAt(at)
		name := func() string { return skewed(r, "a", "b", "", "c", "d") }
		row.Workspace = skewed(r, "default", "other")
		row.Tool, row.Server, row.KeyID, row.User, row.Session = name(), name(), name(), name(), name()
		row.RunID, row.Project, row.Client = name(), name(), name()
		row.Effect, row.Source = skewed(r, call.Effects()...), skewed(r, calllog.MCP, calllog.REST)
		row.Error, row.ToolCode = skewed(r, "", call.Timeout, call.Denied), skewed(r, "", "", "timeout", "gone")
		row.HTTPStatus = skewed(r, 0, 200, 403)
		own := hex.EncodeToString(ulid.MustParse(row.ID).Bytes())
		row.TraceID = skewed(r, own, fmt.Sprintf("%032X", r.IntN(20)), "ab")
		if len(rows) > 0 && r.IntN(10) == 0 {
			row.TraceID = rows[r.IntN(len(rows))].TraceID
		}
		for range r.IntN(3) {
			row.Records = append(row.Records, skewed(r, "order:", "item:", "file:order:")+fmt.Sprint(r.IntN(200)))
		}
		rows = append(rows, row)
	}
	return rows
}

func randomFilter(r *rand.Rand, rows []*calllog.Row) calllog.Filter {
	f := calllog.Filter{Workspace: skewed(r, "default", "other", "none")}
	some := func() *calllog.Row { return rows[r.IntN(len(rows))] }
	name := func() string { return string("abcde"[r.IntN(5)]) }
	setters := []func(){
		func() { f.Since = some().Time },
		func() { f.Until = some().Time },
		func() { f.Tool = name() },
		func() { f.Server = name() },
		func() { f.Key = name() },
		func() { f.Session = name() },
		func() { f.Run = name() },
		func() { f.Project = name() },
		func() { f.Client = name() },
		func() { f.Grep = "TIMEOUT" },
		func() { f.Effect = call.Effects()[r.IntN(4)] },
		func() { f.Failed = true },
		func() { f.Error = []string{"timeout", "denied", "gone"}[r.IntN(3)] },
		func() { f.Status = 200 + 203*r.IntN(2) },
		func() { f.Source = some().Source },
		func() { f.Trace = strings.ToUpper(some().TraceID) },
		func() { f.Record = []string{"", "order:", "item:", "file:order:"}[r.IntN(4)] + fmt.Sprint(r.IntN(200)) },
	}
	for range skewed(r, 1, 0) + r.IntN(2) {
		setters[r.IntN(len(setters))]()
	}
	return f
}

// The index must never hide a row that Filter.Match selects.
func TestCallsAgreeWithMatch(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, r := open(t, location), rand.New(rand.NewPCG(1, 2))
		rows := randomLog(r, 1500)
		late := slices.Clone(rows)
		for range 10 { // slow calls make the parts overlap
			i, j := r.IntN(len(late)), r.IntN(len(late))
			late[i], late[j] = late[j], late[i]
		}
		for batch := range slices.Chunk(late, 70) {
			for _, workspace := range []string{"default", "other"} {
				own := slices.DeleteFunc(slices.Clone(batch), func(r *calllog.Row) bool { return r.Workspace != workspace })
				if err := s.InsertCalls(t.Context(), workspace, own); err != nil {
					t.Fatal(err)
				}
			}
		}
		for range 120 {
			f, page := randomFilter(r, rows), Page{Limit: []int{0, 7, 50}[r.IntN(3)], OldestFirst: r.IntN(2) == 0}
			want := callIDs(slices.DeleteFunc(slices.Clone(rows), func(r *calllog.Row) bool { return !f.Match(r) }))
			if !page.OldestFirst {
				slices.Reverse(want)
			}
			for range 3 {
				got, err := s.Calls(t.Context(), f, page)
				n := len(want)
				if page.Limit > 0 {
					n = min(n, page.Limit)
				}
				if err != nil || !slices.Equal(callIDs(got), want[:n]) {
					t.Fatalf("%+v %+v: got %d rows, %v; want %d", f, page, len(got), err, n)
				}
				if n == 0 {
					break
				}
				page.Cursor, want = want[n-1], want[n:]
			}
		}
	})
}

func TestRareValueIsFoundInAMillisecondOfManyRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		var rows, rare []*calllog.Row
		for i := range 600 {
			burst := 1
			if i == 300 {
				burst = maxChunk + 50
			}
			for range burst {
				rows = append(rows, rowAt(epoch.Add(time.Duration(i)*time.Second)))
				if i%100 == 0 {
					rare = append(rare, rows[len(rows)-1])
					rare[len(rare)-1].Tool = "rare"
				}
			}
		}
		insert(t, s, rows...)
		for _, forward := range []bool{true, false} {
			got, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default", Tool: "rare"}, Page{OldestFirst: forward})
			if err != nil || !slices.Equal(slices.Sorted(slices.Values(callIDs(got))), slices.Sorted(slices.Values(callIDs(rare)))) {
				t.Errorf("got %d of %d rows, %v", len(got), len(rare), err)
			}
		}
	})
}

func TestFeedSeesASlowCall(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, slow := open(t, location), rowAt(epoch)
		insert(t, s, rowAt(epoch.Add(time.Hour)))
		at, err := s.LastPosition(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		insert(t, s, slow)
		insert(t, s, fullRow())
		for _, want := range [][]string{{slow.ID}, nil} {
			var rows []*calllog.Row
			rows, at, err = s.CallsAfter(t.Context(), calllog.Filter{Workspace: "default"}, at)
			if err != nil || !slices.Equal(callIDs(rows), want) {
				t.Errorf("got %v, %v; want %v", callIDs(rows), err, want)
			}
		}
	})
}

// Stored rows and indexes outlive the binary that wrote them.
func TestStoredFormsAreStable(t *testing.T) {
	const want = "e30bf454961dcccd"
	got := fmt.Sprintf("%x %x", packFields(nil, fullRow()), rowTerms(fullRow(), 0, nil))
	if got := fmt.Sprintf("%x", fnv(0, got)); got != want {
		t.Errorf("the stored form has changed: its hash is %s, want %s", got, want)
	}
}

func FuzzUnpackFields(f *testing.F) {
	f.Add(packFields(nil, fullRow()))
	f.Add([]byte{0xff, 0xff, 0x01})
	f.Fuzz(func(t *testing.T, packed []byte) {
		var first, second calllog.Row
		if unpackFields(packed, &first) != nil {
			return
		}
		withNewField := append(packFields(nil, &first), 2, 'x')
		if err := unpackFields(withNewField, &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("got %+v, %v; want %+v", second, err, first)
		}
	})
}
