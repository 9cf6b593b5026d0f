package redact

import (
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// maskDepth bounds the recursion. A list or object below it is emptied.
const maskDepth = 1000

// unreadable replaces a result that is not JSON, since it cannot be vouched for.
const unreadable = `{"content":[{"type":"text","text":"[redacted]"}],"isError":true}`

// Mask masks the raw result of tools/call, or a raw error object, for the
// client. It cuts nothing and keeps every JSON type: a masked number is 0. It
// returns result itself when nothing matched.
func Mask(result []byte, level Level) []byte {
	if level == Nothing || len(result) == 0 {
		return result
	}
	m := newMasker(level)
	defer m.release()
	masked, changed, valid := m.document(result, spot{zone: zoneResult})
	switch {
	case !valid:
		return []byte(unreadable)
	case changed:
		return masked
	}
	return result
}

// masker copies JSON with some values replaced, and leaves every other byte.
type masker struct {
	reader
	level  Level
	out    []byte // src[:copied] with its replacements
	copied int
}

// spot is what the keys above a value say about it.
type spot struct {
	zone        zone
	depth, nest int
	class       sensitive.Class
	removed     sensitive.Kind
}

var maskers = sync.Pool{New: func() any { return new(masker) }}

func newMasker(level Level) *masker {
	m := maskers.Get().(*masker)
	m.level = level
	return m
}

func (m *masker) release() {
	m.arena = nil
	maskers.Put(m)
}

func (m *masker) document(src []byte, s spot) (masked []byte, changed, valid bool) {
	outer, out, copied := m.Cursor, m.out, m.copied
	m.Cursor, m.out, m.copied = jsonscan.Cursor{Src: src}, nil, 0
	m.value(s)
	valid, changed = m.Finish(), m.copied > 0
	if valid && changed {
		m.replace(len(src), len(src))
		masked = m.out
	}
	m.Cursor, m.out, m.copied = outer, out, copied
	return masked, changed, valid
}

// replace drops src[start:end]; what is appended to m.out takes its place.
func (m *masker) replace(start, end int) {
	m.out, m.copied = append(m.out, m.Src[m.copied:start]...), end
}

func (m *masker) replaceString(start, size int, text []byte) {
	m.replace(start+1, start+1+size)
	m.out = appendEscaped(m.out, text, 0)
}

func (m *masker) value(s spot) {
	first := m.Peek()
	start := m.Pos
	s.depth++
	switch {
	case first == '"':
		raw := m.Str()
		if text, changed := m.stringValue(raw, s); changed {
			m.replaceString(start, len(raw), text)
		}
	case first != '{' && first != '[':
		m.Literal()
		if s.removed != sensitive.None && startsNumber(first) {
			m.replace(start, m.Pos)
			m.out = append(m.out, '0')
		}
	case s.depth > maskDepth:
		m.Skip()
		if !m.Bad {
			m.replace(start+1, m.Pos-1)
		}
	case first == '{':
		m.object(s)
	default:
		for n, announced := 0, false; m.More(n, ']'); n++ {
			item := s
			if announced {
				item.removed = sensitive.Secret
			}
			announced = m.announcesSecret()
			m.value(item)
		}
	}
}

func (m *masker) object(s spot) {
	o, renamed := object{start: m.Pos}, 0
	for n := 0; m.More(n, '}'); n++ {
		m.Peek()
		start := m.Pos
		raw := m.Key()
		var buf []byte
		key, _ := unescape(&buf, raw, math.MaxInt)
		inner, protocol := s, false
		inner.zone, protocol = s.zone.member(key)
		if !protocol {
			facts := m.explain(&o, key)
			inner.class = facts.class
			// A request's keys name the fields of a form, not their values.
			if kind := facts.removal(m.Peek()); m.masks(kind) && facts.class != sensitive.Prose && inner.zone != zoneRequest {
				inner.removed = kind
			}
			if !facts.harmless {
				if name, changed := m.patterns(key, sensitive.Neutral); changed {
					renamed++
					if renamed > 1 {
						name = strconv.AppendInt(append(name, '#'), int64(renamed), 10)
					}
					m.replaceString(start, len(raw), name)
				}
			}
		}
		m.value(inner)
	}
}

func (m *masker) stringValue(raw []byte, s spot) (masked []byte, changed bool) {
	switch {
	case len(raw) == 0, s.zone == zoneBinary, s.zone == zoneState, s.zone == zoneHandle:
		return nil, false
	case s.removed != sensitive.None:
		return []byte(sensitive.Marks[s.removed]), true
	}
	var buf []byte
	text, _ := unescape(&buf, raw, math.MaxInt)
	return m.text(text, s)
}

// text masks a text as JSON if it is JSON, and otherwise by its patterns.
func (m *masker) text(text []byte, s spot) (masked []byte, changed bool) {
	const deepest = 2 * maxNest
	if s.nest < deepest && mayHoldJSON(text) {
		inner := spot{depth: s.depth, nest: s.nest + 1, class: s.class}
		if masked, changed, valid := m.document(text, inner); valid {
			return masked, changed
		}
	}
	return m.patterns(text, s.class)
}

func (m *masker) patterns(text []byte, under sensitive.Class) (masked []byte, changed bool) {
	spans := slices.DeleteFunc(m.finder.Find(text, under), func(s sensitive.Span) bool { return !m.masks(s.Kind) })
	if len(spans) == 0 {
		return nil, false
	}
	return sensitive.Replace(make([]byte, 0, len(text)), text, spans), true
}

func (m *masker) masks(kind sensitive.Kind) bool {
	return kind == sensitive.Secret || kind != sensitive.None && m.level == All
}
