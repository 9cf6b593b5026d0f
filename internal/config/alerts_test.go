package config

import (
	"strings"
	"testing"
	"time"
)

func parseAlert(keys string) (*Config, error) {
	return Parse("decklog.yaml", []byte("alerts:\n- {name: a, webhook: 'https://chat.example/hook', "+keys+"}\n"))
}

func TestAlertKinds(t *testing.T) {
	for keys, want := range map[string]func(Alert) bool{
		"error_rate: 20%, tool: shop/*": func(a Alert) bool { return a.ErrorRate == 0.2 && a.Tools[0].Match("shop", "x") },
		"timeouts: 3, over: 1h":         func(a Alert) bool { return a.Count == 3 && a.Over == time.Hour },
		"latency: 2s, percentile: 99":   func(a Alert) bool { return a.Latency == 2*time.Second && a.Percentile == 99 },
		"rate_limited: 5, server: shop": func(a Alert) bool { return a.Count == 5 && a.Servers[0].Match("shop") },
		"tool_changed: true":            func(a Alert) bool { return a.Workspaces == nil },
		"approval_pending: 30s":         func(a Alert) bool { return a.Wait == 30*time.Second },
		"unstored: true":                func(a Alert) bool { return a.Wait == 0 },
	} {
		kind, _, _ := strings.Cut(keys, ":")
		if c, err := parseAlert(keys); err != nil || c.Alerts[0].Kind != AlertKind(kind) || !want(c.Alerts[0]) {
			t.Errorf("%s: got %+v, %v", keys, c, err)
		}
	}
}

func TestBadAlerts(t *testing.T) {
	for keys, want := range map[string]string{
		"over: 5m":                     "watches nothing",
		"timeouts: 1, latency: 1s":     "two alerts",
		"unstored: true, tool: a":      "tool does not apply",
		"timeouts: 1, min_calls: 2":    "min_calls does not apply",
		"tool_changed: false":          "remove it",
		"approval_pending: no":         "remove it",
		"latency: 1s, percentile: 101": "1 to 100",
		"timeouts: 1, format: irc":     "discord or ntfy",
		"timeouts: 1, over: 2d":        "24h",
		"timeouts: 1, secret: plum":    "base64",
	} {
		if _, err := parseAlert(keys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "plum") {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
