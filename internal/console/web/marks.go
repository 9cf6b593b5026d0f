package web

import (
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/guard/policy"
)

// marksCard is one holder's marks, on the page of an approval or else of a run.
type marksCard struct {
	Marks         []shownMark
	Approval, Run string
	As            string // whom the form is for
}

type shownMark struct {
	policy.Mark
	Target            string // of the call that set it
	Linked, Clearable bool
}

func (v *visit) marksCard(marks []policy.Mark, approval, run string) marksCard {
	card := marksCard{Approval: approval, Run: run, As: v.Who.KeyID}
	for _, m := range marks {
		shown := shownMark{Mark: m, Clearable: v.SeesApprovals() && !v.holds(m.Holder)}
		if v.SeesCalls() {
			if row, err := v.call(m.Call); err == nil { // it may be running, or pruned
				shown.Target, shown.Linked = row.Target, true
			}
		}
		card.Marks = append(card.Marks, shown)
	}
	return card
}

func (v *visit) holds(h policy.Holder) bool {
	return v.gate != nil && h == policy.CallerHolder(v.Who.KeyID)
}

func clearMark(v *visit) error {
	if err := v.sameSignIn(); err != nil {
		return err
	}
	holder := policy.Holder(v.r.PostFormValue("holder"))
	if v.holds(holder) {
		return &problem{http.StatusForbidden, "A key cannot clear its own marks", "Someone else has to do that."}
	}
	if holder == "" || strings.ContainsRune(string(holder), 0) || !utf8.ValidString(string(holder)) {
		return &problem{http.StatusBadRequest, "The form is incomplete", "Nothing was cleared. Open the approval or the run, and clear the mark there."}
	}
	if _, err := v.engine.Store.ClearMarks(v.ctx, v.Who.Workspace, holder, []string{v.r.PostFormValue("name")}, v.actor()); err != nil {
		return err
	}
	if id := v.r.PostFormValue("approval"); id != "" {
		return v.redirect("/approvals/" + url.PathEscape(id))
	}
	return v.redirect(link("/run", "id", v.r.PostFormValue("run")))
}
