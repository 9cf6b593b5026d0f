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
// client, which may write it back to a file: so only what is beyond doubt goes.
// It takes the results of resources/read, prompts/get and completion/complete
// too. It cuts nothing and keeps every JSON type: a masked number is 0. It
// returns result itself when nothing matched.
func Mask(result []byte, level Level) []byte {
	if level == Nothing || len(result) == 0 {
		return result
	}
	m := newMasker(level, true)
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
	exact  bool   // for a client, and not for a diagnostic
	out    []byte // src[:copied] with its replacements
	copied int
}

// spot is what the keys above a value say about it.
type spot struct {
	zone        zone
	depth, nest int
	class       sensitive.Class
	removed     sensitive.Kind
	about       subject
	grid        grid
	weak        bool // even "admin" is a secret here
	inherited   bool // removed by a key further up, which may be a package's name
	structured  bool // the client checks it against a schema
}

var maskers = sync.Pool{New: func() any { return new(masker) }}

func newMasker(level Level, exact bool) *masker {
	m := maskers.Get().(*masker)
	m.level, m.exact, m.tool, m.ofSecrets = level, exact, toolFacts{}, false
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
		number := m.Literal()
		if s.removed != sensitive.None && startsNumber(first) && (!m.exact || !s.inherited && len(number) > 2 && (s.weak || s.removed != sensitive.Secret)) {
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
		for l := (list{grid: s.grid, columns: m.columns}); m.More(l.n, ']'); {
			item := s
			class, given, grid := m.next(&l)
			item.grid = grid
			if given {
				m.apply(&item, keyFacts{class: class}, true)
			}
			m.value(item)
		}
	}
}

func (m *masker) object(s spot) {
	o, renamed := object{start: m.Pos, about: s.about, parent: s.class}, 0
	for n := 0; m.More(n, '}'); n++ {
		m.Peek()
		start := m.Pos
		raw := m.Key()
		var buf []byte
		key, _ := unescape(&buf, raw, math.MaxInt)
		inner, protocol := s, false
		inner.zone, protocol = s.zone.member(key)
		if protocol {
			inner.structured = inner.zone == zonePayload
		} else {
			facts := m.explain(&o, key)
			inner.grid, inner.inherited = facts.grid, s.removed == sensitive.Secret && (s.inherited || s.class != sensitive.Typed)
			if facts.about != anything {
				inner.about = facts.about
			}
			if m.exact && (facts.plain && facts.class != sensitive.Party || facts.class == sensitive.Digest) && (inner.inherited || s.removed == sensitive.Private && facts.class == sensitive.Neutral) {
				inner.removed = sensitive.None
			}
			m.apply(&inner, facts, facts.class == sensitive.Credential && (facts.role != roleNone || sensitive.TakesWeakSecret(key)))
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

// apply gives a value the class of its key or its column.
func (m *masker) apply(s *spot, facts keyFacts, weak bool) {
	s.class = facts.class
	// A request's keys name the fields of a form, not their values.
	if kind := facts.removal(m.Peek()); m.masks(kind) && facts.class != sensitive.Prose && s.zone != zoneRequest {
		s.removed, s.weak, s.inherited = kind, weak, false
	}
	if facts.veil == veilValues {
		s.class = sensitive.Typed // each value of a Secret is one
	}
}

func (m *masker) stringValue(raw []byte, s spot) (masked []byte, changed bool) {
	if len(raw) == 0 || s.zone == zoneBinary || s.zone == zoneState || s.zone == zoneHandle {
		return nil, false
	}
	var buf []byte
	text, _ := unescape(&buf, raw, math.MaxInt)
	if kind := m.removal(text, s); kind != sensitive.None {
		masked, changed = []byte(sensitive.Marks[kind]), true
	} else {
		masked, changed = m.text(text, s)
	}
	if changed && s.structured {
		masked = inFormat(text, masked)
	}
	return masked, changed
}

// removal is the mark for a whole string, or None.
func (m *masker) removal(text []byte, s spot) sensitive.Kind {
	switch {
	case s.removed == sensitive.None:
		if m.level == All && s.zone != zoneRequest && (s.class == sensitive.Address || s.class == sensitive.Party) && !sensitive.IsCaption(text) {
			return m.finder.Judge(text, s.class)
		}
	case !m.exact:
	case s.inherited && !sensitive.LooksSecret(text),
		s.removed == sensitive.Secret && sensitive.IsPlaceholder(text, s.weak),
		s.removed == sensitive.Private && sensitive.IsCaption(text):
		return sensitive.None
	}
	return s.removed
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
	find := m.finder.Find
	if m.exact {
		find = m.finder.InSource
	}
	spans := slices.DeleteFunc(find(text, under), func(s sensitive.Span) bool { return !m.masks(s.Kind) })
	if len(spans) == 0 {
		return nil, false
	}
	return sensitive.Replace(make([]byte, 0, len(text)), text, spans), true
}

func (m *masker) masks(kind sensitive.Kind) bool {
	return kind == sensitive.Secret || kind != sensitive.None && m.level == All
}
