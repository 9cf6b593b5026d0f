package guard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const maxCheckedResult = 4 << 20 // larger structured results skip the outputSchema

// Answer is what the client is owed. The call's row is already safe, unless its door Flushes.
type Answer struct {
	Notification []byte     // goes first, if there is one
	Response     wire.Frame // Raw is nil for a cancelled call, which gets none
	Task         string     // the id of the task that the call has started, if any
}

// Admitted reports whether the call may be forwarded. If not, Refused ends it.
func (f *Flight) Admitted() bool { return f.refusal == nil }

// Refusal returns the code with which Refused will end the flight, if any.
func (f *Flight) Refusal() call.Code {
	if f.refusal == nil {
		return ""
	}
	return f.refusal.code
}

// Refused ends the flight if it may not run.
func (f *Flight) Refused() (Answer, bool) {
	if f.refusal == nil {
		return Answer{}, false
	}
	return f.refuse(f.refusal), true
}

// Fail ends the flight with no result from the tool. cause is one of this
// package's errors, or context.Canceled.
func (f *Flight) Fail(cause error) Answer {
	if errors.Is(cause, ErrUnreached) {
		f.forwarded = time.Time{}
	}
	return f.refuse(failure(cause, !f.forwarded.IsZero(), f.decision.Timeout))
}

// Reply ends the flight with the server's response.
func (f *Flight) Reply(response wire.Frame) Answer {
	result := wire.ParseToolResult(response.Result)
	result.IsError = result.IsError && f.yieldsToolResult()
	f.row.Error, f.row.ResultType = errorCode(response, result), result.Type
	var started string
	succeeded := false
	switch {
	case f.task != nil:
		succeeded = f.hearOfTask(response)
	case f.row.Error != "":
	case result.Type == wire.ResultInputRequired:
		f.guard.rounds.expect(f.roundKey(result.RequestState), f.row.ID)
	case result.Type == wire.ResultTask && f.Method == "":
		started = result.TaskID
		f.startTask(started)
	default:
		f.checkResult(result.Structured)
		succeeded = true
	}
	f.markAgain(succeeded)
	if f.row.Error == "" && slices.Contains(f.row.Warnings, call.ToolListMissing) {
		f.row.Tool = redact.Label(f.Name) // there is no list, but the server knew the name
	}
	answer := f.end(response, nil)
	answer.Task = started
	return answer
}

// Audited reports whether the audit trail would note a late answer.
func (f *Flight) Audited() bool { return f.intended }

// HeaderParams returns the arguments that the tool wants repeated in headers.
func (f *Flight) HeaderParams() []wire.HeaderParam {
	if f.tool == nil {
		return nil
	}
	return f.tool.headers
}

// Again returns what the client may see of a response that the server sends
// once more, on a resumed stream.
func (f *Flight) Again() func(response wire.Frame) wire.Frame {
	level := f.decision.Mask
	return func(response wire.Frame) wire.Frame { return masked(response, level) }
}

// Late notes in the audit trail that a tool finished after its flight ended.
func (f *Flight) Late() func(response wire.Frame) {
	if !f.intended {
		return func(wire.Frame) {}
	}
	// Only what the entry needs is kept, not the call's bodies.
	g, workspace, late := f.guard, f.Server.Workspace, f.event(audit.Late)
	return func(response wire.Frame) {
		result := wire.ParseToolResult(response.Result)
		late.Time, late.Error = time.Now(), errorCode(response, result)
		late.Outcome, late.Response = outcome(late.Error), g.responseDigest(response)
		if result.Type != "" { // it has not finished, and nobody will ask again
			late.Outcome, late.Reason = audit.Unknown, result.Type
		}
		g.Committer.Note(workspace, late)
	}
}

func errorCode(response wire.Frame, result wire.ToolResult) call.Code {
	switch {
	case response.Error != nil:
		return call.UpstreamError
	case result.IsError:
		return call.ToolError
	}
	return ""
}

func (f *Flight) checkResult(structured []byte) {
	if f.tool == nil || f.tool.output == nil || len(structured) > maxCheckedResult {
		return
	}
	s, err := f.tool.output()
	defer f.guard.throttle(resultChecks, f.Caller, structured)()
	if err != nil {
		f.warn(call.SchemaUnusable)
	}
	if s != nil && (structured == nil || wire.Depth(structured) > wire.MaxDepth || s.Check(structured) != nil) {
		f.warn(call.InvalidResult)
	}
}

func (f *Flight) refuse(r *refusal) Answer {
	f.row.Error, f.Status = r.code, cmp.Or(r.status, f.Status)
	f.row.Rule = cmp.Or(r.rule, f.row.Rule)
	if f.forwarded.IsZero() {
		f.refund()
		f.refundBudgets()
		f.leave(r.code)
	}
	if r.code == call.ApprovalPending && f.question != nil {
		return f.endWithQuestion(r)
	}
	if r.result != nil {
		return f.end(wire.Result(f.ID, r.result), r)
	}
	text := r.text
	if f.Method != "" {
		text = asRequest.Replace(text)
	}
	if r.rpcCode != 0 {
		return f.end(wire.Error(f.ID, r.rpcCode, text), r)
	}
	return f.end(f.Failure(f.Revision, text), r)
}

// end is where every call ends, and the only place that writes a row. ours is
// set when decklog worded the response.
func (f *Flight) end(response wire.Frame, ours *refusal) Answer {
	row := f.row
	if row.Server == "" {
		f.identify(nil)
	}
	f.cleanBodies(response, ours)

	var answer Answer
	if (ours == nil || ours.code != call.Cancelled) && response.Raw != nil {
		answer.Response = f.forClient(response, ours)
	}
	if f.intended {
		f.noteOutcome(response, ours)
	}
	f.nameWrapper()
	if f.task != nil {
		row.Continues = f.task.Call
	}
	now := time.Now()
	row.Duration, row.ResultBytes = now.Sub(f.Arrived), cmp.Or(f.ResultBytes, int64(len(answer.Response.Raw)))
	row.HTTPStatus = f.Status
	if !f.forwarded.IsZero() {
		row.Run = max(now.Sub(f.forwarded), time.Microsecond)
	}
	if answer.Response.Raw != nil {
		answer.Notification = f.notification()
	}
	switch {
	case f.prior != nil:
		f.recordTaken()
	case f.Flushes:
		f.guard.Recorder.Stage(row)
	default:
		f.guard.Recorder.Record(row)
	}
	if f.span != nil {
		f.span.End(&f.Call, row)
	}
	return answer
}

func (f *Flight) cleanBodies(response wire.Frame, ours *refusal) {
	rules := f.facts.Redaction
	if ours != nil && rules.Prose == redact.ProseNone {
		rules.Prose = redact.ProseErrors // our own text holds nobody's name
	}
	if f.Server.Own && ours == nil {
		response = wire.Frame{} // or the log would fill with copies of itself
	}
	if f.facts.Sealed {
		result := response.Result
		if response.Error != nil {
			result = response.Error
		}
		f.row.Sealed = f.guard.Bodies.Seal(f.row.Workspace, f.row.ID, f.Arguments, result)
	}
	tool, change := f.row.Tool, f.effect().Changes()
	if f.task != nil { // the result is its call's
		tool, change = f.task.Tool, f.task.Effects.Changes()
	}
	cleaned := redact.Clean(redact.Call{
		Tool: tool, Change: change, Failed: f.row.Error != "",
		Arguments: f.Arguments, Result: response.Result, Error: response.Error, Base: f.base(),
	}, rules)
	f.row.Target = cleaned.Target
	f.row.Arguments, f.row.Result, f.row.Truncated = cleaned.Arguments, cleaned.Result, cleaned.Truncated
	// What a Go handler noted beats what is guessed from the bodies.
	if f.row.ToolCode = cmp.Or(f.row.ToolCode, cleaned.ToolCode); ours != nil || f.row.Error == "" {
		f.row.ToolCode = ""
	}
	if len(f.row.Records) == 0 {
		f.row.Records = cleaned.Records
	} else {
		f.addRecord(cleaned.Records...)
	}
	if cleaned.MoreRecords {
		f.warn(call.TooManyRecords)
	}
}

// forClient makes the only edits that a response ever gets.
func (f *Flight) forClient(response wire.Frame, ours *refusal) wire.Frame {
	if ours == nil {
		response = f.maskResult(response)
	}
	if f.row.Error == "" || response.Error == nil && !f.yieldsToolResult() {
		return response
	}
	details := wire.Details{ID: f.row.ID, TraceID: f.row.TraceID, Error: string(f.row.Error)}
	if ours != nil {
		details.ApprovalID, details.RetryAfterMS = ours.approval, (ours.retryAfter + time.Millisecond - 1).Milliseconds()
	}
	return wire.Stamp(response, details, ours != nil)
}

func masked(response wire.Frame, level redact.Level) wire.Frame {
	switch {
	case level == redact.Nothing:
		return response
	case response.Error != nil:
		return response.With("error", redact.Mask(response.Error, level))
	}
	return response.With("result", redact.Mask(response.Result, level))
}

func (f *Flight) notification() []byte {
	wanted := f.LogLevel
	switch mode := f.settings.Config.Notify; {
	case mode == config.NotifyNever:
		return nil
	case mode == config.NotifyAlways && wanted == 0 && !f.Revision.Modern():
		wanted = wire.LevelInfo
	}
	level, outcome := wire.LevelInfo, "ok"
	if f.row.Error != "" {
		level, outcome = wire.LevelError, string(f.row.Error)
	}
	if wanted == 0 || level < wanted {
		return nil
	}
	return wire.CallLog(level, f.row.ID, f.row.Tool, outcome, f.row.Duration)
}

// noteOutcome never fails the call: an error now would make the agent repeat
// a change that has been made.
func (f *Flight) noteOutcome(response wire.Frame, ours *refusal) {
	e := f.event(audit.Result)
	e.Error = f.row.Error
	switch {
	case f.forwarded.IsZero():
		e.Outcome = audit.NotRun
	case ours != nil:
		e.Outcome = audit.Unknown
	case f.row.ResultType != "":
		e.Outcome, e.Reason, e.Response = audit.Unknown, f.row.ResultType, f.guard.responseDigest(response)
	default:
		e.Outcome, e.Response = outcome(e.Error), f.guard.responseDigest(response)
	}
	f.guard.Committer.Note(f.row.Workspace, e)
}

func outcome(code call.Code) audit.Outcome {
	if code != "" {
		return audit.Failed
	}
	return audit.Succeeded
}

func (g *Guard) responseDigest(response wire.Frame) audit.Digest {
	return g.Keys.Bytes("response", response.Result, response.Error)
}

func (f *Flight) warn(codes ...call.Code) {
	for _, code := range codes {
		if !slices.Contains(f.row.Warnings, code) {
			f.row.Warnings = append(f.row.Warnings, code)
		}
	}
}

func (f *Flight) addRecord(records ...string) {
	f.row.Records = withRecords(f.row.Records, records...)
	if len(f.row.Records) > redact.MaxRecords {
		f.row.Records = f.row.Records[:redact.MaxRecords]
		f.warn(call.TooManyRecords)
	}
}
