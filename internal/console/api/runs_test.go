package api

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestRunsAndTheirFiltersStayInTheWorkspace(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location, config.Auth{})
		for i, run := range []string{"first", "second", "third", "foreign"} {
			at := time.Now().Add(time.Duration(i-10) * time.Minute)
			row := &calllog.Row{ID: call.NewID(at), Time: at, Workspace: "acme", Source: calllog.MCP, Tool: run, RunID: run,
				Client: "desk", Project: "/work/shop", Target: "DELETE invoices"}
			if run == "foreign" {
				row.Workspace = "other"
			}
			if run == "third" {
				row.RunID, row.Client, row.Warnings = "third@K", "coder", []call.Code{call.TooManyRecords}
			}
			accesstest.Must(0, s.engine.Store.InsertCalls(t.Context(), row.Workspace, []*calllog.Row{row}))(t)
		}
		var got []string
		for next, first := "", true; first || next != ""; first = false {
			var items []item
			items, next = s.page("/runs?limit=1&client=desk&project=/work/shop/&grep=Invoices&cursor=" + next)
			for _, run := range items {
				got = append(got, run.ID)
			}
		}
		if !slices.Equal(got, []string{"second", "first"}) {
			t.Errorf("the runs are %q", got)
		}
		for _, path := range []string{"/runs?run=foreign", "/logs?run=foreign", "/logs?grep=foreign&source=mcp"} {
			s.expect(s.key, "GET "+path, "", http.StatusOK, `{"items":[],"next_cursor":null}`)
		}
		s.expect(s.key, "GET /summary?run=second", "", http.StatusOK, `{"second":{"calls":1,`)
		s.expect(s.key, "GET /logs?run=third", "", http.StatusOK, `"run":"third@K"`)
		s.expect(s.key, "GET /logs?record=order:9", "", http.StatusOK, `"incomplete":"This timeline may be incomplete`)
		s.expect(s.key, "GET /runs?cursor=x", "", http.StatusBadRequest, "cursor")
	})
}
