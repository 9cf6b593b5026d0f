package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/wire"
)

const sendTimeout = 5 * time.Second

// The states that a message tells of.
const (
	firing   = "firing"
	resolved = "resolved"
	test     = "test"
)

// message is what a webhook is told, in no format yet.
type message struct {
	eventData
	state string
	at    time.Time
	text  string
}

func newMessage(a config.Alert, i Incident, state string, at time.Time) message {
	summary := i.Details.Summary
	if i.removed {
		summary = "the alert was removed while it fired. It was: " + summary
	} else if state == resolved {
		summary = fmt.Sprintf("over after %s. It was: %s", i.Resolved.Sub(i.Fired).Round(time.Second), summary)
	}
	return message{eventData{i.ID, a.Name, a.Kind, i.Details}, state, at.UTC().Truncate(time.Millisecond),
		fmt.Sprintf("[%s] %s: %s", strings.ToUpper(state), a.Name, summary)}
}

// Webhook is where an alert goes. None of its errors holds any part of the URL.
type Webhook struct {
	alert  config.Alert
	format config.AlertFormat
	key    []byte
}

// NewWebhook returns an alert's webhook. Unless the alert has its own secret,
// one is derived for the URL, so that no receiver can sign for another.
func NewWebhook(a config.Alert, key home.Key) Webhook {
	if a.Secret == "" {
		return Webhook{a, formatOf(a), key.Derive("webhook " + a.Webhook)}
	}
	own, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.Secret, config.WebhookSecretPrefix)) // config has checked it
	return Webhook{a, formatOf(a), own}
}

// Secret returns what the receiver needs to verify a signature.
func (h Webhook) Secret() string {
	return config.WebhookSecretPrefix + base64.StdEncoding.EncodeToString(h.key)
}

// Test sends a message that stands for no incident, and says how much the answer proves.
func (h Webhook) Test(ctx context.Context) (string, error) {
	i := Incident{ID: call.NewID(time.Now())}
	i.Details.Summary = "decklog can reach this webhook."
	status, err := h.send(ctx, newMessage(h.alert, i, test, time.Now()))
	unnamed := h.alert.Format == "" && h.format == config.FormatWebhook
	const hint = "It was sent as decklog's own event. For Slack, Teams, Mattermost, Discord or ntfy, set the alert's format."
	switch {
	case err != nil && unnamed && status == http.StatusBadRequest:
		return "", fmt.Errorf("%w. %s", err, hint)
	case err != nil:
		return "", err
	}
	said := "The webhook took the test message."
	if status == http.StatusAccepted {
		said = "The webhook answered 202 Accepted, which does not say that the message was posted. Look for it in the channel."
	}
	if unnamed {
		said += "\n" + hint
	}
	return said, nil
}

// refusal is an answer that is not a success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the webhook answered %d %s", r.status, http.StatusText(r.status))
	if r.retryAfter > 0 {
		text += ", and asks for a wait of " + human.Duration(r.retryAfter.Round(time.Second))
	}
	return text
}

// send returns the answer's status, if there is one.
func (h Webhook) send(ctx context.Context, m message) (status int, err error) {
	req, err := h.request(ctx, m)
	if err != nil {
		return 0, err
	}
	client := http.Client{
		Timeout:       sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(req)
	if err != nil {
		return 0, unreachable(err)
	}
	defer response.Body.Close()
	status = response.StatusCode
	if status/100 != 2 {
		return status, &refusal{status, wire.AskedWait(response.Header)}
	}
	if h.format == config.FormatWebhook || h.format == formatFlow {
		return status, nil
	}
	// A service's own web app, or a proxy's sign-in page, answers 200 at any path.
	start, _ := io.ReadAll(io.LimitReader(response.Body, 512))
	if strings.HasPrefix(http.DetectContentType(start), "text/html") {
		return status, fmt.Errorf("the webhook answered with a web page, which %s does not: check the URL", h.format)
	}
	return status, nil
}

func (h Webhook) request(ctx context.Context, m message) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.alert.Webhook, nil)
	if err != nil {
		return nil, errors.New("the webhook's URL is malformed")
	}
	body, err := m.encode(h.format, req)
	if err != nil {
		return nil, err
	}
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	id := "msg_" + m.Incident + "_" + m.state // the same on every try
	sent := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, h.key)
	fmt.Fprintf(mac, "%s.%s.%s", id, sent, body)
	req.Header.Set("User-Agent", "decklog")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", sent)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	req.Close = true // alerts are rare, and nothing should outlive Close
	return req, nil
}

// unreachable words a failure anew, since net/http quotes the URL and the host.
func unreachable(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the webhook's host name cannot be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the webhook's certificate cannot be verified")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the webhook did not answer within %s", sendTimeout)
	}
	return errors.New("the connection to the webhook was refused or broken")
}
