package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/redact"
)

func (f *Flight) gated() bool {
	return f.decision.Approval != nil && f.row.Continues == "" && !f.approvedAtHook()
}

func (f *Flight) needsPerson() bool { return f.gated() && !f.decision.Approval.Auto }

// approved holds a gated call until a person has approved exactly this call.
func (f *Flight) approved(ctx context.Context) *refusal {
	switch f.wrapper {
	case proposeTool:
		return f.proposed(ctx)
	case applyTool:
		return f.applied(ctx)
	}
	for f.approval == "" && f.needsPerson() {
		definition, quorum, askClient := f.definition(), f.decision.Approval.Quorum.String(), f.decision.Approval.AskClient
		a, r := f.ask(ctx)
		if r != nil {
			return r
		}
		// The rules and the tool may have changed while the call waited.
		if r := f.reconsider(ctx); r != nil {
			return r
		}
		if f.definition() == definition && (!f.needsPerson() || f.decision.Approval.Quorum.String() == quorum && f.decision.Approval.AskClient == askClient) {
			f.approval = a.ID
			break
		}
		f.leave(call.ToolChanged)
		if r := f.valid(ctx); r != nil {
			return r
		}
	}
	return nil
}

// ask opens or finds the call's approval, and waits for the decision.
func (f *Flight) ask(ctx context.Context) (approval.Approval, *refusal) {
	f.waiting(ForLong)
	f.startWaiting()
	a, r := f.propose(ctx)
	if r != nil {
		return a, r
	}
	if a = f.decided(ctx, a); a.State == approval.Spent && ctx.Err() == nil {
		return f.ask(ctx) // an identical call was quicker; this one needs its own
	}
	f.addRecord("approval:" + a.ID)
	switch {
	case ctx.Err() != nil:
		return a, interrupted(ctx)
	case a.State == approval.Approved:
		return a, nil
	case a.State == approval.Denied:
		return a, approvalDenied(a)
	case a.State == approval.Expired:
		return a, approvalExpired(a)
	}
	return a, f.approvalPending(a)
}

func (f *Flight) startWaiting() {
	if f.heldUntil.IsZero() {
		f.heldUntil = time.Now().Add(f.decision.Approval.Wait)
	}
	if f.Hook != nil && f.Hook.HoldUntil.Before(f.heldUntil) {
		f.heldUntil = f.Hook.HoldUntil
	}
}

// leave tells the deciders that the call no longer waits for its approval.
func (f *Flight) leave(why call.Code) {
	// After the first two the approval says it all, and after the third the store would only hold the answer up.
	if f.heldFor != "" && why != call.ApprovalPending && why != call.ApprovalDenied && why != call.AuditUnavailable {
		f.guard.Approvals.Leave(f.heldFor, why)
	}
	f.heldFor = ""
}

// decided waits for a person, as long as the rule allows, and returns the last state seen.
func (f *Flight) decided(ctx context.Context, a approval.Approval) approval.Approval {
	f.heldFor = a.ID
	if a.State != approval.Pending {
		return a
	}
	withdraw := f.askClient(ctx, a)
	defer withdraw()
	if f.question != nil {
		return a
	}
	waiting, cancel := context.WithDeadline(ctx, f.heldUntil)
	defer cancel()
	if latest, err := f.guard.Approvals.Wait(waiting, f.row.Workspace, a.ID); err == nil && latest.ID != "" {
		return latest
	}
	return a
}

func (f *Flight) propose(ctx context.Context) (approval.Approval, *refusal) {
	bounded, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	if f.effect().Changes() {
		stopped, err := f.guard.Store.Paused(bounded, f.row.Workspace, f.row.Server)
		if err != nil {
			return approval.Approval{}, f.unavailable(ctx, err)
		}
		if stopped {
			return approval.Approval{}, paused()
		}
	}
	a, err := f.guard.Approvals.Propose(bounded, f.asProposal())
	switch {
	case errors.Is(err, approval.ErrTooMany):
		return a, tooManyApprovals()
	case errors.Is(err, approval.ErrTooLarge):
		return a, tooLargeToApprove()
	case errors.Is(err, approval.ErrUnreadable):
		return a, unreadable()
	case err != nil:
		return a, f.unavailable(ctx, err)
	}
	if notify := f.guard.onProposal.Load(); notify != nil {
		(*notify)()
	}
	f.row.Rule = f.decision.Approval.Rule
	return a, nil
}

func (f *Flight) asProposal() approval.Proposal {
	p := approval.Proposal{
		Workspace: f.row.Workspace, Server: f.row.Server, Origin: f.Server.Origin, Caller: f.Caller.identity(),
		Tool: redact.Label(f.Name), Effect: f.effect(), Definition: f.definition(), Arguments: f.Object(),
		Call: f.row.ID, Rule: f.decision.Approval.Rule, Expires: f.decision.Approval.Expires,
		Quorum: f.decision.Approval.Quorum, AskClient: f.decision.Approval.AskClient, WaitsUntil: f.heldUntil,
	}
	if f.settings.Policy.Remembers() {
		p.Holder = f.holder()
	}
	return p
}

// definition is the digest of the tool's definition; of an unlisted tool only
// the name is known.
func (f *Flight) definition() audit.Digest {
	if f.Method != "" {
		return f.guard.Keys.Bytes("method", []byte(f.Method))
	}
	if f.tool == nil {
		return f.guard.Keys.Bytes("unlisted tool", []byte(f.Name))
	}
	return cmp.Or(f.pinnedAs, f.tool.Hash)
}
