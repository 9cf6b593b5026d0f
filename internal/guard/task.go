package guard

import (
	"context"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// A request about a task needs the scopes and the profile of the call that started
// it, and is masked as that call was. The call has paid for its limits and approval.

// startTask follows a result that is a task's handle.
func (f *Flight) startTask(id string) {
	f.addRecord("task:" + redact.Label(id))
	f.guard.keepTask(&f.Call, id, admission.Task{
		Owner: f.Caller.identity(), Call: f.row.ID, Tool: redact.Label(f.Name),
		Effects: f.effects, Mask: f.decision.Mask, Audited: f.intended,
	})
}

// knownTask does not tell another's task from one that does not exist.
func (f *Flight) knownTask(ctx context.Context) *refusal {
	bounded, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	t, err := f.guard.findTask(bounded, &f.Call, wire.TaskID(f.Arguments))
	switch {
	case err != nil:
		return f.unavailable(ctx, err)
	case t == nil && f.Method == wire.MethodTaskResult && f.Revision.Modern():
		return &refusal{code: call.InvalidRequest, rpcCode: wire.CodeNoMethod, text: "This revision of MCP has no tasks/result. Use tasks/get."}
	case t == nil || !f.follow(t):
		return unknownTask()
	}
	return nil
}

// follow makes the flight one about a task, and reports whether its profile offers that task's tool.
func (f *Flight) follow(t *task) bool {
	f.task, f.effects = t, t.Effects
	own := f.facts
	f.facts = f.settings.Policy.Tool(f.row.Server, t.Tool)
	f.facts.Withhold(own)
	if f.alias != "" {
		f.facts.Withhold(f.settings.Policy.Tool(f.alias, t.Tool))
	}
	if f.Method == wire.MethodTaskUpdate { // it lets the work go on, as a later round of a call does
		f.row.Effect = t.Effects.Heaviest()
	}
	f.addRecord("task:" + t.id)
	return !excludes(f.Profile, f.row.Server, t.Tool)
}

// inherit adds what the rules asked of the task's call, and what they surely would now.
// Its arguments are no longer known.
func (f *Flight) inherit(c policy.Call) {
	d, t := &f.decision, f.task
	c.Kind, c.Tool, c.Arguments, c.Memory = policy.ToolCall, t.Tool, policy.UnknownArguments, nil
	now, _ := f.settings.Policy.Reconsider(policy.Past{Call: c})
	if d.Deny == nil && t.Call != "" {
		d.Deny = now.Deny
	}
	d.Mask, d.Marks = max(d.Mask, t.Mask, now.Mask), append(d.Marks, now.Marks...)
	if d.TimeoutRule == "" { // a tasks/result waits for the work, which a short timeout was not meant for
		d.Timeout = max(policy.DefaultTimeout, now.Timeout)
	}
}

// showTask returns what a server says of a task outside any call, as the caller may see it, or nil.
func (g *Guard) showTask(c Call, t *task, said []byte) []byte {
	if t == nil || t.Owner != c.Caller.identity() {
		return nil
	}
	f := &Flight{Call: c, guard: g, settings: g.Settings(), row: new(calllog.Row)}
	f.identify(nil)
	if !f.follow(t) || f.allowed(g.background) != nil {
		return nil
	}
	return redact.Mask(said, f.decision.Mask)
}

// noteTaskNotification writes the row of a notification that is the first to tell how a task ended.
func (g *Guard) noteTaskNotification(c Call, t *task, params []byte) {
	if _, final := taskOutcome(wire.ParseTaskState(params)); !final || t.hasEnded() {
		return
	}
	c.Caller, c.Session, c.Profile = t.caller, t.session, t.profile
	f := g.begin(c)
	f.identify(nil)
	f.follow(t)
	f.Reply(wire.Result(nil, params))
}

// hearOfTask puts what a response says of the task in the row, and its end in the audit trail.
func (f *Flight) hearOfTask(response wire.Frame) (succeeded bool) {
	code, final, proven := f.row.Error, false, false
	switch rpc := response.ErrorCode(); {
	case f.Method == wire.MethodTaskResult && response.Error != nil:
		// It is the call's own error, unless it may be about this request.
		final = rpc != wire.CodeInvalidParams && rpc != wire.CodeNoMethod && rpc != wire.CodeInvalidRequest && f.Status < http.StatusBadRequest
	case f.Method == wire.MethodTaskResult:
		final, proven = f.row.ResultType == "", true
	case response.Error == nil:
		state := wire.ParseTaskState(response.Result)
		code, final = taskOutcome(state)
		proven = state.Result != nil || state.Error != nil
		if !final && state.Status != "" {
			f.row.ResultType = wire.ResultTask
		}
		if f.Method != wire.MethodTaskCancel { // which has done what it was asked
			f.row.Error = code
		}
	}
	if t := f.task; final && t.end(code, proven) && t.Audited {
		f.guard.Committer.Note(f.row.Workspace, audit.Event{
			Kind: audit.Late, Time: time.Now(), Call: t.Call, Server: f.row.Server, Tool: t.Tool,
			Outcome: outcome(code), Error: code, Reason: wire.ResultTask, Response: f.guard.responseDigest(response),
		})
	}
	return final && code == ""
}

func taskOutcome(s wire.TaskState) (code call.Code, final bool) {
	switch {
	case s.Status == wire.TaskCancelled:
		return call.Cancelled, true
	case s.Status == wire.TaskFailed && s.Error != nil:
		return call.UpstreamError, true
	case s.Status == wire.TaskFailed, s.Status == wire.TaskCompleted && wire.ParseToolResult(s.Result).IsError:
		return call.ToolError, true
	}
	return "", s.Status == wire.TaskCompleted
}

// BindTask binds a task to its caller, where an SDK runs the guarded call inside the task.
// That call has the row, and its result or refusal is what the task holds.
func (r *Runner) BindTask(c Call, id string) {
	if r.enter() {
		defer r.calls.Done()
		r.guard.keepTask(&c, id, admission.Task{Owner: c.Caller.identity(), Tool: redact.Label(c.Name), Effects: call.Read.Set()})
	}
}
