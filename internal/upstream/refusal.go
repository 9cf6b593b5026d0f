package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxErrorBody  = LargeMessage
	maxReasonBody = 16 << 10
	maxReason     = 300 // characters
)

// reject words an HTTP error. One that is about decklog's own standing at the server
// is no Rejection: a client would take a 401 or a redirect to be about itself.
func (r *Remote) reject(response *http.Response, q request) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // a part will do
	if q.token != "" {
		body = bytes.ReplaceAll(body, []byte(q.token), []byte("[redacted]"))
	}
	status := response.StatusCode
	u := &guard.Unreached{Reason: fmt.Sprintf("it answered HTTP %d %s", status, http.StatusText(status))}
	rejection := &Rejection{Status: status, Header: response.Header, Body: body, cause: u}
	if reason := r.reason(body); reason != "" && status/100 == 4 {
		u.Reason += fmt.Sprintf(" (%s)", reason)
	}
	switch {
	case status == http.StatusSeeOther: // it follows a POST that has been carried out
		return fmt.Errorf("%w: %s", guard.ErrServerGone, u.Reason)
	case status >= http.StatusInternalServerError: // the tool may have run behind a proxy that gave up
		rejection.cause = fmt.Errorf("%w: %s", guard.ErrServerGone, u.Reason)
		return rejection
	case status < http.StatusBadRequest:
		u.Remedy = "A person must give decklog the URL that the server redirects to."
	case status == http.StatusUnauthorized:
		u.Remedy = "A person must renew or correct the credential in decklog's headers for this server."
	case status == http.StatusForbidden && q.token != "":
		u.Remedy = "A person must grant the permission to the account that decklog has signed in with."
	case status == http.StatusForbidden:
		u.Remedy = "A person must grant the permission to the credential in decklog's headers for this server."
	case status == http.StatusTooManyRequests:
		u.RetryAfter = wire.AskedWait(response.Header)
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		u.Remedy = "A person must check the server's URL."
		return rejection
	default:
		return rejection
	}
	u.Status = status
	challenge, operators := ParseChallenge(response.Header), q.token == "" && q.header["Authorization"] != nil
	if !operators && (status == http.StatusUnauthorized || status == http.StatusForbidden && challenge.TooFewScopes) {
		return &Denial{Unreached: u, Challenge: challenge, Token: q.token}
	}
	return u
}

// statusOf returns the HTTP status that an error stands for, or zero.
func statusOf(err error) int {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		return rejection.Status
	}
	if unreached, ok := errors.AsType[*guard.Unreached](err); ok {
		return unreached.Status
	}
	return 0
}

// reason returns what an error's body says, masked, and without the secrets that it may echo.
func (r *Remote) reason(data []byte) string {
	text := string(data[:min(len(data), maxReasonBody)])
	if strings.HasPrefix(strings.TrimSpace(text), "<") { // a web page
		return ""
	}
	for _, path := range [][]string{{"error"}, {"detail"}, {"message"}, {"error", "message"}} {
		if said := wire.String(wire.Get(data, path...)); said != "" {
			text = said
		}
	}
	for _, secret := range wire.Secrets(r.url, *r.header.Load()) {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return fmt.Sprintf("%.*s", maxReason, human.Printable(strings.Join(strings.Fields(redact.Text(text)), " ")))
}
