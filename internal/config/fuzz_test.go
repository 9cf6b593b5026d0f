package config

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzGlob(f *testing.F) {
	f.Add("shop/delete_*", "shop/delete_a/b")
	f.Add(`[!a-c]?\`, `d.\`)
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if g, err := parseToolGlob(pattern); err == nil && !g.Match("", pattern) {
			t.Fatal("it does not cover a tool of its own text")
		}
		g, err := parseGlob(pattern)
		got := err == nil && g.Match(name)
		// Package path lets a star end inside a rune, where a "?" then takes the rest.
		if text := pattern + name; err != nil || strings.ContainsAny(pattern, "[]") || strings.Contains(text, slash) || utf8.RuneCountInString(text) != len(text) {
			return
		}
		plain, err := regexp.Compile(`(?s)^` + strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern)) + `$`)
		if err == nil && got != plain.MatchString(name) {
			t.Fatalf("got %v, unlike %s", got, plain)
		}
	})
}
