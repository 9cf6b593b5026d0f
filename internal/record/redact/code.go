package redact

import (
	"bytes"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// argv is what to mask in the list of a command's words that is being written.
type argv struct {
	spans   [][]sensitive.Span
	current int
}

// readArgv reports whether the list at the cursor holds the words of a command,
// and finds what to mask in them.
func (w *walker) readArgv(o *object, holds meaning.Kind) bool {
	var words []string
	if holds == meaning.Arguments {
		w.examine(o)
		if o.sql != nil {
			return false
		}
		program, _ := unescape(&w.arena, o.command, textMargin)
		for word := range bytes.FieldsSeq(program) {
			words = append(words, string(word))
		}
	}
	c, before := w.Cursor, len(words)
	for n := 0; n < maxKeys && c.More(n, ']'); n++ {
		switch c.Peek() {
		case '{', '[':
			return false
		case '"':
			text, _ := unescape(&w.arena, c.Str(), textWindow)
			words = append(words, string(text))
		default:
			words = append(words, string(c.Literal()))
		}
	}
	if holds == meaning.Shell && !meaning.IsArgv(words) {
		return false
	}
	w.argv.spans = w.finder.InArgv(words)[before:]
	return true
}

// wordSpans returns what to mask in the word being written.
func (a *argv) wordSpans() []sensitive.Span {
	if a.current >= len(a.spans) {
		return nil
	}
	return a.spans[a.current]
}

// find returns what to mask in a string, which is of the given kind.
func (w *walker) find(text []byte, p place, kind meaning.Kind) []sensitive.Span {
	const commitSize = 40
	switch {
	case p.kept || p.proper || p.zone == zoneKeyword || p.zone == zoneHandle:
		return w.finder.Find(text, p.class)
	case len(text) == commitSize && kind == meaning.Other && !p.argv && p.class != sensitive.Typed && w.tool.read().commits:
		return w.finder.InText(text, sensitive.Digest)
	case p.argv:
		return w.argv.wordSpans()
	case kind == meaning.SQL:
		return w.finder.InSQL(text)
	case kind == meaning.Shell:
		return w.finder.InCommand(text)
	case kind == meaning.Patch && (bytes.Contains(text, []byte("@@")) || bytes.HasPrefix(text, []byte("***"))):
		return w.hunks(text)
	}
	return w.finder.InText(text, p.class)
}

// hunks masks a patch as the content of a file, but for the lines that name one.
func (w *walker) hunks(patch []byte) []sensitive.Span {
	var spans []sensitive.Span
	start, inHunk := 0, false
	for line := range bytes.Lines(patch) {
		end := start + len(bytes.TrimRight(line, "\r\n"))
		_, names := meaning.PatchedFile(string(line))
		switch {
		case names, bytes.HasPrefix(line, []byte("*** Begin Patch")), bytes.HasPrefix(line, []byte("*** End Patch")):
			inHunk = false
		case inHunk:
			spans[len(spans)-1].End = end
		default:
			spans, inHunk = append(spans, sensitive.Span{Start: start, End: end, Kind: sensitive.Private}), true
		}
		start += len(line)
	}
	return sensitive.Merge(append(spans, w.finder.Find(patch, sensitive.Digest)...))
}
