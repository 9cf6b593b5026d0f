package web

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestATimelineSaysWhenItMayBeIncomplete(t *testing.T) {
	s := newSite(t, "")
	s.store(&calllog.Row{Workspace: "a", Tool: "close_orders", Records: []string{"order:1"}, Warnings: []call.Code{call.TooManyRecords}})
	p := s.signedInAs("a", call.ScopeLogs)
	p.get("/record?id=order:2").is(http.StatusOK, "This timeline may be incomplete")
	p.get("/record?id=order:1").is(http.StatusOK, "close_orders").lacks("incomplete")
	p.get("/calls?changes=1").is(http.StatusOK, `name="changes" value="1" checked`)
}
