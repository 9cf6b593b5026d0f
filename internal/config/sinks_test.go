package config

import (
	"slices"
	"strings"
	"testing"
)

func TestNoServerGetsASinksCredential(t *testing.T) {
	t.Setenv("SINK_TOKEN", "first-value")
	t.Setenv("SINK_URL", "https://collector.example/second-value")
	c, err := Parse("decklog.yaml", []byte(`sinks: [{name: siem, otlp: ${SINK_URL}, headers: {authorization: "Bearer ${SINK_TOKEN}"}}]`))
	if err != nil || c.Sinks[0].Headers.Get("Authorization") != "Bearer first-value" {
		t.Fatalf("got %+v, %v", c, err)
	}
	if slices.ContainsFunc(c.ServerEnviron(), func(pair string) bool { return strings.HasPrefix(pair, "SINK_") }) {
		t.Error("a server would get it")
	}
}

func TestBadSinks(t *testing.T) {
	for list, want := range map[string]string{
		`{name: a}`: "otlp",
		`{name: a, otlp: "collector:4317/hidden"}`:                       "expected an http:// or https:// URL",
		`{name: a b, otlp: "http://c"}`:                                  "a sink is named with letters",
		`{name: a, otlp: "http://c"}, {name: a, otlp: "http://d"}`:       "another sink has the name",
		`{name: a, otlp: "http://c", headers: {Token: "hidden\nvalue"}}`: "must be one line",
	} {
		if _, err := Parse("decklog.yaml", []byte("sinks: ["+list+"]")); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}
