package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/wire"
)

// The two tools that a profile can add. Each wraps a call to another tool, which
// takes the usual path: propose stops at the approval, and apply starts from it.
const (
	proposeTool = "propose"
	applyTool   = "apply"

	proposeDefinition = `{"name":"propose","description":"Ask a person to approve a call to another tool. ` +
		`The arguments are checked and stored, and nothing runs. Returns an approval_id for apply.",` +
		`"inputSchema":{"type":"object","properties":{"tool":{"type":"string","description":"The tool's name"},` +
		`"arguments":{"type":"object","description":"The tool's arguments"}},"required":["tool"]},` +
		`"annotations":{"readOnlyHint":false,"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}}`
	applyDefinition = `{"name":"apply","description":"Run a proposed call, once, after a person has approved it. Returns that tool's result.",` +
		`"inputSchema":{"type":"object","properties":{"approval_id":{"type":"string","description":"What propose returned"}},"required":["approval_id"]},` +
		`"annotations":{"readOnlyHint":false,"destructiveHint":true}}`
)

// Applies reports whether the flight's tool and arguments are an approval's,
// and not those in the request.
func (f *Flight) Applies() bool { return f.wrapper == applyTool }

// unwrapped turns a propose or an apply into the call that it names.
func (f *Flight) unwrapped(ctx context.Context) *refusal {
	if !f.Profile.Propose || f.Method != "" || f.Name != proposeTool && f.Name != applyTool {
		return nil
	}
	if f.wrapper = f.Name; f.Applies() {
		return f.recall(ctx)
	}
	name := wire.String(wire.Get(f.Arguments, "tool"))
	if name == "" {
		return refusef(call.InvalidArguments, `Invalid arguments; nothing was proposed. Give the tool's name in "tool", and its arguments as an object in "arguments".`)
	}
	f.Name, f.Arguments = name, wire.Get(f.Arguments, "arguments")
	return nil
}

// recall takes the tool and its arguments from an approval of this caller's.
func (f *Flight) recall(ctx context.Context) *refusal {
	notFound := refusef(call.InvalidArguments, `There is no such approval, so nothing ran. Give "approval_id" as propose returned it.`)
	id := wire.String(wire.Get(f.Arguments, "approval_id"))
	if _, err := ulid.ParseStrict(id); err != nil {
		return notFound
	}
	bounded, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	a, err := f.guard.Approvals.Get(bounded, f.row.Workspace, id)
	switch {
	case errors.Is(err, approval.ErrNotFound), err == nil && (a.Caller != f.Caller.identity() || a.Server != f.Server.Name()):
		return notFound
	case err != nil:
		return f.unavailable(ctx, err)
	}
	f.proposal, f.Name = &a, a.Tool
	input, err := f.guard.Approvals.Input(bounded, f.row.Workspace, id)
	if err == nil {
		f.Arguments = input
		return nil
	}
	f.identify(f.Server.current(ctx, f.Meta).find(f.Name))
	f.noteProposal()
	if errors.Is(err, approval.ErrRemoved) {
		return closed(a)
	}
	return f.unavailable(ctx, err)
}

// proposed ends a propose, with the approval that it opened or found.
func (f *Flight) proposed(ctx context.Context) *refusal {
	a, r := f.propose(ctx)
	if r != nil {
		return r
	}
	f.proposal = &a
	f.noteProposal()
	if !a.State.Open() {
		return closed(a)
	}
	text := fmt.Sprintf("Proposed; nothing has run. Ask the user to %s, then call apply with that approval_id.", f.howToApprove(a))
	if a.State == approval.Approved {
		text = fmt.Sprintf("A person has approved this call; nothing has run. Call apply with the approval_id %s.", a.ID)
	}
	structured := fmt.Appendf(nil, `{"approval_id":%q,"state":%q,"expires":%q}`, a.ID, a.State, a.Expires.UTC().Format(time.RFC3339))
	return &refusal{result: wire.StructuredResult(f.Revision, text, structured)}
}

// applied lets an apply go on if its approval is there to be spent.
func (f *Flight) applied(ctx context.Context) *refusal {
	f.noteProposal()
	a := *f.proposal
	f.heldFor = a.ID
	if a.State == approval.Pending {
		f.waiting(ForLong)
		f.startWaiting()
		a = f.decided(ctx, a)
		// The rules and the tool may have changed while the call waited.
		if r := f.reconsider(ctx); r != nil {
			return r
		}
	}
	switch {
	case !f.guard.Approvals.Covers(a, f.asProposal()):
		return refusef(call.ToolChanged, "The tool, its server or who must approve it has changed since this call was proposed, so it did not run. Propose it again.")
	case a.State == approval.Pending:
		r := refusef(call.ApprovalPending, "Nobody has approved this call yet, so it has not run. Ask the user to %s, then call apply again.", f.howToApprove(a))
		r.approval = a.ID
		return r
	case a.State != approval.Approved:
		return closed(a)
	}
	// If this step comes round again, the commit found the approval gone.
	f.approval, f.proposal.State = a.ID, approval.Spent
	return nil
}

// nameWrapper leaves an apply under the tool that it ran, and makes a propose,
// which runs nothing, a read.
func (f *Flight) nameWrapper() {
	switch {
	case f.wrapper == proposeTool:
		f.row.Tool, f.row.Effect = proposeTool, call.Read
	case f.wrapper == applyTool && f.proposal == nil:
		f.row.Tool = applyTool
	}
}

func (f *Flight) noteProposal() {
	f.row.Rule = f.proposal.Rule
	f.addRecord("approval:" + f.proposal.ID)
	f.addRecord("tool:" + f.proposal.Tool)
}

// closed refuses an approval that can no longer run.
func closed(a approval.Approval) *refusal {
	if a.State == approval.Denied {
		return approvalDenied(a)
	}
	r := refusef(call.ApprovalDenied, "This approval has been used or has expired, so nothing ran now. An approval runs its call once; propose again if it is still needed.")
	r.approval = a.ID
	return r
}
