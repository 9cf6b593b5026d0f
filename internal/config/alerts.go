package config

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/human"
)

// AlertKind is what an alert watches. Its value is the key that sets the threshold.
type AlertKind string

// The kinds of alert.
const (
	AlertErrorRate       AlertKind = "error_rate"
	AlertTimeouts        AlertKind = "timeouts"
	AlertLatency         AlertKind = "latency"
	AlertRateLimited     AlertKind = "rate_limited"
	AlertToolChanged     AlertKind = "tool_changed"
	AlertApprovalPending AlertKind = "approval_pending"
	AlertUnstored        AlertKind = "unstored"
	AlertSinkLag         AlertKind = "sink_lag"
	AlertTrailBroken     AlertKind = "trail_broken"
)

// AlertFormat is the form of message that a webhook takes.
type AlertFormat string

// The formats. FormatWebhook is decklog's own event.
const (
	FormatWebhook    AlertFormat = "webhook"
	FormatSlack      AlertFormat = "slack"
	FormatTeams      AlertFormat = "teams"
	FormatMattermost AlertFormat = "mattermost"
	FormatDiscord    AlertFormat = "discord"
	FormatNtfy       AlertFormat = "ntfy"
)

func readAlertFormat(v value) AlertFormat {
	formats := []AlertFormat{FormatWebhook, FormatSlack, FormatTeams, FormatMattermost, FormatDiscord, FormatNtfy}
	return formats[v.choice(human.Words(formats)...)]
}

// Alert is one entry under alerts. An empty list matches everything.
type Alert struct {
	Name string
	Kind AlertKind

	ErrorRate  float64       // above 0, at most 1
	Count      int           // of timeouts, or of refusals by a limit
	Latency    time.Duration // what the percentile must not exceed
	Percentile int           // 95 unless set
	Wait       time.Duration // how long an approval or a record may wait
	Over       time.Duration // the window; 5 minutes unless set
	MinCalls   int           // fewer calls in the window say nothing; 1 unless set

	Workspaces []Glob
	Servers    []Glob
	Tools      []ToolGlob
	Sinks      []string // the names of all, for sink_lag

	Webhook string      // the URL itself may be a secret
	Format  AlertFormat // "" leaves it to the URL
	Secret  string      // "whsec_…"; "" is one derived from the key
}

const maxAlertWindow = 24 * time.Hour

// alertOptions gives, for each kind, the keys that may go with it.
func alertOptions() map[AlertKind][]string {
	narrowed := func(more ...string) []string { return append(more, "workspace", "server", "tool") }
	return map[AlertKind][]string{
		AlertErrorRate:       narrowed("over", "min_calls"),
		AlertTimeouts:        narrowed("over"),
		AlertLatency:         narrowed("over", "min_calls", "percentile"),
		AlertRateLimited:     narrowed("over"),
		AlertToolChanged:     narrowed(),
		AlertApprovalPending: narrowed(),
		AlertTrailBroken:     {"workspace"},
		AlertUnstored:        nil,
		AlertSinkLag:         nil,
	}
}

func readAlerts(v value) []Alert {
	lines := map[string]int{}
	return readEach(v.list(), func(v value) Alert {
		a := readAlert(v)
		if first, ok := lines[a.Name]; ok {
			v.failf("the alert on line %d has the same name", first)
		}
		lines[a.Name] = v.line
		return a
	})
}

func readAlert(v value) Alert {
	a := Alert{Over: 5 * time.Minute, MinCalls: 1, Percentile: 95}
	present := v.fields(fields{
		"name":             func(v value) { a.Name = v.text() },
		"webhook":          func(v value) { a.Webhook = v.httpURL() },
		"format":           func(v value) { a.Format = readAlertFormat(v) },
		"secret":           func(v value) { a.Secret = readWebhookSecret(v) },
		"error_rate":       func(v value) { a.ErrorRate = v.share() },
		"timeouts":         func(v value) { a.Count = v.count() },
		"latency":          func(v value) { a.Latency = v.duration() },
		"rate_limited":     func(v value) { a.Count = v.count() },
		"tool_changed":     readAlertSwitch,
		"approval_pending": func(v value) { a.Wait = readAlertWait(v) },
		"unstored":         func(v value) { a.Wait = readAlertWait(v) },
		"trail_broken":     readAlertSwitch,
		"sink_lag":         func(v value) { a.Wait = v.duration() },
		"over": func(v value) {
			if a.Over = v.duration(); a.Over < time.Second || a.Over > maxAlertWindow {
				v.invalid("expected from 1s to 24h")
			}
		},
		"percentile": func(v value) {
			if a.Percentile = v.count(); a.Percentile > 100 {
				v.invalid("expected a whole number from 1 to 100")
			}
		},
		"min_calls": func(v value) { a.MinCalls = v.count() },
		"workspace": func(v value) { a.Workspaces = readEach(v.some(), value.glob) },
		"server":    func(v value) { a.Servers = readEach(v.some(), value.glob) },
		"tool":      func(v value) { a.Tools = readEach(v.some(), value.toolGlob) },
	}, "name", "webhook")

	options := alertOptions()
	for _, key := range present {
		if _, isKind := options[AlertKind(key)]; !isKind {
			continue
		}
		if a.Kind != "" {
			v.failf("an alert watches one thing: put %s and %s in two alerts", a.Kind, key)
		}
		a.Kind = AlertKind(key)
	}
	if a.Kind == "" {
		v.failf("this alert watches nothing: give it one of error_rate, timeouts, latency, rate_limited, tool_changed, approval_pending, unstored, sink_lag, trail_broken")
	}
	allowed := slices.Concat(options[a.Kind], []string{string(a.Kind), "name", "webhook", "format", "secret"})
	for _, key := range present {
		if !slices.Contains(allowed, key) {
			v.failf("%s does not apply to an alert on %s", key, a.Kind)
		}
	}
	return a
}

func readAlertSwitch(v value) {
	if on, _ := v.asBoolean(); !on {
		v.invalid("expected true; to switch an alert off, remove it")
	}
}

// readAlertWait reads a duration, or true for at once.
func readAlertWait(v value) time.Duration {
	if _, ok := v.asBoolean(); ok {
		readAlertSwitch(v)
		return 0
	}
	return v.durationOrZero()
}

// WebhookSecretPrefix starts a secret of the Standard Webhooks scheme.
const WebhookSecretPrefix = "whsec_"

func readWebhookSecret(v value) string {
	s := strings.TrimSpace(v.textOrEmpty())
	encoded, ok := strings.CutPrefix(s, WebhookSecretPrefix)
	if key, err := base64.StdEncoding.DecodeString(encoded); !ok || err != nil || len(key) < 24 || len(key) > 64 {
		v.failf("%s: expected %s and then 24 to 64 random bytes in base64", v.name, WebhookSecretPrefix)
	}
	return s
}

// readDashboardURL refuses what must not be copied into every alert, or would break its link.
func readDashboardURL(v value) string {
	s := v.httpURL()
	if strings.ContainsAny(s, "@?#|<> ") {
		v.failf("%s: expected a plain address, such as https://decklog.example", v.name)
	}
	return strings.TrimRight(s, "/")
}

// share reads a part of a whole, as 0.2 or 20%.
func (v value) share() float64 {
	text, percent := strings.CutSuffix(v.text(), "%")
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if percent {
		x /= 100
	}
	if inRange := x > 0 && x <= 1; err != nil || !inRange {
		v.invalid("expected a share above 0 and at most 1, such as 0.2 or 20%")
	}
	return x
}
