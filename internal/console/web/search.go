package web

import (
	"errors"
	"strings"

	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// search leads to the first thing that what was typed names. The page of a
// record says so if it names nothing.
func search(v *visit) error {
	typed := strings.TrimSpace(v.query("q"))
	if typed == "" {
		return v.redirect("/calls")
	}
	for _, look := range []func(string) (address string, err error){v.callOrTrace, v.approvalByID, v.approvalOfCall, v.callsNaming} {
		if to, err := look(typed); err != nil {
			return err
		} else if to != "" {
			return v.redirect(to)
		}
	}
	return v.redirect(link("/record", "id", typed))
}

func (v *visit) callOrTrace(id string) (string, error) {
	row, err := v.engine.Store.Call(v.ctx, v.Who.Workspace, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case strings.EqualFold(row.ID, id):
		return "/calls/" + row.ID, nil
	}
	return link("/calls", "trace", id), nil
}

func (v *visit) approvalByID(id string) (string, error) {
	if !v.SeesApprovals() {
		return "", nil
	}
	a, err := v.engine.Guard.Approvals.Get(v.ctx, v.Who.Workspace, strings.ToUpper(id))
	if errors.Is(err, approval.ErrNotFound) {
		return "", nil
	}
	return "/approvals/" + a.ID, err
}

func (v *visit) approvalOfCall(id string) (string, error) {
	entries, err := v.engine.Store.EntriesOfCall(v.ctx, v.Who.Workspace, strings.ToUpper(id))
	for _, e := range entries {
		if e.Approval != "" {
			return v.approvalByID(e.Approval)
		}
	}
	return "", err
}

func (v *visit) callsNaming(name string) (string, error) {
	for _, guess := range []struct {
		filter  calllog.Filter
		address string
	}{
		{calllog.Filter{Record: name}, link("/record", "id", name)},
		{calllog.Filter{Tool: name}, link("/calls", "tool", name)},
		{calllog.Filter{Server: name}, link("/calls", "server", name)},
		{calllog.Filter{Error: name}, link("/calls", "error", name)},
	} {
		if rows, _, err := v.find(guess.filter, store.Page{Limit: 1}); err != nil || len(rows) > 0 {
			return guess.address, err
		}
	}
	return "", nil
}
