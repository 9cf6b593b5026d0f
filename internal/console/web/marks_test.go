package web

import (
	"net/http"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestAnApprovalShowsItsMarksAndAnotherPersonClearsThem(t *testing.T) {
	s := newSite(t, "")
	agent, boss, reader := s.signedInAs("w", call.AllScopes), s.signedInAs("w", call.AllScopes), s.signedInAs("w", call.ScopeLogs)
	holder := policy.CallerHolder(agent.keyID)
	row := &calllog.Row{Workspace: "w", Tool: "fetch", Target: "<b>blog.example", KeyID: agent.keyID, RunID: "r"}
	s.store(row)
	mark := policy.Mark{Name: "untrusted", Holder: holder, Call: row.ID, Tool: row.Tool, Set: row.Time, Expires: row.Time.Add(time.Hour)}
	_, err := s.engine.Guard.Committer.Submit(admission.Request{Workspace: "w", Marks: []policy.Mark{mark}}).Wait()
	must(t, err)
	a, err := s.engine.Guard.Approvals.Propose(t.Context(), approval.Proposal{Workspace: "w", Tool: "send", Caller: agent.keyID, Holder: holder})
	must(t, err)

	page, form := "/approvals/"+a.ID, []string{"holder", string(holder), "name", "untrusted", "approval", a.ID}
	boss.get(page).is(http.StatusOK, "untrusted", "/calls/"+row.ID, row.Target, "/marks/clear").lacks(row.Target)
	reader.get("/run?id=r").is(http.StatusOK, "untrusted").lacks("/marks/clear")
	agent.post("/marks/clear", form...).is(http.StatusForbidden)
	reader.post("/marks/clear", form...).is(http.StatusForbidden)
	s.signedInAs("elsewhere", call.AllScopes).post("/marks/clear", form...)
	boss.get(page).is(http.StatusOK, "untrusted")
	boss.post("/marks/clear", form...).leadsTo(page)
	boss.get(page).is(http.StatusOK).lacks("untrusted")
}
