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

// A detector runs on a text that is long enough and has one of the characters
// it needs. Each takes time linear in the text. Of two spans that start
// together, the earlier detector's names the mark.
var detectors = [...]struct {
	needs  charSet
	length int
	find   func(*Finder)
}{
	{atSign, shortestText, (*Finder).addresses},
	{digit, 7, (*Finder).numbers},
	{letter, 8, (*Finder).words},
	{letter, opaqueLength, (*Finder).opaqueRuns},
	{assigns, shortestText, (*Finder).assignments},
}

// Finder searches texts, reusing its memory. The zero value is ready.
type Finder struct {
	text    []byte
	digests bool
	spans   []Span
	plain   unmasked
}

// Find returns the spans of text to mask, in order and apart. They are valid
// until the next call. under is the class of the key that text stands under.
func (f *Finder) Find(text []byte, under Class) []Span {
	if len(text) < shortestText {
		return nil
	}
	f.spans, f.digests = f.spans[:0], under == Digest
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
	return Merge(f.spans)
}

func (f *Finder) search(text []byte) charSet {
	f.text = text
	has := charsOf(text)
	for i := range detectors {
		if d := &detectors[i]; has&d.needs != 0 && len(text) >= d.length {
			d.find(f)
		}
	}
	return has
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
