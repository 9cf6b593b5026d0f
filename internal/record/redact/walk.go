package redact

import (
	"bytes"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// walker cleans the bodies of one call in one pass over each. What it cannot
// show, because it is removed or cut, it still searches (search.go).
type walker struct {
	reader
	output
	echoes   echoes
	found    findings
	scratch  []byte // the string being written
	argv     argv
	toolName []byte                            // the start of call.Tool
	record   [2*sensitive.KeyTail + maxID]byte // a buffer to spell one in
	path     [][]byte                          // the keys from the top of the payload down

	candidates candidates
	named      bool     // the arguments name a file, a command or a table
	line       []byte   // a buffer for the target
	hidden     []string // what was masked in commands, which the target reads afresh

	call      Call
	rules     Rules
	inResult  bool
	collect   bool // note what is removed, since a result may repeat it
	indexed   bool // echoes is ready
	searching int  // what is left of searchBytes
}

// place is what the keys above a value say about it.
type place struct {
	zone    zone
	depth   uint8
	class   sensitive.Class
	role    role
	holds   meaning.Kind
	removed sensitive.Kind
	veil    veil
	about   subject
	grid    grid
	argv    bool // the list of a command's words, or one of them
	proper  bool // names no person, whatever its capitals
	kept    bool // by the rules, so that only shapes are masked
}

// inside is the place of the items of a list at p.
func (p place) inside() place {
	p.depth++
	return p
}

// value writes the value at the cursor.
func (w *walker) value(p place) {
	first := w.Peek()
	switch {
	case p.removed != sensitive.None && (p.veil == veilAll || first != '{' && first != '['):
		w.search(p)
		w.mark(sensitive.Marks[p.removed])
	case first == '"':
		w.stringValue(p)
	case first != '{' && first != '[':
		w.literalValue(p)
	case p.depth >= maxDepth:
		w.search(p)
		w.cut()
	default:
		w.container(p, first)
	}
}

// container writes a list or an object, as far as the limits allow.
func (w *walker) container(p place, opener byte) {
	closer, limit := byte(']'), maxItems
	if opener == '{' {
		closer = '}'
	}
	if opener == '{' || p.argv {
		limit = maxKeys
	}
	closing, names := w.closingSize(), len(w.names)
	w.reserved += closing
	w.out = append(w.out, opener)

	e := w.elementsAt(p)
	n, dropped := 0, 0
	for ; w.More(n, closer); n++ {
		if n == limit || w.full {
			dropped += w.searchRest(&e, n, closer)
			break
		}
		start, named := len(w.out), len(w.names)
		if n > 0 {
			w.out = append(w.out, ',')
		}
		if opener == '{' {
			w.member(&e, names)
		} else {
			w.value(w.item(&e))
		}
		if w.overflows() || w.Ended && w.out[len(w.out)-1] != '}' && w.out[len(w.out)-1] != ']' {
			w.out, w.names, w.full = w.out[:start], w.names[:named], w.full || !w.Ended
			dropped++
		}
	}
	if dropped > 0 || w.Ended {
		w.noteDropped(dropped, opener, names)
	}
	w.out, w.names = append(w.out, closer), w.names[:names]
	w.reserved -= closing
}

func (w *walker) noteDropped(n int, opener byte, names int) {
	w.truncated = true
	if w.out[len(w.out)-1] != opener {
		w.out = append(w.out, ',')
	}
	unit := " more item"
	if opener == '{' {
		unit = " more key"
		w.quote()
		w.out = append(w.out, markCut...)
		w.endName(len(w.out)-len(markCut), names)
	}
	if w.Ended {
		w.cut() // the rest was not read, so its number is unknown
	} else {
		w.countMark(markMore, n, unit)
	}
}

func (w *walker) member(e *elements, names int) {
	var m member
	w.enter(e, &m)
	var spans []sensitive.Span
	if !m.harmless {
		spans = w.noted(m.key, inKey(&w.finder, m.key))
	}
	if w.inResult && !m.protocol {
		spans = w.withEchoes(m.key, spans)
	}
	w.quote()
	start := len(w.out)
	if m.harmless && len(spans) == 0 {
		w.out = append(w.out, m.key...)
	} else {
		w.masked(m.key, spans, m.whole, maxString)
	}
	w.endName(start, names)
	start, marks := len(w.out), w.marks
	w.value(m.place)
	if m.depth == 1 && w.nest == 0 && !w.inResult && len(w.out) > start {
		w.consider(&m, start, w.marks > marks)
	}
	w.leave(&m)
}

func (w *walker) literalValue(p place) {
	text := w.Literal()
	if len(text) > maxString {
		w.cut()
		return
	}
	if p.argv && len(w.argv.wordSpans()) > 0 {
		w.mark(sensitive.Marks[w.argv.wordSpans()[0].Kind])
		return
	}
	if w.inResult && len(text) >= shortestEcho && startsNumber(text[0]) && p.zone != zoneKeyword {
		if spans := w.withEchoes(text, nil); len(spans) > 0 && spans[0].End-spans[0].Start == len(text) {
			w.mark(sensitive.Marks[spans[0].Kind])
			return
		}
	}
	w.out = append(w.out, text...)
	w.noteLiteral(p, text)
}

func (w *walker) stringValue(p place) {
	raw := w.Str()
	if p.zone == zoneBinary || p.zone == zoneState {
		w.countMark(markSize, unescapedSize(raw), " byte")
		return
	}
	kind := p.holds.Of(raw)
	if kind != meaning.Other && kind != meaning.Host && (kind != meaning.URL || bytes.HasPrefix(raw, []byte("file:"))) {
		w.named = true
	}
	switch {
	case mayHoldJSON(raw) && (!p.argv || len(w.argv.wordSpans()) == 0) && w.embedded(raw, p):
	case p.zone.isText() && !w.keepsText():
		w.countMark(markSize, unescapedSize(raw), " byte")
	default:
		w.text(raw, p, kind)
	}
}

func (w *walker) keepsText() bool {
	return w.rules.Prose == ProseMasked || w.rules.Prose == ProseErrors && w.call.Failed
}

func (w *walker) text(raw []byte, p place, kind meaning.Kind) {
	w.scratch = w.scratch[:0]
	text, whole := unescape(&w.scratch, raw, textWindow)
	if p.class >= sensitive.Typed {
		if removed := w.finder.Judge(text, p.class); removed != sensitive.None {
			if w.collect {
				w.echoes.noteRaw(raw, removed)
			}
			w.mark(sensitive.Marks[removed])
			return
		}
	}
	spans := w.noted(text, w.find(text, p, kind))
	if kind == meaning.Shell || p.argv {
		w.hide(text, spans)
	}
	if p.zone != zoneKeyword {
		spans = w.withEchoes(text, spans)
	}
	if !whole && w.collect {
		w.echoes.noteRaw(raw, sensitive.None)
	}
	if len(spans) == 0 && whole {
		w.noteString(p, text)
	}
	most := maxString
	if kind == meaning.SQL || kind == meaning.Shell {
		most = max(most, min(maxProgram, (maxBody-len(w.out)-w.reserved)/2))
	}
	w.quote()
	w.masked(text, spans, whole, most)
	w.quote()
}

// noted remembers for the result what is masked in text, and returns it.
func (w *walker) noted(text []byte, spans []sensitive.Span) []sensitive.Span {
	if w.collect {
		for _, s := range spans {
			start := len(w.arena)
			w.arena = append(w.arena, text[s.Start:s.End]...)
			w.echoes.note(w.arena[start:], s.Kind)
		}
	}
	return spans
}

// withEchoes adds to spans the places where a result repeats a removed string.
func (w *walker) withEchoes(text []byte, spans []sensitive.Span) []sensitive.Span {
	if !w.inResult || len(text) < shortestEcho {
		return spans
	}
	if !w.indexed {
		w.indexed = true
		spans = append([]sensitive.Span(nil), spans...) // indexing uses the finder
		w.echoes.index(&w.reader)
	}
	return w.echoes.find(text, spans)
}

// embedded writes a string that holds JSON, cleaned as JSON. If the string
// turns out to hold something else, it writes nothing and returns false.
func (w *walker) embedded(raw []byte, p place) bool {
	if w.nest == maxNest {
		w.searchString(raw, p)
		w.cut()
		return true
	}
	before, found := w.output, w.found
	w.quote()
	w.nest++
	valid := w.within(raw, p, (*walker).value)
	w.nest--
	w.quote()
	// In a payload, a short string that lost nothing keeps its own spacing.
	untouched := w.marks == before.marks && len(raw) <= maxString && !p.zone.isText()
	if valid && !untouched {
		return true
	}
	w.output = before
	if !valid {
		w.found = found
	}
	return false
}

// within visits the JSON inside a string, and reports whether it was JSON.
func (w *walker) within(raw []byte, p place, visit func(*walker, place)) bool {
	text, whole := unescape(&w.arena, raw, min(jsonWindow, max(w.searching, textWindow)))
	w.searching -= len(text) / 2
	outer, words := w.Cursor, w.argv
	w.Cursor = jsonscan.Cursor{Src: text, Partial: !whole}
	quoted := w.Peek() == '"'
	if p.zone.isText() && !quoted {
		p = place{} // the top of a payload
	}
	p.argv = false
	visit(w, p)
	valid := w.Finish() && (!quoted || !w.Ended)
	w.Cursor, w.argv = outer, words
	return valid
}
