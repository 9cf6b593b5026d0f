package redact

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	long := strings.Repeat("words ", 5000)
	for text, want := range map[string]string{
		long + "k@example.org":          long + "[email]",
		`{"level":"info","token":"x"}`:  `{"level":"info","token":"[secret]"}`,
		`{"params":{"password":"pear 1`: `{"params":{"password":"[secret]`,
		"shop v2 ready":                 "shop v2 ready",
	} {
		if got := Text(text); got != want {
			t.Errorf("got …%s", got[max(0, len(got)-80):])
		}
	}
}

func TestLabel(t *testing.T) {
	for text, want := range map[string]string{
		"shop\x1b[2J\u202e\nv2\t":                     "shop[2J v2",
		"ثبت\u200cنام":                                "ثبت\u200cنام",
		"k@exam\u200cple.org":                         "[email]",
		"k@exam\x00ple.org":                           "[email]",
		strings.Repeat("é", 100):                      strings.Repeat("é", 61) + "[cut]",
		strings.Repeat("a ", 60) + "kim1@example.org": strings.Repeat("a ", 60) + "[email]",
	} {
		if got := Label(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestCommand(t *testing.T) {
	got := Command([]string{
		"env", "DB_PASSWORD=pear tree", "shop", "--token", "-x y", "--api-key=a b", "-p", "80", "-p", "pear", "-u", "kim:pear",
		"db://a:pear@h/x", "-H", "X-Api-Key: pear", `{"pin":"1"}`, "", "a\nb",
	})
	want := `env DB_PASSWORD=[secret] shop --token [secret] --api-key=[secret] -p 80 -p [secret] -u kim:[secret] ` +
		`db://a:[secret]@h/x -H "X-Api-Key: [secret]" {"pin":"[secret]"} "" "a\nb"`
	if got != want {
		t.Errorf("got %s", got)
	}
}
