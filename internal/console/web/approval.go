package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
)

type approvalPage struct {
	approval.Shown
	Fate    fate
	Refusal string       // why the visitor's decision was not taken
	Typed   string       // its reason, if it can be sent again
	Barred  string       // why the visitor cannot approve
	Asked   *calllog.Row // the call that opened it, once the input is gone
	Earlier *fate        // of the identical call that it repeats
	Next    string       // the id of another that the visitor can approve
	Left    int          // how many of those there are
	Entries []audit.Entry
	Marked  marksCard
}

func showApproval(v *visit) error { return v.renderApproval(approvalPage{}) }

func (v *visit) renderApproval(page approvalPage) (err error) {
	if page.Shown, err = v.engine.Guard.Approvals.Show(v.ctx, v.Who.Workspace, strings.ToUpper(v.r.PathValue("id"))); err != nil {
		return err
	}
	page.Barred, page.Marked = v.barred(page.Approval), v.marksCard(page.Marks, page.ID, "")
	if page.Fate, err = v.fate(page.Approval); err != nil {
		return err
	}
	if page.Earlier, err = v.fateOf(page.Repeats); err != nil {
		return err
	}
	if page.Arguments == nil {
		if page.Asked, err = v.storedCall(page.Call); err != nil {
			return err
		}
		if page.Asked == nil && v.Now.Sub(page.Decided) < rowDelay {
			page.Fate.Refresh = 1
		}
	}
	if page.Entries, err = v.engine.Store.EntriesOfCall(v.ctx, v.Who.Workspace, page.Call); err != nil {
		return err
	}
	others, err := v.pendingApprovals()
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(a approval.Approval) bool { return a.ID == page.ID || v.mayApprove(a) != nil })
	if page.Left = len(others); page.Left > 0 {
		page.Next = others[max(slices.IndexFunc(others, func(a approval.Approval) bool { return a.ID > page.ID }), 0)].ID
	}
	return v.render("approval", "Approval of "+page.Tool, page)
}

func (v *visit) decision(approve bool, reason string, shown audit.Digest) approval.Decision {
	d := v.Who.Decision(approve, reason, shown)
	d.By = v.actor()
	return d
}

// actor is whom the audit trail names. With the link, that is the user of the terminal that printed it.
func (v *visit) actor() string {
	if v.gate == nil {
		return call.User()
	}
	return v.Who.KeyID
}

func (v *visit) mayApprove(a approval.Approval) error {
	return a.Check(v.decision(true, "", ""), v.Now)
}

func (v *visit) barred(a approval.Approval) string {
	switch err := v.mayApprove(a); {
	case errors.Is(err, approval.ErrOwnCall):
		return "This is your own call, so someone else has to approve it."
	case errors.Is(err, approval.ErrRepeated):
		return "You have approved it. The next approval has to be someone else's."
	case errors.Is(err, approval.ErrNotApprover) && v.gate == nil:
		return "It needs people who sign in as themselves, so here you can only deny it. On the command line, --override approves in their place."
	case errors.Is(err, approval.ErrNotApprover):
		return "You do not have the role that it needs, so you can only deny it."
	}
	return ""
}

// sameSignIn refuses a form that was drawn for someone else, before another tab signed in.
func (v *visit) sameSignIn() error {
	if as := v.r.PostFormValue("as"); as != "" && as != v.Who.KeyID {
		return &problem{http.StatusConflict, "This browser has signed in as someone else",
			"Nothing was changed. The page was opened as " + v.Caller(as) + ", and you are now " + v.Caller(v.Who.KeyID) + ". Go back and reload it."}
	}
	return nil
}

func decideApproval(v *visit) error {
	id, answer, shown := strings.ToUpper(v.r.PathValue("id")), v.r.PostFormValue("decision"), v.r.PostFormValue("digest")
	if shown == "" || answer != "approve" && answer != "deny" {
		return &problem{http.StatusBadRequest, "The decision is incomplete", "Nothing was decided. Open the approval, and approve or deny it there."}
	}
	if err := v.sameSignIn(); err != nil {
		return err
	}
	d := v.decision(answer == "approve", strings.TrimSpace(v.r.PostFormValue("reason")), audit.Digest(shown))
	d.Seen = approval.State(v.r.PostFormValue("state"))
	a, err := v.engine.Guard.Approvals.Decide(v.ctx, v.Who.Workspace, id, d)
	page := approvalPage{Typed: d.Reason}
	switch late := errors.Is(err, approval.ErrDecided); {
	case err == nil, errors.Is(err, approval.ErrRepeated), late && a.Voted(d): // or a second tap, after the first had counted
		return v.redirect("/approvals/" + id)
	case late:
		v.status, page.Refusal = http.StatusConflict, v.whoWasFirst(a)
	case errors.Is(err, approval.ErrMismatch):
		v.status, page.Refusal = http.StatusConflict, approval.ErrMismatch.Error()
	case errors.Is(err, approval.ErrOwnCall), errors.Is(err, approval.ErrNotApprover):
		v.status, page.Refusal = http.StatusForbidden, errors.Unwrap(err).Error()
	case errors.Is(err, approval.ErrLongReason):
		v.status, page.Refusal = http.StatusBadRequest, err.Error()
	default:
		return err
	}
	return v.renderApproval(page)
}

func (v *visit) whoWasFirst(a approval.Approval) string {
	switch a.State {
	case approval.Expired:
		return "the request had expired"
	case approval.Denied:
		return v.Deciders(a, false) + " denied it first"
	}
	return v.Deciders(a, true) + " approved it first"
}

// Deciders names those who approved, or else the one who denied.
func (v *visit) Deciders(a approval.Approval, approve bool) string {
	var names []string
	for _, vote := range a.Votes {
		if vote.Approve == approve {
			names = append(names, v.Decider(vote))
		}
	}
	return strings.Join(names, " and ")
}

func (v *visit) Decider(vote approval.Vote) string {
	return cmp.Or(vote.Name, v.CallerAt(vote.By, vote.Time))
}

// CallerAt is Caller, but for a key that has been renamed since.
func (v *visit) CallerAt(id string, at time.Time) string {
	var former string
	if call.IsID(id) {
		former, _ = v.engine.Store.FormerKeyName(v.ctx, id, at) // the present name will do
	}
	return cmp.Or(former, v.Caller(id))
}

// Lines splits a server's description, whose line ends would otherwise be spelled out.
func (*visit) Lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}
