package sensitive

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// form is how a word is written.
type form uint8

const (
	absent form = iota
	lowercase
	capitalised
	allCaps
	initial
	caseless // Arabic, Hebrew, Devanagari and their like
	eastern  // Chinese, Japanese, Korean and Thai, which eastern.go reads
	numeral
)

type word struct {
	start, end int
	form       form
	traits     trait
	glued      bool // part of a path, an address or an identifier
}

// sentence is a text as words.
type sentence struct {
	text  []byte
	words []word
}

func (s *sentence) at(i int) word {
	if i < 0 || i >= len(s.words) {
		return word{}
	}
	return s.words[i]
}

func (s *sentence) spelling(i int) []byte { return s.text[s.at(i).start:s.at(i).end] }

func (s *sentence) has(i int, t trait) bool { return s.at(i).traits&t != 0 }

// gapIs reports whether one of gaps stands between word i and the one before.
func (s *sentence) gapIs(i int, gaps ...string) bool {
	if i <= 0 || i >= len(s.words) {
		return false
	}
	gap := s.text[s.words[i-1].end:s.words[i].start]
	for _, want := range gaps {
		if string(gap) == want {
			return true
		}
	}
	return false
}

func (s *sentence) spells(i int, list wordSet) bool { return list.has(s.spelling(i)) }

func (s *sentence) split(text []byte) {
	s.text, s.words = text, s.words[:0]
	for i := until(text, 0, alnum|foreign); i < len(text); i = until(text, i, alnum|foreign) {
		r, size := utf8.DecodeRune(text[i:])
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			i += size
			continue
		}
		w := word{start: i, end: wordEnd(text, i, r)}
		w.describe(text, r)
		s.words, i = append(s.words, w), w.end
	}
}

// wordEnd takes in the hyphen of Jean-Luc and the apostrophe of O'Neil, but
// not that of Kim's.
func wordEnd(text []byte, i int, first rune) int {
	for start := i; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		next, _ := utf8.DecodeRune(text[i+size:])
		switch {
		case i == start, continuesWord(r, first) && (r >= utf8.RuneSelf || !unspaced(first)):
		case unspaced(first):
			return i
		case r == '-' && continuesWord(next, first), r == '/' && unicode.IsDigit(first) && unicode.IsDigit(next):
		case (r == '\'' || r == '’') && unicode.IsLetter(next) && (next != 's' || is(text, i+size+1, letter)):
		default:
			return i
		}
		i += size
	}
	return i
}

func (w *word) describe(text []byte, first rune) {
	spelling := text[w.start:w.end]
	before, after := at(text, w.start-1), at(text, w.end)
	w.glued = strings.IndexByte(`/\$#@`, before) >= 0 || before == '.' && is(text, w.start-2, lower) && is(text, w.start-3, alnum) ||
		strings.IndexByte(`/\@(=`, after) >= 0 && is(text, w.end+1, alnum|quote)
	if (before == '/' || before == '@') && after == ' ' && is(text, w.end+1, upper|foreign) {
		w.glued = false // @Kim Ito, /reviews/Kim Ito.pdf
	}
	if after == '/' && before == ' ' && is(text, w.start, upper|foreign) && is(text, skipBack(text, w.start-1, letter|foreign, 32), upper|foreign) {
		w.glued = false // /patients/Kim Ito/scan.pdf
	}
	switch {
	case unicode.IsDigit(first):
		w.form = numeral
		return
	case unspaced(first):
		w.form = eastern
		return
	case at(spelling, 1) == '\'' && is(spelling, 2, upper): // d'Arcy
		w.form = capitalised
	case unicode.IsLower(first) && !unicode.Is(unicode.Georgian, first):
		w.form = lowercase
	case !unicode.IsUpper(first):
		w.form = caseless
	case len(spelling) == utf8.RuneLen(first):
		w.form = initial
	case !bytes.ContainsFunc(spelling, unicode.IsLower):
		w.form = allCaps
	default:
		w.form = capitalised
	}
	w.traits = traitsOf(spelling)
	if w.traits != 0 {
		return
	}
	head, tail, joined := bytes.Cut(spelling, []byte("-"))
	switch {
	case charsOf(spelling)&digit != 0:
		w.traits = ordinary
	case joined && traitsOf(head)&particle != 0 && is(tail, 0, upper): // al-Farsi
		w.form = capitalised
	case joined:
		w.traits = traitsOf(head) & (given | ordinary)
		if last := spelling[bytes.LastIndexByte(spelling, '-')+1:]; w.traits == 0 && traitsOf(last)&^guessed == ordinary && len(last) > 2 {
			w.traits = ordinary // X-Api-Key
		} else if traitsOf(head)&ambiguous != 0 && traitsOf(tail)&ordinary == 0 || is(tail, 0, upper) && traitsOf(tail) == 0 {
			w.traits &= given
		}
	case w.form == capitalised && isCamelCase(spelling), isContraction(spelling):
		w.traits = ordinary
	case w.form == caseless && first < 0x700: // Arabic and Hebrew join "to" and "and" to a name
		w.traits = traitsOf(spelling[utf8.RuneLen(first):]) & given
	}
}

// isCamelCase is true of GitHub, and not of McNeil or DeShawn.
func isCamelCase(word []byte) bool {
	second := until(word, 1, upper)
	return second < len(word) && is(word, second-1, letter) && (second > 3 || hasAt(word, 0, "Is") || second != 2 && !hasAt(word, 0, "Mac") && !hasAt(word, 0, "Van"))
}

func isContraction(word []byte) bool {
	_, tail, _ := bytes.Cut(word, []byte("'"))
	return len(tail) > 0 && len(tail) <= 2 && all(tail, lower)
}

// sentences finds people and streets.
func (f *Finder) sentences() {
	s := &f.sentence
	s.split(f.text)
	for i, w := range s.words {
		if next := s.at(i + 1); w.traits&guessed != 0 && next.form == capitalised && next.traits == 0 && s.gapIs(i+1, " ") && !s.at(i+2).mayBeName() {
			s.words[i].traits = ambiguous
		}
	}
	f.streets()
	f.people()
	f.easternText()
	s.text = nil
}
