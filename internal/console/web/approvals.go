package web

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wire"
)

// A list shows a few short values of each request.
const (
	maxPreviews                 = pageRows + 100
	valuesRead, valuesShown     = 200, 6
	valueDepth, valueCharacters = 6, 60
)

type approvalsPage struct {
	Pending, Past []listedApproval
	Next          string
}

type listedApproval struct {
	approval.Approval
	Values []argument
	More   bool // it has more values than those
	Yours  bool // the visitor can approve it
	Fate   fate
}

type argument struct{ Path, Value string }

func listApprovals(v *visit) error {
	pending, err := v.pendingApprovals()
	if err != nil {
		return err
	}
	past, err := v.engine.Guard.Approvals.List(v.ctx, approval.Filter{Workspace: v.Who.Workspace, All: true, Before: v.query("before"), Limit: pageRows + 1})
	if err != nil {
		return err
	}
	var page approvalsPage
	if len(past) > pageRows {
		past, page.Next = past[:pageRows], past[pageRows-1].ID
	}
	past = slices.DeleteFunc(past, func(a approval.Approval) bool { return a.State == approval.Pending })
	all, err := v.listed(slices.Concat(past, pending))
	if err != nil {
		return err
	}
	page.Past, page.Pending = all[:len(past)], all[len(past):]
	return v.render("approvals", "Approvals", page)
}

// pendingApprovals come oldest first, so that a new one moves no row under a finger.
func (v *visit) pendingApprovals() ([]approval.Approval, error) {
	pending, err := v.engine.Guard.Approvals.List(v.ctx, approval.Filter{Workspace: v.Who.Workspace})
	slices.Reverse(pending)
	return pending, err
}

func (v *visit) listed(approvals []approval.Approval) (list []listedApproval, err error) {
	// Values that many requests share tell them apart least, and so come last.
	sharers := map[argument]int{}
	for i, a := range approvals {
		l := listedApproval{Approval: a, Yours: v.mayApprove(a) == nil}
		if l.Fate, err = v.fate(a); err != nil {
			return nil, err
		}
		if i < maxPreviews {
			l.Values = flatten(nil, "", v.preview(a), 0)
		}
		for _, value := range l.Values {
			sharers[value]++
		}
		list = append(list, l)
	}
	for i := range list {
		l := &list[i]
		if l.More = len(l.Values) > valuesShown; l.More {
			slices.SortStableFunc(l.Values, func(a, b argument) int { return sharers[a] - sharers[b] })
			l.Values = l.Values[:valuesShown]
		}
	}
	return list, nil
}

// preview is what an approval asked for. A list is not worth failing for one that cannot be read.
func (v *visit) preview(a approval.Approval) []byte {
	if a.State.Open() {
		input, _ := v.engine.Guard.Approvals.Input(v.ctx, a.Workspace, a.ID)
		return redact.Mask(input, redact.Secrets)
	}
	if row, _ := v.storedCall(a.Call); row != nil {
		return row.Arguments.JSON()
	}
	return nil
}

// storedCall is nil for a call that has not ended, or has been pruned. A decider
// is shown its cleaned arguments with no scope logs, as they were the exact ones.
func (v *visit) storedCall(id string) (*calllog.Row, error) {
	row, err := v.engine.Store.Call(v.ctx, v.Who.Workspace, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return row, err
}

func flatten(all []argument, path string, value []byte, depth int) []argument {
	before := len(all)
	if depth < valueDepth {
		for name, member := range wire.Members(value) {
			if len(all) < valuesRead {
				all = flatten(all, path+"."+string(name), member, depth+1)
			}
		}
		for i, item := range slices.Collect(wire.Items(value)) {
			if len(all) < valuesRead {
				all = flatten(all, path+"["+strconv.Itoa(i)+"]", item, depth+1)
			}
		}
	}
	if len(all) > before || path == "" {
		return all
	}
	return append(all, argument{clip(strings.TrimPrefix(path, ".")), clip(cmp.Or(wire.String(value), string(bytes.TrimSpace(value))))})
}

// clip keeps both ends, since paths and commands often differ only in the last.
func clip(text string) string {
	if runes := []rune(text); len(runes) > valueCharacters {
		text = string(runes[:valueCharacters/2]) + "…" + string(runes[len(runes)-valueCharacters/2:])
	}
	return human.Printable(text)
}
