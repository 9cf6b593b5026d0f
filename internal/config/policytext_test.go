package config

import (
	"strings"
	"testing"
)

func TestPolicyTextKeepsTheRulesAndNoSecret(t *testing.T) {
	const secret = "plum" + "pudding"
	t.Setenv("MAX", "5")
	source := "\ufeff" + strings.ReplaceAll(`# SECRET
store: postgres://ada:SECRET@db/log
metrics_token: SECRET-0123456789012345678901234567890
use: git-safe
servers:
  shop: &shop
    command: [shop, -p, SECRET] # SECRET
    env: {name: SECRET, tools: &word SECRET}
    profiles: {support: {read_only: true}}
  copy: {<<: *shop, workspace: acme}
  name: {url: "https://x.example/SECRET", headers: {workspace: *word}}
alerts: [{name: slow, latency: 2s, webhook: "https://x.example/SECRET"}]
rules:
  - {tool: "*_order", when: 'args.to != "masked"', limit: {calls: ${MAX}, every: 1h}}
  - name: refunds
    approval: true
`, "SECRET", secret)
	c, err := Parse("decklog.yaml", []byte(strings.ReplaceAll(source, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	text := c.PolicyText(strings.NewReplacer("masked", "[x]").Replace)
	for _, want := range []string{"# line 14", "*_order", `args.to != "[x]"`, "calls: ${MAX}", "approval: true", "read_only: true", "workspace: acme", "latency: 2s", "# The preset git-safe"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q", want)
		}
	}
	if strings.Contains(text, secret) || t.Failed() {
		t.Error(text)
	}
}
