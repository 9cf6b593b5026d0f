package alert

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const (
	markup  = "<!channel> @everyone `x` *b* [a](https://x.example) <https://x.example|a> {{DATE(2031-04-05T09:30:02Z)}}\n# é"
	pageURL = "https://log.example/approvals/01RA3V0GJ2C8W4N6K9T5XQZ7HM?workspace=a&b=c"
)

func sample(summary, state string) message {
	i := Incident{ID: "01RA3V0GJ2C8W4N6K9T5XQZ7HM", Finding: Finding{Details: Details{Summary: summary, Link: pageURL}}}
	return newMessage(config.Alert{Name: "wartet für"}, i, state, time.Now())
}

func hookAt(url string, format config.AlertFormat) Webhook {
	a := config.Alert{Name: "waiting", Webhook: url, Format: format}
	return Webhook{alert: a, format: formatOf(a)}
}

func TestFormatIsKnownOnlyFromACertainURL(t *testing.T) {
	for url, want := range map[string]config.AlertFormat{
		"https://hooks.slack.com/services/T/B/x":                           config.FormatSlack,
		"https://hooks.slack.com/triggers/T/1/x":                           config.FormatWebhook,
		"https://acme.webhook.office.com/webhookb2/x":                      config.FormatTeams,
		"https://prod-1.westus.logic.azure.com:443/workflows/x":            formatFlow,
		"https://a.b.environment.api.powerplatform.com/powerautomate/x?y=": formatFlow,
		"https://acme.cloud.mattermost.com/hooks/x":                        config.FormatMattermost,
		"https://chat.example/hooks/x":                                     config.FormatWebhook,
		"https://Discord.com/api/v10/webhooks/1/x?thread_id=2":             config.FormatDiscord,
		"https://discord.com/api/webhooks/1/x/slack":                       config.FormatWebhook,
		"https://ntfy.sh/topic":                                            config.FormatNtfy,
		"https://ntfy.sh.example/topic":                                    config.FormatWebhook,
		"https://relay.example/a.webhook.office.com/x":                     config.FormatWebhook,
	} {
		if got := formatOf(config.Alert{Webhook: url}); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
		if got := formatOf(config.Alert{Webhook: url, Format: config.FormatWebhook}); got != config.FormatWebhook {
			t.Errorf("%s: the named format gave way to %s", url, got)
		}
	}
}

func textAt(object []byte, path ...string) string { return wire.String(wire.Get(object, path...)) }

func item(list []byte, n int) []byte {
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil || n >= len(items) {
		return nil
	}
	return items[n]
}

func readCard(_ *http.Request, body []byte) (text, link string, ok bool) {
	attachment := item(wire.Get(body, "attachments"), 0)
	card := wire.Get(attachment, "content")
	block, action := item(wire.Get(card, "body"), 0), item(wire.Get(card, "actions"), 0)
	run := item(wire.Get(block, "inlines"), 0)
	text = textAt(run, "text")
	return text, textAt(action, "url"), textAt(attachment, "contentType") == "application/vnd.microsoft.card.adaptive" &&
		textAt(card, "type") == "AdaptiveCard" && textAt(card, "version") == "1.2" && textAt(block, "type") == "RichTextBlock" &&
		textAt(run, "type") == "TextRun" && textAt(action, "type") == "Action.OpenUrl" && !strings.Contains(text, "{{") && len(body) < 28<<10
}

// readCode takes one span of code and one link, and nothing else.
func readCode(markdown string) (text, link string) {
	parts := regexp.MustCompile("^`([^`\n]+)`\n\\[Open in decklog\\]\\((\\S+)\\)$").FindStringSubmatch(markdown)
	if parts == nil {
		return "", ""
	}
	return parts[1], parts[2]
}

func TestMattermostGetsAnAddressWholeAndNoMention(t *testing.T) {
	body, err := sample("ada@example.com @all @@here _@channel", firing).encode(config.FormatMattermost, httptest.NewRequest(http.MethodPost, "/", nil))
	if want := "ada@example.com @\u200ball @\u200b@\u200bhere _@\u200bchannel"; err != nil || !strings.Contains(textAt(body, "text"), want) {
		t.Errorf("got %s, %v", body, err)
	}
}

// Each mock holds a message to what its service documents, and returns what a reader would get.
func TestEachServiceGetsItsFormatAndTextStaysText(t *testing.T) {
	for format, read := range map[config.AlertFormat]func(*http.Request, []byte) (text, link string, ok bool){
		config.FormatSlack: func(_ *http.Request, body []byte) (string, string, bool) {
			first, second := item(wire.Get(body, "blocks"), 0), item(wire.Get(body, "blocks"), 1)
			text := textAt(first, "text", "text")
			link, _, _ := strings.Cut(strings.TrimPrefix(textAt(second, "text", "text"), "<"), "|")
			return text, strings.ReplaceAll(link, "&amp;", "&"), textAt(first, "text", "type") == "plain_text" &&
				utf8.RuneCountInString(text) <= 3000 && !strings.ContainsAny(text, "<>") && strings.Count(textAt(body, "text"), "<") == 1
		},
		config.FormatTeams: func(r *http.Request, body []byte) (string, string, bool) {
			text, link, ok := readCard(r, body)
			return text, link, ok && textAt(body, "type") == "message"
		},
		formatFlow: func(r *http.Request, body []byte) (string, string, bool) {
			text, link, _ := readCard(r, body)
			return text, link, textAt(body, "type") == "alert.firing" && textAt(body, "data", "link") == link
		},
		config.FormatMattermost: func(_ *http.Request, body []byte) (string, string, bool) {
			text, link := readCode(textAt(body, "text"))
			return text, link, wire.Get(body, "type") == nil && !strings.Contains(text, "<") && !strings.Contains(text, "@everyone")
		},
		config.FormatDiscord: func(r *http.Request, body []byte) (string, string, bool) {
			text, link := readCode(textAt(body, "content"))
			return text, link, utf8.RuneCountInString(textAt(body, "content")) <= 2000 &&
				string(wire.Get(body, "allowed_mentions", "parse")) == "[]" && r.URL.RawQuery == "thread_id=2&wait=true"
		},
	} {
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			text, link, ok := read(r, body)
			if !ok || !json.Valid(body) || r.Header.Get("Content-Type") != "application/json" || link != pageURL ||
				!strings.HasPrefix(text, "[FIRING] wartet für: ") || !strings.Contains(text, "*b* [a](https://x.example)") {
				t.Errorf("%s got %.600s", format, body)
			}
			fmt.Fprint(w, "ok")
		}))
		for _, summary := range []string{markup, strings.Repeat(markup, 100)} {
			if _, err := hookAt(service.URL+"?thread_id=2", format).send(t.Context(), sample(summary, firing)); err != nil {
				t.Errorf("%s: %v", format, err)
			}
		}
		service.Close()
	}
}

func TestTheTestMessageClaimsOnlyWhatTheAnswerProves(t *testing.T) {
	for _, c := range []struct {
		format     config.AlertFormat
		status     int
		body, want string
		fails      bool
	}{
		{config.FormatSlack, http.StatusOK, "ok", "took the test message", false},
		{config.FormatTeams, http.StatusAccepted, "", "does not say that the message was posted", false},
		{config.FormatMattermost, http.StatusOK, "<!doctype html><title>Sign in</title>", "a web page", true},
		{config.FormatDiscord, http.StatusTooManyRequests, "", "a wait of 17s", true},
		{"", http.StatusBadRequest, "", "set the alert's format", true},
		{"", http.StatusAccepted, "", "set the alert's format", false},
		{config.FormatWebhook, http.StatusOK, "<html>", "took the test message", false},
	} {
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "17")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		said, err := hookAt(service.URL, c.format).Test(t.Context())
		if (err != nil) != c.fails || !strings.Contains(fmt.Sprint(said, err), c.want) {
			t.Errorf("%+v: got %q, %v", c, said, err)
		}
		service.Close()
	}
}

func TestARealNtfyShowsTheAlert(t *testing.T) {
	t.Parallel()
	program := testenv.Need(t, "ntfy")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	server := exec.CommandContext(t.Context(), program, "serve", "--listen-http", free.Addr().String(), "--cache-file", filepath.Join(t.TempDir(), "cache.db"))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	topic := "http://" + free.Addr().String() + "/approvals"
	hook := hookAt(topic, config.FormatNtfy)
	testenv.Eventually(t, "ntfy to take a message", func() bool {
		_, err := hook.send(t.Context(), sample(markup, firing))
		return err == nil
	})
	if _, err := hook.send(t.Context(), sample(strings.Repeat(markup, 100), resolved)); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(topic + "/json?poll=1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := json.NewDecoder(response.Body)
	for _, want := range []struct {
		text     string
		priority int
	}{{"[FIRING] wartet für: " + strings.ReplaceAll(markup, "\n", `\n`), 4}, {"[RESOLVED] wartet für: over after", 2}} {
		var got struct {
			Title, Message, Click string
			Priority              int
			Sequence              string `json:"sequence_id"`
			ContentType           string `json:"content_type"`
		}
		if err := lines.Decode(&got); err != nil || got.Title != "decklog: wartet für" || !strings.HasPrefix(got.Message, want.text) ||
			got.Click != pageURL || got.Priority != want.priority || got.Sequence != "01RA3V0GJ2C8W4N6K9T5XQZ7HM" || got.ContentType != "" {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if _, err := hookAt("http://"+free.Addr().String(), config.FormatNtfy).Test(t.Context()); err == nil {
		t.Error("a URL with no topic passed the test")
	}
}
