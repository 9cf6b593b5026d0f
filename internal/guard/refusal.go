package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/guard/schema"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/wire"
)

// refusal is an ending that decklog words itself. Its text tells the agent what
// happened and what to do next, and quotes nothing that the agent sent.
type refusal struct {
	code       call.Code
	text       string
	rpcCode    int // makes it a JSON-RPC error in place of a result with isError
	retryAfter time.Duration
	status     int // the server's HTTP status, if that is the cause
	approval   string
	rule       string
	result     []byte // with no code, what decklog answers in the tool's place
}

func refusef(code call.Code, format string, args ...any) *refusal {
	return &refusal{code: code, text: fmt.Sprintf(format, args...)}
}

func malformed(fault *wire.Fault) *refusal {
	r := &refusal{code: call.InvalidRequest, rpcCode: fault.Code, text: "The call was refused: " + fault.Reason + "."}
	if fault.TooLarge {
		r.code = call.TooLarge
	}
	return r
}

func unknownTool() *refusal {
	return &refusal{code: call.UnknownTool, rpcCode: wire.CodeInvalidParams,
		text: "Unknown tool: the server does not list it. Use a name from tools/list."}
}

func notOffered() *refusal {
	return &refusal{code: call.UnknownTool, rpcCode: wire.CodeNoMethod, text: "This address offers only the tools that tools/list gives, and not this method."}
}

func unknownTask() *refusal {
	return &refusal{code: call.InvalidArguments, rpcCode: wire.CodeInvalidParams,
		text: "There is no such task. Give the taskId that a call of yours returned."}
}

// asRequest rewords a refusal for a call that is not to a tool.
var asRequest = strings.NewReplacer("the tool did not run", "the request did not run", "The tool", "The request", "the tool's effect", "the request's effect", "before the tool answered", "before it answered")

func invalidArguments(problems []schema.Problem, asProtocolError bool) *refusal {
	r := refusef(call.InvalidArguments, "Invalid arguments; the tool did not run. Correct these and call again: %s", schema.Explain(problems))
	if asProtocolError {
		r.rpcCode = wire.CodeInvalidParams
	}
	return r
}

func unidentified() *refusal {
	return refusef(call.Forbidden, "The server could not tell who is calling, so the tool did not run. Check your credentials.")
}

func forbidden(scope call.Scopes) *refusal {
	return refusef(call.Forbidden, "Your key lacks the scope %q, so the tool did not run. A retry will not help; ask the operator for that scope.", scope)
}

func readOnly(effect call.Effect) *refusal {
	return refusef(call.ReadOnly, "This connection is read-only, and the tool's effect is %q, so it did not run. Use only tools that read.", effect)
}

func denied(d *policy.Denial) *refusal {
	r := refusef(call.Denied, "Denied by a rule; the tool did not run, and a retry will not help. %s", d.Message)
	if r.rule = d.Rule; d.ForNow {
		r.text = "Denied by a rule; the tool did not run. " + d.Message
	}
	return r
}

// withRuleName tells the agent which rule stopped it, if the rule has a name.
func (f *Flight) withRuleName(r *refusal) *refusal {
	if r == nil {
		return nil
	}
	rule := r.rule
	if r.code == call.ApprovalPending || r.code == call.ApprovalDenied {
		rule = f.row.Rule
	}
	if f.settings.Policy.IsName(rule) {
		r.text += " (Rule: " + rule + ")"
	}
	return r
}

func paused() *refusal {
	return refusef(call.Paused, "An operator has paused all changes, so the tool did not run. Tools that read still work. Try again once changes are resumed.")
}

// rateLimited is nil if no limit was exceeded.
func rateLimited(over *policy.Exceeded) *refusal {
	if over == nil {
		return nil
	}
	next := "It does not reset, so do not retry; tell the user."
	if over.RetryAfter > 0 {
		next = retryIn(over.RetryAfter)
	}
	r := refusef(call.RateLimited, "The rate limit of %s was reached, so the tool did not run. %s", over.Limit, next)
	if l := over.Limit; l.IsBudget() {
		if l.Amount > l.Max {
			next = "This amount is more than the whole budget, so do not retry; tell the user."
		}
		r.text = fmt.Sprintf("The budget of %s has %s left, which is too little for this call, so the tool did not run. %s", l, over.Left, next)
	}
	r.retryAfter, r.rule = over.RetryAfter, over.Limit.Rule
	return r
}

func retryIn(wait time.Duration) string {
	return "Retry in " + human.Duration((wait + time.Second - 1).Truncate(time.Second)) + "."
}

func overloaded(limit string) *refusal {
	return refusef(call.RateLimited, "The rate limit of %s was reached, so the tool did not run. Retry when earlier calls have been answered.", limit)
}

func approvalDenied(a approval.Approval) *refusal {
	r := refusef(call.ApprovalDenied, "A person denied this call, so it did not run. Do not retry it.")
	if r.approval = a.ID; a.Reason != "" {
		r.text += " Their reason: " + a.Reason
	}
	return r
}

func approvalExpired(a approval.Approval) *refusal {
	r := refusef(call.ApprovalDenied, "Nobody approved this call before its approval expired, so it did not run. Repeat the call to ask again.")
	r.approval = a.ID
	return r
}

func tooManyApprovals() *refusal {
	return refusef(call.RateLimited, "The rate limit on open approvals was reached, so the tool did not run. Ask the user to decide those that are waiting, then retry.")
}

func tooLargeToApprove() *refusal {
	return refusef(call.TooLarge, "This call needs a person's approval, and its arguments are too large to review, so it did not run. Make smaller calls.")
}

func unreadable() *refusal {
	return refusef(call.InvalidArguments, "This call needs a person's approval, and its arguments are not valid UTF-8, so it did not run. Correct them and call again.")
}

// Why a call ended with no result from its tool, for Flight.Fail and as the
// cause of the context given to Admit.
var (
	ErrTimeout    = errors.New("timeout")
	ErrServerGone = errors.New("the server is unavailable")
	ErrUnreached  = fmt.Errorf("%w", ErrServerGone) // and nothing was sent to it
	ErrTooLarge   = errors.New("the result is too large")
	ErrBadReply   = errors.New("the server's reply is not valid JSON-RPC")
)

// Unreached is ErrUnreached with its reason. Only Detail may name an address.
type Unreached struct {
	Reason     string // a clause about the server, which is "it"
	Remedy     string // what a person must do, where a retry will not help
	Status     int    // the server's HTTP status, if that is the reason
	RetryAfter time.Duration
	Detail     error // for the operator
}

func (u *Unreached) Error() string {
	return fmt.Sprintf("%v: %s. %s", ErrServerGone, u.Reason, u.advice())
}
func (u *Unreached) Unwrap() error { return ErrUnreached }

func (u *Unreached) advice() string {
	switch {
	case u.Remedy != "":
		return "A retry will not help. " + u.Remedy
	case u.RetryAfter > 0:
		return retryIn(u.RetryAfter)
	}
	return "Retry later."
}

func interrupted(ctx context.Context) *refusal { return failure(context.Cause(ctx), false, 0) }

// failure words the ending for a cause. Any cause that is not ours is the
// client's cancellation.
func failure(cause error, forwarded bool, timeout time.Duration) *refusal {
	const check = "It may still have taken effect, so check before you repeat a change."
	if u, ok := errors.AsType[*Unreached](cause); ok {
		r := refusef(call.UpstreamUnavailable, "The server is unavailable, so the tool did not run: %s. %s", u.Reason, u.advice())
		r.retryAfter, r.status = u.RetryAfter, u.Status
		return r
	}
	switch {
	case errors.Is(cause, ErrTimeout):
		return refusef(call.Timeout, "The tool did not answer within its timeout of %s, and was told to stop. %s", human.Duration(timeout), check)
	case errors.Is(cause, ErrServerGone) && forwarded:
		return refusef(call.UpstreamUnavailable, "The server went away before the tool answered. %s", check)
	case errors.Is(cause, ErrServerGone):
		return refusef(call.UpstreamUnavailable, "The server is unavailable, so the tool did not run. Retry later.")
	case errors.Is(cause, ErrTooLarge):
		return refusef(call.TooLarge, "The tool ran, but its result is larger than %d MiB and was dropped. Ask for less at a time.", wire.MaxFrame>>20)
	case errors.Is(cause, ErrBadReply):
		return refusef(call.UpstreamError, "The tool's answer was not valid JSON-RPC. %s", check)
	}
	return refusef(call.Cancelled, "The client cancelled the call.")
}
