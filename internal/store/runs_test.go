package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestARunIsFoundByTheNameThatItsCallerGave(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		for _, id := range []string{"job@K1", "job-2@K1", "job2", "both@K1", "both@K2", "mine", "mine@K1"} {
			r := rowAt(epoch)
			r.RunID = id
			insert(t, s, r)
		}
		for name, want := range map[string]string{"job": "job@K1", "jo": "jo", "mine": "mine", "both@K2": "both@K2", "both": ""} {
			if got, err := s.ResolveRun(t.Context(), calllog.Filter{Workspace: "default", Run: name}); got != want || (err != nil) != (want == "") {
				t.Errorf("%s gave %q, %v", name, got, err)
			}
		}
	})
}

func TestARunIsFollowedByNameFromBeforeItBegins(t *testing.T) {
	s, r := open(t, storetest.SQLite(t)), rowAt(epoch)
	r.RunID = "job@K1"
	insert(t, s, r, rowAt(epoch))
	got, _, err := s.CallsAfter(t.Context(), calllog.Filter{Workspace: "default", Run: "job"}, 0)
	if err != nil || !slices.Equal(callIDs(got), []string{r.ID}) {
		t.Errorf("got %v, %v", callIDs(got), err)
	}
}

func TestPathsAndTablesAreFoundAsTheyAreTyped(t *testing.T) {
	s, r := open(t, storetest.SQLite(t)), rowAt(epoch)
	r.Project, r.Records = "/drives/[email]/shop", []string{"file:/drives/[email]/shop/a.go", "file:/cv/[redacted].pdf", "table:invoices", "table:Orders"}
	insert(t, s, r)
	for f, want := range map[calllog.Filter]int{
		{Project: "/drives/kim@example.org/shop"}: 1, {Project: r.Project}: 1, {Project: "/drives/kim@example.org"}: 0,
		{Record: "file:/drives/kim@example.org/shop/a.go"}: 1, {Record: r.Records[0]}: 1, {Record: "file:/drives/kim@example.org/shop/b.go"}: 0,
		{Record: "file:/cv/Marit Okonkwo.pdf"}: 1, {Record: "table:Invoices"}: 1, {Record: "table:Orders"}: 1, {Record: "file:/drives/[email]/shop/A.go"}: 0,
	} {
		f.Workspace = "default"
		if got, err := s.Calls(t.Context(), f, Page{}); err != nil || len(got) != want {
			t.Errorf("%s%s: got %d rows, %v", f.Project, f.Record, len(got), err)
		}
	}
}

func TestRunsAreTotalledFilteredAndPruned(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		minute := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }
		made := func(n int, run string, effect call.Effect, code call.Code, ran time.Duration) *calllog.Row {
			r := rowAt(minute(n))
			r.RunID, r.Client, r.Effect, r.Error, r.Run, r.Duration = run, "desk", effect, code, ran, ran
			return r
		}
		read, write := made(1, "a", call.Read, "", time.Second), made(3, "a", call.Write, "", time.Second)
		denied, timedOut := made(4, "a", call.Write, call.Denied, 0), made(2, "a", call.Send, call.Timeout, 5*time.Minute)
		other, foreign := made(20, "b", call.Read, "", 1), made(5, "a", call.Write, "", 1)
		write.Project, foreign.Workspace = "/work/shop", "other"
		insert(t, s, write, denied, rowAt(minute(0)))
		insert(t, s, write, read, other, timedOut) // a repeat, and calls that are stored late
		insert(t, s, foreign)

		want := calllog.RunSummary{ID: "a", Client: "desk", Project: "/work/shop", FirstCall: read.ID,
			Started: minute(1), Ended: minute(7), Calls: 4, Changes: 2, Failed: 2}
		if got, err := s.Run(ctx, "default", "a"); err != nil || *got != want {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
		if _, err := s.Run(ctx, "other", "b"); !errors.Is(err, ErrNotFound) {
			t.Errorf("another workspace got %v", err)
		}
		expect := func(f calllog.Filter, cursor string, limit int, want ...string) {
			t.Helper()
			f.Workspace = "default"
			runs, err := s.Runs(ctx, f, cursor, limit)
			var got []string
			for _, r := range runs {
				got = append(got, r.ID)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%+v: got %q, %v; want %q", f, got, err, want)
			}
		}
		expect(calllog.Filter{}, "", 0, "b", "a")
		expect(calllog.Filter{}, "", 1, "b")
		expect(calllog.Filter{}, other.ID, 1, "a")
		expect(calllog.Filter{Since: minute(10)}, "", 0, "b")
		expect(calllog.Filter{Until: minute(10)}, "", 0, "a")
		expect(calllog.Filter{Run: "a"}, "", 1, "a")
		expect(calllog.Filter{Project: "/work/shop"}, "", 0, "a")
		expect(calllog.Filter{Grep: "DENIED", Client: "desk"}, "", 0, "a")
		expect(calllog.Filter{Client: "des"}, "", 0)

		old, err := s.OldestCalls(ctx, minute(10), 100)
		if err == nil {
			err = s.DeleteCalls(ctx, old)
		}
		for more := true; more && err == nil; {
			more, err = s.TidyCalls(ctx)
		}
		if err != nil {
			t.Fatal(err)
		}
		expect(calllog.Filter{}, "", 0, "b")
	})
}
