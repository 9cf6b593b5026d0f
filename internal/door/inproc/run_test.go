package inproc

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wire"
)

func closeAndRead(t *testing.T, h *Host, home string) (*store.Store, []*calllog.Row) {
	t.Helper()
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}
	s := reopen(t, home)
	rows, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default"}, store.Page{OldestFirst: true})
	if err != nil {
		t.Fatal(err)
	}
	return s, rows
}

func TestAGoServersCallsHaveRuns(t *testing.T) {
	dir := agent.RealPath(t.TempDir())
	t.Chdir(dir)
	t.Setenv("DECKLOG_RUN", "nightly")
	h, home := open(t, "")
	for _, header := range []http.Header{nil, {}, {"Decklog-Run": {"nightly"}}} {
		h.Do(t.Context(), header, Params{Name: "write_file", Arguments: []byte(`{"path":"notes/a.txt"}`)}, call.Write, succeed)
	}
	_, rows := closeAndRead(t, h, home)
	var got []string
	for _, r := range rows {
		got = append(got, r.RunID+" "+r.Project)
	}
	if want := []string{"nightly " + dir, rows[1].Session + " ", "nightly@anonymous "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !slices.Contains(rows[0].Records, "file:"+filepath.Join(dir, "notes", "a.txt")) || !strings.Contains(rows[0].Target, "a.txt") {
		t.Errorf("the target is %q, and the records %q", rows[0].Target, rows[0].Records)
	}
}

func TestABulkChangeIsFoundByEachIDOrItsTimelineSaysOtherwise(t *testing.T) {
	h, home := open(t, "")
	ids := func(from, n int) []byte {
		var list []string
		for i := range n {
			list = append(list, fmt.Sprint(from+i))
		}
		return []byte(`{"order_ids":[` + strings.Join(list, ",") + `]}`)
	}
	h.Do(t.Context(), nil, Params{Name: "bulk", Arguments: ids(1, redact.MaxRecords)}, call.Write, succeed)
	h.Do(t.Context(), nil, Params{Name: "huge", Arguments: ids(5000, redact.MaxRecords+1)}, call.Write, succeed)
	h.Do(t.Context(), nil, Params{Name: "noted"}, call.Write, func(ctx context.Context) wire.Frame {
		for i := range redact.MaxRecords + 5 {
			guard.NotesFrom(ctx).AddRecord("parcel", fmt.Sprint(i))
		}
		return succeed(ctx)
	})
	s, rows := closeAndRead(t, h, home)
	for _, id := range []int{1, 21, 500, redact.MaxRecords} {
		found, err := s.Calls(t.Context(), calllog.Filter{Workspace: "default", Record: fmt.Sprint("order:", id)}, store.Page{})
		if err != nil || len(found) != 1 || found[0].Tool != "bulk" {
			t.Errorf("order %d has %d calls, %v", id, len(found), err)
		}
	}
	for _, row := range rows {
		gap, err := s.TimelineGap(t.Context(), calllog.Filter{Workspace: "default", Record: "order:9999", Tool: row.Tool})
		if err != nil || (gap == nil) != (row.Tool == "bulk") || len(row.Records) != redact.MaxRecords {
			t.Errorf("%s has %d records, and leaves a gap: %t, %v", row.Tool, len(row.Records), gap != nil, err)
		}
	}
}
