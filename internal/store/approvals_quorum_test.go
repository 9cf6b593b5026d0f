package store

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store/storetest"
)

func needing(q ...policy.Need) approval.Proposal {
	p := proposal(`{}`)
	p.Quorum = q
	return p
}

func approvalBy(name string, roles ...string) approval.Decision {
	return approval.Decision{Approve: true, By: name, Name: name, ByKey: true, Roles: roles}
}

func TestEveryNeedOfAQuorumMustBeMet(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		lax := n.approved(proposal(`{}`))
		a := n.propose(needing(policy.Need{By: []string{"finance"}, Count: 2}, policy.Need{By: []string{"legal", "risk"}, Count: 1}))
		if a.ID == lax.ID {
			t.Fatal("an approval under a laxer rule was found")
		}
		rotated, inClient := approvalBy("bo", "finance"), approvalBy("fay", "finance")
		rotated.By, inClient.Client = "bo's next key", true
		for i, step := range []struct {
			approval.Decision
			refusal error
		}{
			{approvalBy("ana", "finance"), approval.ErrOwnCall},
			{approvalBy("eve", "support"), approval.ErrNotApprover},
			{approval.Decision{Approve: true, By: "root"}, approval.ErrNotApprover},
			{inClient, approval.ErrNotApprover},
			{approvalBy("bo", "finance"), nil},
			{approvalBy("bo", "finance", "risk"), approval.ErrRepeated},
			{rotated, approval.ErrRepeated},
			{approvalBy("cy", "finance"), nil},
			{approvalBy("di", "finance"), approval.ErrNotApprover},
		} {
			got, err := n.desk.Decide(t.Context(), "w", a.ID, step.Decision)
			wantErr[approval.Approval](t, step.refusal)(got, err)
			if got.State != approval.Pending || n.admit(spendRequest(a.ID)).OK() {
				t.Fatalf("after step %d it is %s, or was spent", i, got.State)
			}
		}
		_, err := n.desk.Decide(t.Context(), "w", a.ID, approvalBy("gus", "risk"))
		n.check(err)
		if !n.admit(spendRequest(a.ID)).OK() {
			t.Error("it cannot be spent")
		}
		n.wantTrail("approval_opened ana", "approved bo", "approval_opened ana", "approved bo", "approved cy", "approved gus", "intent")
	})
}

func (n *node) keyNamed(name string) approval.Decision {
	n.t.Helper()
	id := call.NewID(time.Now())
	n.check(n.CreateKey(n.t.Context(), Key{ID: id, Workspace: "w", Name: name, Hash: id, Scopes: call.ScopeApprove}, "operator"))
	return approval.Decision{Approve: true, By: id, ByKey: true}
}

func TestOnePersonCountsOnceByAnyCredential(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		person := func(subject, name string) approval.Decision {
			n.check(n.NoteUses(t.Context(), []Use{{Workspace: "w", ID: subject, ByToken: true, Name: name}}))
			return approval.Decision{Approve: true, By: subject, ByKey: true}
		}
		p := needing(policy.Need{Count: 3})
		p.Caller = n.keyNamed("bot").By
		a := n.propose(p)
		for _, step := range []struct {
			approval.Decision
			refusal error
		}{
			{approval.Decision{Approve: true, By: "root"}, approval.ErrNotApprover},
			{n.keyNamed("bot"), approval.ErrOwnCall},
			{person("s1", "bo@example.com"), nil},
			{n.keyNamed("bo@example.com"), approval.ErrRepeated},
			{n.keyNamed("s1"), approval.ErrRepeated},
			{n.keyNamed("cy@example.com"), nil},
			{person("s2", "cy@example.com"), approval.ErrRepeated},
		} {
			wantErr[approval.Approval](t, step.refusal)(n.desk.Decide(t.Context(), "w", a.ID, step.Decision))
		}
		if a = n.propose(p); a.State != approval.Pending || len(a.Votes) != 2 {
			t.Errorf("got %+v", a)
		}
	})
}

func TestShuttingOutAnApproverVoidsWhatHasNotRun(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		ctx, key, untouched := t.Context(), n.keyNamed("cy"), n.approved(proposal(`1`))
		for d, shutOut := range map[*approval.Decision]func() error{
			&key:                  func() error { _, err := n.RevokeKey(ctx, "w", key.By, "operator"); return err },
			new(approvalBy("di")): func() error { _, err := n.SetBlocked(ctx, "w", "di", true, "operator"); return err },
		} {
			whole, half := n.propose(proposal(`{}`)), n.propose(needing(policy.Need{Count: 2}))
			for _, id := range []string{whole.ID, half.ID} {
				wantErr[approval.Approval](t, nil)(n.desk.Decide(ctx, "w", id, *d))
			}
			n.check(shutOut())
			if n.admit(spendRequest(whole.ID)).OK() {
				t.Errorf("the approval of %s was spent", d.By)
			}
			again := n.propose(needing(policy.Need{Count: 2}))
			if again.ID == half.ID {
				t.Errorf("the approval of %s still counts", d.By)
			}
			wantErr[approval.Approval](t, approval.ErrNotApprover)(n.desk.Decide(ctx, "w", again.ID, *d))
		}
		if !n.admit(spendRequest(untouched.ID)).OK() {
			t.Error("someone else's approval was voided")
		}
	})
}

func TestAnOlderBinarysDecisionIsKeptButMeetsNoQuorum(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		plain, named := proposal(`{}`), needing(policy.Need{By: []string{"finance"}, Count: 1})
		n.propose(plain)
		n.propose(named)
		n.check(runSQL(t, n.Store, `UPDATE approvals SET state = 'approved', decided = created, decided_by = 'bo'`))
		if a := n.propose(plain); a.State != approval.Approved || len(a.Votes) != 1 || a.Votes[0].By != "bo" {
			t.Errorf("got %+v", a)
		}
		if a := n.propose(named); a.State != approval.Pending {
			t.Errorf("got %+v", a)
		}
	})
}

func TestRacingApproversFillAQuorumExactly(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		nodes := []*node{newNode(t, location), newNode(t, location)}
		a := nodes[0].propose(needing(policy.Need{Count: 2}))
		var all sync.WaitGroup
		counted := make(chan string, 8)
		for i := range cap(counted) {
			all.Go(func() {
				d := approvalBy(fmt.Sprint("person", i/2))
				if _, err := nodes[i%2].desk.Decide(t.Context(), "w", a.ID, d); err == nil {
					counted <- d.By
				}
			})
		}
		all.Wait()
		close(counted)
		if first, second := <-counted, <-counted; second == "" || first == second || len(counted) > 0 {
			t.Errorf("counted %q, %q and %d more", first, second, len(counted))
		}
	})
}

func TestAnApprovalKnowsOfItsCallAndOfAnEarlierOne(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		p := proposal(`{}`)
		p.WaitsUntil = time.Now().Add(time.Hour)
		first := n.approved(p)
		if !first.Waiting || first.At(time.Now().Add(time.Minute)).Waiting {
			t.Error("the call is not waiting, or its lease does not run out")
		}
		n.desk.Leave(first.ID, call.Paused)
		if left := n.listed(true)[0]; left.Waiting || left.Refused != call.Paused {
			t.Errorf("after it left: %+v", left)
		}
		if back := n.propose(p); !back.Waiting || back.Refused != "" || back.Repeats != "" {
			t.Errorf("after it came back: %+v", back)
		}
		n.admit(spendRequest(first.ID))
		p.Caller = "cy"
		if same, other := n.propose(p), n.propose(proposal(`1`)); same.Repeats != first.ID || other.Repeats != "" {
			t.Errorf("the same call repeats %q, and another %q", same.Repeats, other.Repeats)
		}
	})
}
