package redact

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

const (
	shortestEcho = 5  // characters
	partialEcho  = 32 // bytes from the start of a removed string that count as a repeat of it
)

// echoes finds the strings that were removed from the arguments where the
// result repeats them. It does no work until the result has text to keep.
type echoes struct {
	pending []echo // still escaped; kind None if only its patterns were removed
	known   []echo // sorted, once nothing is pending
	starts  [64]uint64
	spans   []sensitive.Span
}

type echo struct {
	text []byte
	kind sensitive.Kind
}

// noteRaw takes the inside of a JSON string that was removed as kind, or with
// None, one that was not read for patterns.
func (e *echoes) noteRaw(raw []byte, kind sensitive.Kind) {
	if len(raw) >= shortestEcho {
		e.pending = append(e.pending, echo{raw, kind})
	}
}

// note takes a removed text, which must stay unchanged until reset.
func (e *echoes) note(text []byte, kind sensitive.Kind) {
	if len(text) >= utf8.UTFMax*shortestEcho || utf8.RuneCount(text) >= shortestEcho {
		e.known = append(e.known, echo{text, kind})
		word, bit := startBit(text)
		e.starts[word] |= bit
	}
}

func startBit(text []byte) (word int, bit uint64) {
	h := binary.LittleEndian.Uint32(text) * 0x9E3779B1 >> 20
	return int(h / 64), 1 << (h % 64)
}

// index gets ready for find. A removed string gives up its parts too, as the
// token of "Bearer token" may be repeated alone.
func (e *echoes) index(r *reader) {
	budget := searchText
	for _, p := range e.pending {
		text, _ := unescape(&r.arena, p.text, max(budget/2, textWindow))
		if p.kind != sensitive.None {
			e.note(text, p.kind)
		}
		budget -= len(text)
		if budget < 0 || p.kind != sensitive.None && !bytes.ContainsAny(text, " =:") {
			continue
		}
		for _, s := range r.finder.Find(text, sensitive.Neutral) {
			e.note(text[s.Start:s.End], s.Kind)
		}
		if p.kind == sensitive.Secret {
			e.noteParts(text)
		}
	}
	slices.SortFunc(e.known, func(a, b echo) int {
		if order := bytes.Compare(a.text, b.text); order != 0 {
			return order
		}
		return int(a.kind) - int(b.kind)
	})
	e.known = slices.CompactFunc(e.known, func(a, b echo) bool { return bytes.Equal(a.text, b.text) })
}

// noteParts takes the values out of a secret such as "Token x1" or "sid=x1; a=b".
func (e *echoes) noteParts(secret []byte) {
	for part := range bytes.FieldsFuncSeq(secret, func(r rune) bool { return r == ' ' || r == '=' || r == ';' }) {
		if bytes.ContainsAny(part, "0123456789") {
			e.note(part, sensitive.Secret)
		}
	}
}

// find returns the repeats in text together with the other spans to mask.
func (e *echoes) find(text []byte, others []sensitive.Span) []sensitive.Span {
	if len(e.known) == 0 {
		return others
	}
	e.spans = e.spans[:0]
	for i, covered := 0, 0; i+shortestEcho <= len(text); i++ {
		if word, bit := startBit(text[i:]); e.starts[word]&bit == 0 {
			continue
		}
		if size, kind := e.longest(text[i:]); size > 0 && i+size > covered {
			e.spans = append(e.spans, sensitive.Span{Start: i, End: i + size, Kind: kind})
			covered = i + size
			i += max(0, size-partialEcho) // only near its end can another reach further
		}
	}
	if len(e.spans) == 0 {
		return others
	}
	e.spans = append(e.spans, others...)
	return sensitive.Merge(e.spans)
}

// longest returns the size of the longest repeat that text starts with.
func (e *echoes) longest(text []byte) (int, sensitive.Kind) {
	for len(text) >= shortestEcho {
		i, _ := slices.BinarySearchFunc(e.known, text, func(k echo, text []byte) int { return bytes.Compare(k.text, text) })
		// Of all known strings, the two neighbours share most with text.
		size, kind, shorter := 0, sensitive.None, 0
		for _, k := range e.known[max(0, i-1):min(len(e.known), i+1)] {
			shared := sharedPrefix(k.text, text)
			if shared > size && (shared == len(k.text) || shared >= partialEcho) {
				size, kind = shared, k.kind
			}
			shorter = max(shorter, min(shared, len(text)-1))
		}
		if size > 0 {
			return size, kind
		}
		text = text[:shorter]
	}
	return 0, sensitive.None
}

// sharedPrefix is the length of the whole characters that a and b start with.
func sharedPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

func (e *echoes) reset() {
	if len(e.known) > 0 {
		clear(e.starts[:])
	}
	clear(e.pending)
	clear(e.known)
	e.pending, e.known = e.pending[:0], e.known[:0]
}
