package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/redact"
)

// recordable refuses even a read that would leave no row.
func (f *Flight) recordable(context.Context) *refusal {
	if !f.guard.Recorder.Full() {
		return nil
	}
	return refusef(call.AuditUnavailable, "No call can be recorded, since the store is down and the journal is full or cannot be written, so the tool did not run. Retry later, or tell the operator.")
}

// committed charges the limits and, for a change or an approved call, syncs the
// intent. A crash after this step leaves an intent with no outcome.
func (f *Flight) committed(ctx context.Context) *refusal {
	for {
		session, stored := f.limits()
		if r := f.charge(session); r != nil {
			return r
		}
		r, outrun := f.commit(ctx, stored)
		f.settle(r == nil && !outrun)
		if !outrun {
			return r
		}
		f.approval = ""
		if r := f.approved(ctx); r != nil {
			return r
		}
	}
}

// commit checks pause and stored limits, spends the approval, sets marks and writes
// the intent, in one transaction. outrun says that the approval was no longer there.
func (f *Flight) commit(ctx context.Context, stored []policy.Limit) (r *refusal, outrun bool) {
	audited := (f.effect().Changes() || f.gated()) && !f.intended || f.approval != ""
	marks := f.dueMarks(false)
	if !audited && !f.effect().Changes() && len(stored)+len(marks) == 0 { // a hook's intent knew nothing of this server's pause
		return nil, false
	}
	request := admission.Request{
		Workspace: f.row.Workspace, Server: f.row.Server, Alias: f.alias, Key: f.Caller.identity(), Time: time.Now(),
		Change: f.effect().Changes(), Limits: stored, Spend: f.approval, Marks: marks,
	}
	if audited {
		request.Events = f.intent()
	}
	verdict, err := f.submit(ctx, request)
	switch {
	case err != nil:
		return f.unavailable(ctx, err), false
	case verdict.Paused:
		return paused(), false
	case verdict.Over != nil:
		return rateLimited(verdict.Over), false
	case verdict.NotApproved:
		return nil, true
	case verdict.Warned:
		f.warn(call.RateLimited)
	}
	f.intended, f.charges = f.intended || audited, append(f.charges, verdict.Charges...)
	return nil, false
}

// submit lets a read go on while the store is down, since the home can count it and keep its marks.
func (f *Flight) submit(ctx context.Context, r admission.Request) (admission.Verdict, error) {
	audited := r.Events != nil
	if audited || !f.guard.Committer.Down() {
		receipt := f.guard.Committer.Submit(r)
		if f.forwarded.IsZero() {
			f.waiting(ForCommit)
		}
		verdict, err := receipt.Wait()
		if err == nil && verdict.OK() {
			f.guard.lease(r.Workspace, r.Marks)
		}
		if err == nil || audited {
			return verdict, err
		}
	}
	if err := f.markLocally(r.Marks); err != nil || len(r.Limits) == 0 {
		return admission.Verdict{}, err
	}
	verdict, err := f.guard.Store.CountLocally(ctx, r.Workspace, r.Key, time.Now(), r.Limits)
	if err != nil && !slices.ContainsFunc(r.Limits, func(l policy.Limit) bool { return !l.Advisory }) {
		return admission.Verdict{}, nil // a rule that is being tried out refuses nothing
	}
	return verdict, err
}

func (f *Flight) intent() []audit.Event {
	intent := f.event(audit.Intent)
	intent.Effect, intent.Actor, intent.Approval = f.effect(), f.Caller.identity(), f.approval
	intent.Input, intent.Definition = f.inputDigest(), f.definition()
	if !f.gated() || f.approval != "" {
		return []audit.Event{intent}
	}
	auto := f.event(audit.Approved)
	auto.Rule, auto.Input = f.decision.Approval.Rule, intent.Input
	return []audit.Event{auto, intent}
}

func (f *Flight) event(kind audit.Kind) audit.Event {
	return audit.Event{Kind: kind, Time: time.Now(), Call: f.row.ID, Server: f.row.Server, Tool: f.row.Tool}
}

func (f *Flight) inputDigest() audit.Digest {
	if f.input == "" {
		defer f.guard.Throttle(f.Caller, f.Arguments)()
		f.input = f.guard.Keys.Input(f.Arguments)
	}
	return f.input
}

// unavailable refuses a call because the store failed, unless it was the call's
// own end that cut the store's work short.
func (f *Flight) unavailable(ctx context.Context, err error) *refusal {
	if errors.Is(ctx.Err(), context.Canceled) {
		return interrupted(ctx)
	}
	f.guard.Log.Error("a call was refused because the store failed", "call", f.row.ID, "error", redact.Text(admission.Gist(err).Error()))
	return f.auditUnavailable(err)
}
