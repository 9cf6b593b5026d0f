package web

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const (
	pageRows = 50
	// searchPatience is how long a page looks for calls before it offers to go on.
	searchPatience = 80 * time.Millisecond
)

// find returns calls of the visitor's workspace, and the cursor of the next page.
func (v *visit) find(f calllog.Filter, p store.Page) (rows []*calllog.Row, next string, err error) {
	f.Workspace = v.Who.Workspace
	return v.engine.Store.SearchCalls(v.ctx, f, p, searchPatience)
}

type callsPage struct {
	Fields         []field
	Rows           []*calllog.Row
	Cursor, Next   string
	Filtered, Live bool
	Mistake        string
}

// field is a filter in the form.
type field struct {
	calllog.Param
	Value string
	Rare  bool // it is folded away while it is empty
}

func listCalls(v *visit) error {
	query := v.r.URL.Query()
	page := callsPage{Cursor: query.Get("cursor"), Live: query.Get("live") != ""}
	for name := range query {
		if query.Get(name) == "" { // a form sends its blank fields; an address to share has none
			return v.redirect(v.With(name, ""))
		}
	}
	query.Del("cursor")
	query.Del("live")
	query.Del("workspace") // it is the visitor's
	page.Filtered = len(query) > 0
	f, err := calllog.ParseFilter(query, v.Now)
	for _, p := range calllog.Params() {
		p.Help = strings.ReplaceAll(p.Help, "`", "")
		value := query.Get(p.Name)
		if on, _ := strconv.ParseBool(value); p.Switch && !on {
			value = ""
		}
		common := p.Name == "since" || p.Name == "tool" || p.Name == "server" || p.Name == "error" || p.Switch
		page.Fields = append(page.Fields, field{p, value, !common && value == ""})
	}
	if err != nil {
		v.status, page.Mistake = http.StatusBadRequest, err.Error()
	} else if page.Rows, page.Next, err = v.find(f, store.Page{Cursor: page.Cursor, Limit: pageRows}); err != nil {
		return err
	}
	return v.render("calls", "Calls", page)
}

type callPage struct {
	*calllog.Row
	Entries  []audit.Entry
	Approval *approval.Approval
}

func showCall(v *visit) (err error) {
	var page callPage
	page.Row, err = v.engine.Store.Call(v.ctx, v.Who.Workspace, v.r.PathValue("id"))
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
	ID, Next   string
	Rows       []*calllog.Row
	Incomplete string // why some calls may be missing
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
	gap, err := v.engine.Store.TimelineGap(v.ctx, calllog.Filter{Workspace: v.Who.Workspace, Record: page.ID})
	if err != nil {
		return err
	}
	if gap != nil {
		page.Incomplete = insight.Incomplete(gap)
	}
	return v.render("record", page.ID, page)
}
