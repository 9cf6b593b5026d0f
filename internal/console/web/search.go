package web

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// wrapping is what comes along when a name is copied out of a message.
const wrapping = " \"'`“”‘’«»()[]{}<>.,;:"

// search leads to the first thing that what was typed names, or else to the calls
// that mention it. The page of a record says so if there are none.
func search(v *visit) error {
	typed := strings.TrimSpace(v.query("q"))
	if typed == "" {
		return v.redirect("/calls")
	}
	ids, _ := call.FindIDs(typed)
	bare := cmp.Or(strings.Trim(typed, wrapping), typed)
	names := slices.Compact([]string{typed, bare})
	for _, step := range []struct {
		look     func(string) (address string, err error)
		readings []string
	}{
		{v.callOrTrace, []string{typed}}, {v.approvalByID, ids}, {v.approvalOfCall, ids}, {v.runNamed, names}, {v.callsNaming, names}, {v.callsMentioning, names},
	} {
		for _, reading := range step.readings {
			if to, err := step.look(reading); err != nil {
				return err
			} else if to != "" {
				return v.redirect(to)
			}
		}
	}
	return v.redirect(link("/record", "id", bare))
}

func (v *visit) callOrTrace(text string) (string, error) {
	row, err := v.call(text)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case strings.Contains(strings.ToUpper(text), row.ID):
		return "/calls/" + row.ID, nil
	}
	return link("/calls", "trace", row.TraceID), nil
}

func (v *visit) runNamed(name string) (string, error) {
	run, err := v.findRun(name)
	switch {
	case isAmbiguous(err):
		return link("/runs", "run", name), nil
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	}
	return link("/run", "id", run.ID), nil
}

func (v *visit) approvalByID(id string) (string, error) {
	if !v.SeesApprovals() {
		return "", nil
	}
	a, err := v.engine.Guard.Approvals.Get(v.ctx, v.Who.Workspace, id)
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
		{calllog.Filter{Key: name}, link("/calls", "key", name)},
		{calllog.Filter{Session: name}, link("/calls", "session", name)},
		{calllog.Filter{Client: name}, link("/calls", "client", name)},
		{calllog.Filter{Project: name}, link("/runs", "project", name)},
	} {
		if rows, _, err := v.find(guess.filter, store.Page{Limit: 1}); err != nil || len(rows) > 0 {
			return guess.address, err
		}
	}
	return "", nil
}

// callsMentioning also leads to a search that has not finished, which its page offers to go on with.
func (v *visit) callsMentioning(text string) (string, error) {
	rows, next, err := v.find(calllog.Filter{Grep: text}, store.Page{Limit: 1})
	if len(rows) == 0 && next == "" {
		return "", err
	}
	return link("/calls", "grep", text), err
}
