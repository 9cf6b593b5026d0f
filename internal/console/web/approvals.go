package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

type approvalsPage struct {
	Pending, Past []approval.Approval
	Next          string
}

func listApprovals(v *visit) (err error) {
	var page approvalsPage
	desk := v.engine.Guard.Approvals
	if page.Pending, err = desk.List(v.ctx, approval.Filter{Workspace: v.Who.Workspace}); err != nil {
		return err
	}
	if page.Past, err = desk.List(v.ctx, approval.Filter{Workspace: v.Who.Workspace, All: true, Before: v.query("before"), Limit: pageRows + 1}); err != nil {
		return err
	}
	if len(page.Past) > pageRows {
		page.Past, page.Next = page.Past[:pageRows], page.Past[pageRows-1].ID
	}
	page.Past = slices.DeleteFunc(page.Past, func(a approval.Approval) bool { return a.State == approval.Pending })
	return v.render("approvals", "Approvals", page)
}

type approvalPage struct {
	approval.Shown
	Own     bool         // the visitor's key made the call
	Refusal string       // why a decision was not taken
	Ran     *calllog.Row // the call that spent it
	Entries []audit.Entry
	Marked  marksCard
}

func showApproval(v *visit) error { return v.renderApproval("") }

func (v *visit) renderApproval(refusal string) (err error) {
	page := approvalPage{Refusal: refusal}
	if page.Shown, err = v.engine.Guard.Approvals.Show(v.ctx, v.Who.Workspace, strings.ToUpper(v.r.PathValue("id"))); err != nil {
		return err
	}
	page.Own = v.gate != nil && page.Caller == v.Who.KeyID
	page.Marked = v.marksCard(page.Marks, page.ID, "")
	if page.Entries, err = v.engine.Store.EntriesOfCall(v.ctx, v.Who.Workspace, page.Call); err != nil {
		return err
	}
	if page.State == approval.Spent && v.SeesCalls() && len(page.Entries) > 0 {
		if page.Ran, err = v.spender(page.ID, page.Entries); err != nil {
			return err
		}
	}
	return v.render("approval", "Approval of "+page.Tool, page)
}

// spender finds the call that ran under an approval. That is the one that opened
// it, or a repeat, whose intent follows the decision and is looked for nearby.
func (v *visit) spender(id string, opener []audit.Entry) (*calllog.Row, error) {
	const nearby = 2000
	from := opener[max(slices.IndexFunc(opener, func(e audit.Entry) bool { return e.Kind == audit.Approved }), 0)].Index
	for record, err := range v.engine.Store.Entries(v.ctx, v.Who.Workspace, audit.Query{From: from, Limit: nearby}) {
		if err != nil {
			return nil, err
		}
		if e, _ := record.Entry(); e.Kind == audit.Intent && e.Approval == id { // the audit page reports a damaged one
			row, err := v.engine.Store.Call(v.ctx, v.Who.Workspace, e.Call)
			if errors.Is(err, store.ErrNotFound) { // it is still running
				return nil, nil
			}
			return row, err
		}
	}
	return nil, nil
}

func decideApproval(v *visit) error {
	id, answer, shown := strings.ToUpper(v.r.PathValue("id")), v.r.PostFormValue("decision"), v.r.PostFormValue("digest")
	if shown == "" || answer != "approve" && answer != "deny" {
		return &problem{http.StatusBadRequest, "The decision is incomplete", "Nothing was decided. Open the approval, and approve or deny it there."}
	}
	decision := v.Who.Decision(answer == "approve", strings.TrimSpace(v.r.PostFormValue("reason")), audit.Digest(shown))
	if v.gate == nil {
		decision.By = call.User() // as on the terminal that printed the link
	}
	_, err := v.engine.Guard.Approvals.Decide(v.ctx, v.Who.Workspace, id, decision)
	for refusal, status := range map[error]int{
		approval.ErrOwnCall: http.StatusForbidden, approval.ErrLongReason: http.StatusBadRequest,
		approval.ErrMismatch: http.StatusConflict, approval.ErrDecided: http.StatusConflict,
	} {
		if errors.Is(err, refusal) {
			v.status = status
			return v.renderApproval(refusal.Error())
		}
	}
	if err != nil {
		return err
	}
	return v.redirect("/approvals/" + id)
}
