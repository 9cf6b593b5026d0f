package web

import (
	"cmp"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/human"
)

// formats return plain strings, never markup, so the templates escape them all.
func formats() template.FuncMap {
	return template.FuncMap{
		"text":     human.Printable, // for logged text, in which a character could hide or reorder others
		"number":   humanize.Comma,
		"bytes":    human.Bytes,
		"duration": human.Duration,
		"percent":  insight.Percent,
		"estimate": estimate,
		"link":     link,
		"tokens":   tokens,
		"relative": humanize.Time,
		"clock":    func(t time.Time) string { return t.Local().Format("Jan 2 15:04:05") },
		"moment":   func(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000 MST") },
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

// estimate writes a histogram's duration with no more digits than it has.
func estimate(d time.Duration) string {
	if d <= 0 {
		return "–"
	}
	step := time.Duration(1)
	for d/step >= 100 {
		step *= 10
	}
	return human.Duration(d.Round(step))
}

// token is a piece of JSON text, with the class that colours it.
type token struct{ Class, Text string }

// Past these a body is shown as it is: colouring a long one makes a slow page,
// and indenting a deep one a huge page.
const (
	maxColoured = 32 << 10
	maxIndented = 64
)

// tokens indents JSON and cuts it into pieces. Together they hold all of it,
// with invisible characters as \u escapes.
func tokens(body []byte) []token {
	body = human.AppendVisibleJSON(nil, body)
	text := jsontext.Value(body).Clone()
	if deeperThan(maxIndented, body) || text.Indent(jsontext.WithIndent("  ")) != nil {
		return []token{{Text: human.Printable(string(body))}}
	}
	whole := string(text)
	if len(whole) > maxColoured {
		return []token{{Text: whole}}
	}
	var all []token
	d := jsontext.NewDecoder(strings.NewReader(whole), jsontext.AllowDuplicateNames(true))
	for done := 0; ; {
		t, err := d.ReadToken()
		if err != nil {
			return append(all, token{Text: whole[done:]})
		}
		end := int(d.InputOffset())
		class := cmp.Or(map[jsontext.Kind]string{'"': "string", '{': "mark", '}': "mark", '[': "mark", ']': "mark"}[t.Kind()], "literal")
		if strings.HasPrefix(whole[end:], ":") {
			class = "name"
		}
		start := end - len(strings.TrimLeft(whole[done:end], " \n,:"))
		all, done = append(all, token{Text: whole[done:start]}, token{class, whole[start:end]}), end
	}
}

func deeperThan(depth int, body []byte) bool {
	d := jsontext.NewDecoder(strings.NewReader(string(body)), jsontext.AllowDuplicateNames(true))
	for d.StackDepth() <= depth {
		if _, err := d.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
