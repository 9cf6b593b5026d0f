package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

func proposal(arguments string) approval.Proposal {
	return approval.Proposal{
		Workspace: "w", Server: "shop", Origin: "shop --live", Caller: "ana", Tool: "refund", Definition: "1",
		Arguments: []byte(arguments), Expires: time.Hour,
	}
}

func (n *node) propose(p approval.Proposal) approval.Approval {
	n.t.Helper()
	a, err := n.desk.Propose(n.t.Context(), p)
	n.check(err)
	return a
}

func (n *node) decide(id string, approve bool) (approval.Approval, error) {
	return n.desk.Decide(n.t.Context(), "w", id, approval.Decision{Approve: approve, By: "bo"})
}

func (n *node) approved(p approval.Proposal) approval.Approval {
	n.t.Helper()
	a, err := n.decide(n.propose(p).ID, true)
	n.check(err)
	return a
}

func (n *node) listed(all bool) []approval.Approval {
	n.t.Helper()
	list, err := n.desk.List(n.t.Context(), approval.Filter{Workspace: "w", All: all})
	n.check(err)
	return list
}

// wantErr makes a check of the error in a call's two results.
func wantErr[T any](t *testing.T, want error) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got error %v, want %v", err, want)
		}
	}
}

func TestApprovalIsBoundToTheExactCall(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		const arguments = `{"order":9007199254740993,"to":"é"}`
		first := n.propose(proposal(arguments))
		if again := n.propose(proposal(` { "to": "\u00e9", "order": 9007199254740993 } `)); !reflect.DeepEqual(again, first) {
			t.Errorf("another spelling got %+v, want %+v", again, first)
		}
		if n.propose(proposal(``)).ID != n.propose(proposal(`{}`)).ID {
			t.Error("absent arguments are not {}")
		}
		for name, alter := range map[string]func(*approval.Proposal){
			"one digit":  func(p *approval.Proposal) { p.Arguments = []byte(strings.Replace(arguments, "993", "992", 1)) },
			"workspace":  func(p *approval.Proposal) { p.Workspace = "other" },
			"server":     func(p *approval.Proposal) { p.Server = "mail" },
			"origin":     func(p *approval.Proposal) { p.Origin = "shop --test" },
			"caller":     func(p *approval.Proposal) { p.Caller = "bo" },
			"tool":       func(p *approval.Proposal) { p.Tool = "refund\x00" },
			"definition": func(p *approval.Proposal) { p.Definition = "2" },
			"boundary":   func(p *approval.Proposal) { p.Caller, p.Tool = "anar", "efund" },
		} {
			p := proposal(arguments)
			alter(&p)
			if a := n.propose(p); a.ID == first.ID || a.Digest == first.Digest {
				t.Errorf("%s differs, and the approval is the same", name)
			}
		}
	})
}

func TestApprovalOutlivesItsProcessAndIsSpentOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		ctx, p := t.Context(), proposal(`{"b": 1, "a": 2}`)
		a := newNode(t, location).propose(p)
		n := newNode(t, location)
		if input, err := n.desk.Input(ctx, "w", a.ID); err != nil || !bytes.Equal(input, p.Arguments) {
			t.Errorf("got input %s, %v", input, err)
		}
		if n.admit(spendRequest(a.ID)).OK() {
			t.Error("a pending approval was spent")
		}
		wantErr[approval.Approval](t, approval.ErrMismatch)(n.desk.Decide(ctx, "w", a.ID, approval.Decision{Approve: true, Digest: "another"}))
		n.approved(p)
		wantErr[approval.Approval](t, approval.ErrDecided)(n.decide(a.ID, true))
		if found := n.propose(p); found.ID != a.ID || found.State != approval.Approved || !n.admit(spendRequest(a.ID)).OK() {
			t.Fatalf("the retry found %+v, or could not spend it", found)
		}
		wantErr[[]byte](t, approval.ErrRemoved)(n.desk.Input(ctx, "w", a.ID))
		wantErr[approval.Approval](t, approval.ErrDecided)(n.decide(a.ID, false))
		if next := n.propose(p); next.ID == a.ID || next.State != approval.Pending {
			t.Errorf("after spending, the same call got %+v", next)
		}
		n.wantTrail("approval_opened ana", "approved bo", "intent", "approval_opened ana")
	})
}

func TestDenialTakesBackAnApprovalAndHolds(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		a := n.approved(proposal(`{}`))
		_, err := n.desk.Decide(t.Context(), "w", a.ID, approval.Decision{By: "cy", Seen: approval.Approved, Reason: "wrong\x00 order"})
		n.check(err)
		if found := n.propose(proposal(`{}`)); found.ID != a.ID || found.State != approval.Denied || found.Reason != `wrong\x00 order` {
			t.Errorf("the retry found %+v", found)
		}
		wantErr[approval.Approval](t, approval.ErrDecided)(n.decide(a.ID, true))
		if n.admit(spendRequest(a.ID)).OK() {
			t.Error("a denied approval was spent")
		}
		n.wantTrail("approval_opened ana", "approved bo", "denied cy")
	})
}

func TestExpiryNeedsNoSweepAndIsAuditedOnce(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		ctx := t.Context()
		approved, pending := n.approved(proposal(`1`)), n.propose(proposal(`2`))
		n.check(runSQL(t, n.Store, fmt.Sprint(`UPDATE approvals SET expires = `, time.Now().UnixMilli()-1)))

		early := spendRequest(approved.ID)
		early.Time = approved.Created.Add(-time.Minute)
		if n.admit(early).OK() || len(n.listed(false)) != 0 {
			t.Error("an expired approval was spent, or is listed as pending")
		}
		wantErr[approval.Approval](t, approval.ErrDecided)(n.decide(pending.ID, true))
		wantErr[[]byte](t, approval.ErrRemoved)(n.desk.Input(ctx, "w", pending.ID))
		n.check(n.desk.Sweep(ctx))
		writes := n.faults.writes.Load()
		n.check(n.desk.Sweep(ctx))
		if n.faults.writes.Load() != writes || n.count("approval_inputs") != 0 {
			t.Error("an idle sweep wrote, or an input is left")
		}
		n.wantTrail("approval_opened ana", "approved bo", "approval_opened ana", "expired", "expired")

		if n.propose(proposal(`2`)).ID == pending.ID || len(n.listed(true)) != 3 {
			t.Error("the same call did not get a new approval beside the old ones")
		}
		n.check(n.SweepApprovals(ctx, time.Now().Add(approvalHistory)))
		if left := n.listed(true); len(left) != 1 {
			t.Errorf("after the history's end: %+v", left)
		}
	})
}

func TestWaitSeesAnotherProcessDecideAndTimeRunOut(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n, approver := newNode(t, location), newNode(t, location)
		brief := proposal(`2`)
		brief.Expires = 200 * time.Millisecond
		held := n.propose(proposal(`1`))
		done := make(chan approval.Approval)
		go func() {
			a, _ := n.desk.Wait(t.Context(), "w", held.ID)
			done <- a
		}()
		if a, err := n.desk.Wait(t.Context(), "w", n.propose(brief).ID); err != nil || a.State != approval.Expired {
			t.Errorf("got %+v, %v", a, err)
		}
		if pending, err := n.PendingApprovals(t.Context(), []string{"unknown", held.ID}); err != nil || !slices.Equal(pending, []string{held.ID}) {
			t.Errorf("got %q, %v", pending, err)
		}
		if want := approver.approved(proposal(`1`)); !reflect.DeepEqual(<-done, want) {
			t.Error("the wait did not end with the approval")
		}
	})
}

func TestApprovalOfAnotherWorkspaceIsNotFound(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		ctx, p := t.Context(), proposal(`{}`)
		a, notFound := n.approved(p), wantErr[approval.Approval](t, approval.ErrNotFound)
		notFound(n.desk.Get(ctx, "other", a.ID))
		notFound(n.desk.Get(ctx, "w", "\x00\xff"))
		notFound(n.desk.Decide(ctx, "other", a.ID, approval.Decision{}))
		wantErr[[]byte](t, approval.ErrNotFound)(n.desk.Input(ctx, "other", a.ID))
		r := spendRequest(a.ID)
		r.Workspace = "other"
		if list, err := n.desk.List(ctx, approval.Filter{Workspace: "other", All: true}); err != nil || len(list) != 0 || n.admit(r).OK() {
			t.Errorf("listed %+v, %v, or spent it", list, err)
		}
	})
}

func TestOpenApprovalsAndTheirInputsAreCapped(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		refused := func(p approval.Proposal, want error) {
			t.Helper()
			wantErr[approval.Approval](t, want)(n.desk.Propose(t.Context(), p))
		}
		refused(proposal(`"`+strings.Repeat("x", approval.MaxInput)+`"`), approval.ErrTooLarge)
		for _, arguments := range []string{`{"a":1,"a":2}`, "\"\xff\"", `{`, "\u00a0"} {
			refused(proposal(arguments), approval.ErrUnreadable)
		}
		var last approval.Approval
		for i := range approval.MaxOpenPerCaller {
			last = n.propose(proposal(fmt.Sprint(i)))
		}
		refused(proposal(`"more"`), approval.ErrTooMany)
		n.propose(proposal(`0`)) // a retry opens nothing
		_, err := n.decide(last.ID, false)
		n.check(err)
		n.propose(proposal(`"more"`))

		n.check(runSQL(t, n.Store, `INSERT INTO approvals (`+approvalColumns+`)
			WITH RECURSIVE copies (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < 9)
			SELECT id || i, workspace, state, server, tool, effect, caller || i, call_id, rule,
				digest || i, definition, input_digest, created, expires, decided, decided_by, reason, holder, quorum, votes, waits_until, refused, used_by FROM approvals, copies`))
		newcomer := proposal(`{}`)
		newcomer.Caller = "cy"
		refused(newcomer, approval.ErrTooMany)
	})
}

func TestInputOpensOnlyForItsOwnApprovalAndKey(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		ctx := t.Context()
		small, large := n.propose(proposal(`{"amount":1}`)), n.propose(proposal(`{"amount":9000}`))
		otherKey, err := home.Home{Dir: t.TempDir()}.Key("")
		n.check(err)
		if input, err := approval.NewDesk(n.Store, otherKey).Input(ctx, "w", small.ID); err == nil {
			t.Errorf("another key read %s", input)
		}
		n.check(runSQL(t, n.Store, `UPDATE approval_inputs SET sealed = (SELECT sealed FROM approval_inputs WHERE id = '`+small.ID+`')`))
		if input, err := n.desk.Input(ctx, "w", large.ID); err == nil {
			t.Errorf("the approver would be shown %s", input)
		}
	})
}

func TestClosedApprovalsLeaveNoInputInAnyFile(t *testing.T) {
	location := storetest.SQLite(t)
	n, ctx := newNode(t, location), t.Context()
	onDisk := func() (all []byte) {
		files, _ := filepath.Glob(location + "*")
		for _, file := range files {
			if !strings.HasSuffix(file, "-shm") { // an index only, and locked on Windows
				content, err := os.ReadFile(file)
				n.check(err)
				all = append(all, content...)
			}
		}
		return all
	}
	var ids []string
	var pieces [][]byte
	for i := range 30 { // from a part of a page to many pages
		a := n.approved(proposal(`"` + strings.Repeat("plum-4471 ", 10+i*i*3) + `"`))
		sealed, err := n.ApprovalInput(ctx, "w", a.ID)
		n.check(err)
		ids, pieces = append(ids, a.ID), append(pieces, sealed[:16], sealed[len(sealed)/2:][:16], sealed[len(sealed)-16:])
	}
	if files := onDisk(); !bytes.Contains(files, pieces[0]) || bytes.Contains(files, []byte("plum-4471")) || bytes.Contains(files, []byte("--live")) {
		t.Fatal("the files should hold the encrypted input, and neither the plain one nor the server's command")
	}
	for i := range 10 {
		n.admit(spendRequest(ids[3*i]))
		_, err := n.decide(ids[3*i+1], false)
		n.check(err)
	}
	n.check(n.SweepApprovals(ctx, time.Now().Add(2*time.Hour)))
	files := onDisk()
	for i, piece := range pieces {
		if bytes.Contains(files, piece) {
			t.Errorf("a piece of input %d is left", i/3)
		}
	}
}
