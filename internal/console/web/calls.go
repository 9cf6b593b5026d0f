package web

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const (
	pageRows = 50
	// searchPatience is how long a page looks for calls before it offers to go on.
	searchPatience = 80 * time.Millisecond
)

// visible narrows a filter to the calls that the visitor may see.
func (v *visit) visible(f calllog.Filter) calllog.Filter {
	f.Workspace, f.Owner = v.Who.Workspace, v.Who.OnlyRowsOf()
	return f
}

// call finds a visible one by its id or trace id.
func (v *visit) call(id string) (*calllog.Row, error) {
	return v.engine.Store.CallWithin(v.ctx, v.visible(calllog.Filter{}), id)
}

// find returns visible calls, and the cursor of the next page.
func (v *visit) find(f calllog.Filter, p store.Page) (rows []*calllog.Row, next string, err error) {
	return v.engine.Store.SearchCalls(v.ctx, v.visible(f), p, searchPatience)
}

type callsPage struct {
	filterForm
	Rows         []*calllog.Row
	Cursor, Next string
	Gap          *gap
	Tail         *tail // nil unless the page is live
}

func listCalls(v *visit) (err error) {
	if to := v.withoutBlanks(); to != "" {
		return v.redirect(to)
	}
	page := callsPage{Cursor: v.query("cursor")}
	page.filterForm, err = v.filters("grep", "since", "tool", "server", "error")
	switch {
	case err != nil || page.Mistake != "":
	case v.query("after") != "":
		page.Rows, page.Tail, err = v.storedSince(page.filter, v.query("after"))
	default:
		err = v.fillCalls(&page)
	}
	if err != nil {
		return err
	}
	return v.render("calls", "Calls", page)
}

func (v *visit) fillCalls(page *callsPage) (err error) {
	if v.Live() && page.Cursor == "" {
		// Before the rows are read, so that none falls between. The script drops a repeat.
		page.Tail = &tail{}
		if page.Tail.After, err = v.engine.Store.LastPosition(v.ctx); err != nil {
			return err
		}
	}
	if page.Rows, page.Next, err = v.find(page.filter, store.Page{Cursor: page.Cursor, Limit: pageRows}); err != nil {
		return err
	}
	page.Gap, err = v.gap(page.filter)
	return err
}

type callPage struct {
	*calllog.Row
	Entries  []audit.Entry
	Approval *approval.Approval
}

func showCall(v *visit) (err error) {
	var page callPage
	page.Row, err = v.call(v.r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		return v.missingCall(v.r.PathValue("id"))
	} else if err != nil {
		return err
	}
	if page.Entries, err = v.engine.Store.EntriesOfCall(v.ctx, v.Who.Workspace, page.ID); err != nil {
		return err
	}
	for _, e := range page.Entries {
		if e.Approval != "" && page.Approval == nil && v.SeesApprovals() {
			if a, err := v.engine.Guard.Approvals.Get(v.ctx, v.Who.Workspace, e.Approval); err == nil {
				page.Approval = &a
			} else if !errors.Is(err, approval.ErrNotFound) {
				return err
			}
		}
	}
	return v.render("call", page.Tool, page)
}

// missingCall answers for a call that has no row. One that is held has none yet,
// though the audit trail and its approval already name it.
func (v *visit) missingCall(id string) error {
	if to, err := v.approvalOfCall(id); err != nil {
		return err
	} else if to != "" {
		return v.redirect(to)
	}
	return &problem{http.StatusNotFound, "There is no such call", "It may still be running or held, have been pruned, or belong to another workspace."}
}

type recordPage struct {
	ID, Next string
	Rows     []*calllog.Row
	Gap      *gap
}

func showRecord(v *visit) (err error) {
	page := recordPage{ID: strings.TrimSpace(v.query("id"))}
	if page.ID == "" {
		return v.redirect("/calls")
	}
	page.Rows, page.Next, err = v.find(calllog.Filter{Record: page.ID}, store.Page{Cursor: v.query("cursor"), Limit: pageRows, Bodies: true})
	if err != nil {
		return err
	}
	if page.Gap, err = v.gap(calllog.Filter{Record: page.ID}); err != nil {
		return err
	}
	return v.render("record", page.ID, page)
}
