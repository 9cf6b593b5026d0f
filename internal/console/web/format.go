package web

import (
	"cmp"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/wire"
)

// formats return plain strings, never markup, so the templates escape them all.
func formats() template.FuncMap {
	return template.FuncMap{
		"text":     human.Printable, // for logged text, in which a character could hide or reorder others
		"number":   humanize.Comma,
		"bytes":    human.Bytes,
		"duration": human.Duration,
		"percent":  insight.Percent,
		"latency":  latency,
		"count":    human.Count[int64],
		"proposed": proposed,
		"link":     link,
		"tokens":   tokens,
		"relative": humanize.Time,
		"clock":    clock,
		"stamp":    func(t time.Time) string { return t.Local().Format(time.DateTime) },
		"moment":   func(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000 -07:00") },
		"words":    func(s string) string { return strings.ReplaceAll(s, "_", " ") },
		"on":       func(v *visit, data any) part { return part{v, data} },
	}
}

// part is what a template that several pages share is given.
type part struct {
	*visit
	Data any
}

// link is a path with the parameters, given as names and values, that have a value.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// latency writes a percentile, which is 0 where there are no calls.
func latency(d time.Duration) string {
	if d <= 0 {
		return "–"
	}
	return human.Duration(d)
}

// clock is a time in a list, as the since and until filters read it. They take a day with no year for its latest.
func clock(t time.Time) string {
	if age := time.Since(t); age < -24*time.Hour || age > 360*24*time.Hour {
		return t.Local().Format(time.DateTime)
	}
	return t.Local().Format("Jan 2 15:04:05")
}

// token is a piece of JSON text, with the class that colours it.
type token struct{ Class, Text string }

// Colouring a long body makes a slow page, and indenting a deep one a huge page.
const (
	maxColoured = 32 << 10
	maxIndented = 64
)

// tokens indents JSON and cuts it into pieces. Together they hold all of it, with
// invisible characters as \u escapes. A string that may read from right to left
// is always a piece of its own, so that it cannot move what is around it.
func tokens(body []byte) []token {
	body = human.AppendVisibleJSON(nil, body)
	text := jsontext.Value(body).Clone()
	if wire.Depth(body) > maxIndented || text.Indent(jsontext.WithIndent("  ")) != nil {
		text = jsontext.Value(human.Printable(string(body)))
	}
	whole := string(text)
	var all []token
	d := jsontext.NewDecoder(strings.NewReader(whole), jsontext.AllowDuplicateNames(true))
	for done := 0; ; {
		from := int(d.InputOffset())
		t, err := d.ReadToken()
		if err != nil {
			return append(all, token{Text: whole[done:]})
		}
		end := int(d.InputOffset())
		piece := strings.TrimLeft(whole[from:end], " \n,:")
		if len(whole) > maxColoured && utf8.RuneCountInString(piece) == len(piece) {
			continue
		}
		class := cmp.Or(map[jsontext.Kind]string{'"': "string", '{': "mark", '}': "mark", '[': "mark", ']': "mark"}[t.Kind()], "literal")
		if strings.HasPrefix(whole[end:], ":") {
			class = "name"
		}
		all, done = append(all, token{Text: whole[done : end-len(piece)]}, token{class, piece}), end
	}
}
