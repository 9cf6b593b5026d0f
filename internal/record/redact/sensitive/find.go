// Package sensitive recognises secrets and personal data: by the key that they
// stand under, and by their shape inside a text. It knows nothing of JSON.
package sensitive

import (
	"cmp"
	"slices"
)

// Kind is what a stretch of text was taken for.
type Kind uint8

// The kinds. Private is personal data or prose that only its key gave away.
const (
	None Kind = iota
	Secret
	Private
	Email
	Phone
	Card
	IBAN
	NationalID
)

// Marks holds what stands in for each kind.
var Marks = [...]string{
	Secret: "[secret]", Private: "[redacted]", Email: "[email]", Phone: "[phone]",
	Card: "[card]", IBAN: "[iban]", NationalID: "[id]",
}

// Span is text[Start:End], to be masked.
type Span struct {
	Start, End int
	Kind       Kind
}

const shortestText = len("pin=1")

// mode is what a text is searched for.
type mode uint8

const (
	shapes    mode = 1 << iota // Find
	thorough                   // InText
	statement                  // InSQL
	exact                      // InSource

	always = shapes | thorough | statement | exact
)

// mostNested bounds a script inside a command inside a script.
const mostNested = 4

// A detector runs on a text that is long enough and has one of the characters
// it needs. Each takes time linear in the text. Of two spans that start
// together, the earlier detector's names the mark.
var detectors = [...]struct {
	needs  charSet
	length int
	modes  mode
	find   func(*Finder)
}{
	{atSign, shortestText, always, (*Finder).addresses},
	{digit, 7, always, (*Finder).numbers},
	{letter, 8, always, (*Finder).words},
	{letter, opaqueLength, shapes | thorough | statement, (*Finder).opaqueRuns},
	{assigns, shortestText, always, (*Finder).assignments},
	{assigns | quote, 16, thorough | exact, (*Finder).labelled},
	{quote, 12, thorough | statement, (*Finder).credentialCalls},
	{quote, 12, thorough | statement, (*Finder).compared},
	{assigns, 12, thorough, (*Finder).encodedText},
	{newline, 8, thorough, (*Finder).table},
	{space | foreign, 8, thorough | statement, (*Finder).announced},
}

// Finder searches texts, reusing its memory. The zero value is ready.
type Finder struct {
	text     []byte
	mode     mode
	under    Class
	spans    []Span
	plain    unmasked
	sentence sentence
	inner    *Finder // for a text within the text
	depth    int
}

func (f *Finder) nested() *Finder {
	if f.inner == nil {
		f.inner = &Finder{depth: f.depth + 1}
	}
	return f.inner
}

// Find returns the spans of text that their shape gives away, in order and
// apart. They are valid until the next call. under is the class of the key that
// text stands under.
func (f *Finder) Find(text []byte, under Class) []Span { return f.find(text, under, shapes) }

// InText is Find, and also finds people, streets, and the values that the words
// around them give away.
func (f *Finder) InText(text []byte, under Class) []Span { return f.find(text, under, thorough) }

func (f *Finder) find(text []byte, under Class, m mode) []Span {
	f.spans, f.under, f.mode = f.spans[:0], under, m
	if len(text) < len("Kim") || isStamp(text) || m == thorough && isPlainProse(text) {
		return nil
	}
	f.searchBoth(text)
	return Merge(f.spans)
}

// isStamp is true of a UUID and of an ISO time, which are common and hold nothing.
func isStamp(text []byte) bool {
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		return all(text, hex|joiner)
	}
	return len(text) >= 19 && len(text) <= 30 && text[10] == 'T' && text[4] == '-' && text[13] == ':' && text[16] == ':' &&
		all(text[:10], digit|joiner) && text[len(text)-1] == 'Z' && all(text[11:13], digit) && all(text[14:16], digit) && all(text[17:19], digit) &&
		(len(text) == 20 || text[19] == '.' && len(text) > 21 && all(text[20:len(text)-1], digit))
}

func (f *Finder) searchBoth(text []byte) {
	has := f.search(text)
	// Decoding can add a delimiter inside a secret, so both spellings count.
	if has&(escapes|foreign) != 0 && f.plain.decode(text) {
		first := len(f.spans)
		f.search(f.plain.text)
		for i := first; i < len(f.spans); i++ {
			s := &f.spans[i]
			s.Start, s.End = f.plain.source(s.Start), f.plain.source(s.End)
		}
	}
	f.text = nil
}

func (f *Finder) search(text []byte) charSet {
	f.text = text
	has := charsOf(text)
	for i := range detectors {
		if d := &detectors[i]; has&d.needs != 0 && f.mode&d.modes != 0 && len(text) >= d.length {
			d.find(f)
		}
	}
	if f.mode == thorough && f.mayBeSentence(has) {
		f.sentences()
	}
	if f.mode == thorough && has&(space|alnum) == alnum && f.under != Identifier && f.under != Digest && isPassword(text) {
		f.add(0, len(text), Secret)
	}
	return has
}

// mayBeSentence spares ids, codes and paths the search for names.
func (f *Finder) mayBeSentence(has charSet) bool {
	if has&(space|foreign) != 0 {
		return has&(upper|foreign|digit) != 0 || len(f.text) <= 32
	}
	return has&letter == letter && f.under != Identifier && f.under != Digest
}

func (f *Finder) add(start, end int, kind Kind) {
	if start < end {
		f.spans = append(f.spans, Span{start, end, kind})
	}
}

// Merge sorts spans in place and joins those that overlap. The first names the
// result, unless a later one is a secret.
func Merge(spans []Span) []Span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		last := &merged[len(merged)-1]
		if s.Start >= last.End {
			merged = append(merged, s)
			continue
		}
		last.End = max(last.End, s.End)
		if s.Kind == Secret {
			last.Kind = Secret
		}
	}
	return merged
}

// Replace appends text to dst with a mark in place of each span.
func Replace(dst, text []byte, spans []Span) []byte {
	from := 0
	for _, s := range spans {
		dst = append(append(dst, text[from:s.Start]...), Marks[s.Kind]...)
		from = s.End
	}
	return append(dst, text[from:]...)
}
