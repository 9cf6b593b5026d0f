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
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

const sendTimeout = 5 * time.Second

// The states that a message tells of.
const (
	firing   = "firing"
	resolved = "resolved"
	test     = "test"
)

// message is a Standard Webhooks event. Slack shows its text and ignores the rest.
type message struct {
	Text        string    `json:"text"`
	UnfurlLinks bool      `json:"unfurl_links"`
	Type        string    `json:"type"`
	Timestamp   time.Time `json:"timestamp"`
	Data        struct {
		Incident string           `json:"incident"`
		Alert    string           `json:"alert"`
		Kind     config.AlertKind `json:"kind"`
		Details
	} `json:"data"`

	id string // the same on every try
}

func newMessage(a config.Alert, i Incident, state string, at time.Time) message {
	m := message{Type: "alert." + state, Timestamp: at.UTC().Truncate(time.Millisecond), id: "msg_" + i.ID + "_" + state}
	m.Data.Incident, m.Data.Alert, m.Data.Kind, m.Data.Details = i.ID, a.Name, a.Kind, i.Details

	summary := i.Details.Summary
	if i.removed {
		summary = "the alert was removed while it fired. It was: " + summary
	} else if state == resolved {
		summary = fmt.Sprintf("over after %s. It was: %s", i.Resolved.Sub(i.Fired).Round(time.Second), summary)
	}
	// Escaped, a tool's name can neither mention a channel nor disguise a link.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	m.Text = escape(fmt.Sprintf("[%s] %s: %s", strings.ToUpper(state), a.Name, summary))
	if i.Details.Link != "" {
		m.Text += " <" + escape(i.Details.Link) + "|Open in decklog>"
	}
	return m
}

// Webhook is where an alert goes. None of its errors holds any part of the URL.
type Webhook struct {
	alert config.Alert
	key   []byte
}

// NewWebhook returns an alert's webhook. Unless the alert has its own secret,
// one is derived for the URL, so that no receiver can sign for another.
func NewWebhook(a config.Alert, key home.Key) Webhook {
	if a.Secret == "" {
		return Webhook{a, key.Derive("webhook " + a.Webhook)}
	}
	own, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.Secret, config.WebhookSecretPrefix)) // config has checked it
	return Webhook{a, own}
}

// Secret returns what the receiver needs to verify a signature.
func (h Webhook) Secret() string {
	return config.WebhookSecretPrefix + base64.StdEncoding.EncodeToString(h.key)
}

// Test sends a message that stands for no incident.
func (h Webhook) Test(ctx context.Context) error {
	i := Incident{ID: call.NewID(time.Now())}
	i.Details.Summary = "decklog can reach this webhook."
	return h.send(ctx, newMessage(h.alert, i, test, time.Now()))
}

func (h Webhook) send(ctx context.Context, m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.alert.Webhook, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is malformed")
	}
	sent := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, h.key)
	fmt.Fprintf(mac, "%s.%s.%s", m.id, sent, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "decklog")
	req.Header.Set("Webhook-Id", m.id)
	req.Header.Set("Webhook-Timestamp", sent)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	req.Close = true // alerts are rare, and nothing should outlive Close

	client := http.Client{
		Timeout:       sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(req)
	if err != nil {
		return unreachable(err)
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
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
