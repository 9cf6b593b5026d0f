package decklog

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// Error is how a call to [Guard.Do] failed.
type Error struct {
	Code       string        // the row's error, such as "denied", "timeout" or "tool_error"
	Message    string        // what happened and what to do next, with the call id
	CallID     string        // for "decklog show"
	ApprovalID string        // of the approval that is pending or was denied
	RetryAfter time.Duration // until a limit allows a call, if it resets

	cause error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the function's own error, or the context's if the call timed
// out or was cancelled.
func (e *Error) Unwrap() error { return e.cause }

// HTTPStatus suggests the status with which to answer.
func (e *Error) HTTPStatus() int {
	switch call.Code(e.Code) {
	case call.InvalidRequest, call.InvalidArguments:
		return http.StatusBadRequest
	case call.Forbidden, call.ReadOnly, call.Denied, call.ApprovalPending, call.ApprovalDenied:
		return http.StatusForbidden
	case call.Cancelled:
		return http.StatusRequestTimeout
	case call.TooLarge:
		return http.StatusRequestEntityTooLarge
	case call.RateLimited:
		return http.StatusTooManyRequests
	case call.Paused, call.AuditUnavailable, call.UpstreamUnavailable:
		return http.StatusServiceUnavailable
	case call.Timeout:
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func newError(o guard.Outcome, cause error) *Error {
	e := &Error{Code: string(o.Code), CallID: o.ID, Message: o.Text(), cause: cause}
	var details wire.Details
	if json.Unmarshal(wire.Get(o.Response.Result, "_meta", "decklog/call"), &details) == nil {
		e.ApprovalID, e.RetryAfter = details.ApprovalID, time.Duration(details.RetryAfterMS)*time.Millisecond
	}
	return e
}
