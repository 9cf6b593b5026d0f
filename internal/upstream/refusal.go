package upstream

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxReasonBody = 16 << 10
	maxReason     = 300 // characters
	minSecret     = 6   // a shorter part of a URL or header is a word, such as "mcp"
)

// refusal words the statuses that are about decklog's own standing at the server.
// No client can act on them: it would take a 401 or a redirect to be about itself.
func (r *Remote) refusal(response *http.Response) error {
	status := response.StatusCode
	if status/100 != 3 && status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusTooManyRequests {
		return nil
	}
	u := &guard.Unreached{Status: status, Reason: fmt.Sprintf("it answered HTTP %d %s", status, http.StatusText(status))}
	switch status {
	case http.StatusUnauthorized:
		u.Remedy = "A person must renew or correct the credential in decklog's headers for this server."
	case http.StatusForbidden:
		u.Remedy = "A person must grant the permission to the credential in decklog's headers for this server."
	case http.StatusTooManyRequests:
		u.RetryAfter = retryAfter(response.Header.Get("Retry-After"))
		if reason := r.reason(response.Body); reason != "" {
			u.Reason += fmt.Sprintf(" (%s)", reason)
		}
	default:
		u.Remedy = "A person must give decklog the URL that the server redirects to."
	}
	return u
}

func retryAfter(value string) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseUint(value, 10, 31)
	return time.Duration(seconds) * time.Second
}

// reason returns what an error's body says, masked, and without the secrets that it may echo.
func (r *Remote) reason(body io.Reader) string {
	data, _ := io.ReadAll(io.LimitReader(body, maxReasonBody)) // a part will do
	text := string(data)
	for _, path := range [][]string{{"error"}, {"detail"}, {"message"}, {"error", "message"}} {
		if said := wire.String(wire.Get(data, path...)); said != "" {
			text = said
		}
	}
	for _, secret := range r.secrets() {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return fmt.Sprintf("%.*s", maxReason, human.Printable(strings.Join(strings.Fields(redact.Text(text)), " ")))
}

func (r *Remote) secrets() []string {
	password, _ := r.url.User.Password()
	secrets := append(strings.Split(r.url.Path, "/"), password, r.url.RawQuery)
	for _, values := range r.url.Query() {
		secrets = append(secrets, values...)
	}
	for _, values := range *r.header.Load() {
		secrets = append(secrets, strings.Fields(strings.Join(values, " "))...)
	}
	return secrets
}
