package api

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
)

// statusClientGone is what servers commonly log for a caller who hung up.
const statusClientGone = 499

// failure is an error as the caller and the row are told it.
type failure struct {
	code, message string
	status        int
	row           call.Code
}

func (f *failure) Error() string { return f.message }

func refuse(status int, message string) *failure {
	code, row := "", call.InvalidRequest
	switch status {
	case http.StatusBadRequest:
		row = call.InvalidArguments
	case http.StatusForbidden:
		row = call.Forbidden
	case http.StatusNotFound:
		code, row = "not_found", call.ToolError
	case http.StatusConflict:
		code, row = "conflict", call.ToolError
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong:
		row = call.TooLarge
	case statusClientGone:
		row = call.Cancelled
	case http.StatusServiceUnavailable:
		code, row = "unavailable", call.UpstreamUnavailable
	}
	return &failure{cmp.Or(code, string(row)), message, status, row}
}

func (q *request) explain(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	_, badParam := errors.AsType[*calllog.ParamError](err)
	_, brokenChain := errors.AsType[*audit.Fault](err)
	switch {
	case badParam, errors.Is(err, approval.ErrLongReason):
		return refuse(http.StatusBadRequest, err.Error())
	case errors.Is(err, approval.ErrOwnCall), errors.Is(err, approval.ErrNotApprover):
		return refuse(http.StatusForbidden, err.Error())
	case errors.Is(err, approval.ErrNotFound):
		return refuse(http.StatusNotFound, approval.ErrNotFound.Error())
	case errors.Is(err, logtools.ErrNoCall):
		return refuse(http.StatusNotFound, err.Error())
	case errors.Is(err, approval.ErrDecided), errors.Is(err, approval.ErrRepeated), errors.Is(err, approval.ErrMismatch):
		return refuse(http.StatusConflict, err.Error())
	case brokenChain:
		return refuse(http.StatusConflict, "the audit trail is broken: "+err.Error())
	case q.Context().Err() != nil:
		return refuse(statusClientGone, "the request was cancelled")
	}
	q.out.Header().Set("Retry-After", "1")
	return refuse(http.StatusServiceUnavailable, q.PublicError(q.Context(), err))
}
