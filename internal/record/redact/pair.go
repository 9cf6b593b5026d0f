package redact

import (
	"bytes"
	"slices"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// reader is a cursor that knows what keys mean.
type reader struct {
	jsonscan.Cursor
	finder sensitive.Finder
	keys   keyCache
	arena  []byte // decoded text that must last until the call is done
}

// object is what is known of the object being read.
type object struct {
	start    int // of its brace
	examined bool
	hasValue bool
	label    sensitive.Class // of the name that goes with its value
}

// explain returns the facts of a key of o, with the cursor at its value. In a
// pair such as {"name": "Authorization", "value": …} the name decides about the
// value, and is itself no person's name.
func (r *reader) explain(o *object, key []byte) keyFacts {
	facts := r.keys.facts(key, &r.finder)
	switch {
	case facts.card && isDigit(r.Peek()):
		if ahead := r.Cursor; sensitive.IsCard(ahead.Literal()) {
			facts.class = sensitive.Personal
		}
	case facts.role == roleValue:
		r.examine(o)
		if o.label != sensitive.Neutral {
			facts.class = o.label
		}
	case facts.role == roleLabel && facts.class == sensitive.Personal && r.Peek() == '"':
		ahead := r.Cursor
		if isFieldName(ahead.Str()) {
			r.examine(o)
			if o.hasValue {
				facts.class = sensitive.Neutral
			}
		}
	}
	return facts
}

// examine looks through o once for the two halves of a pair, in either order.
func (r *reader) examine(o *object) {
	if o.examined {
		return
	}
	o.examined = true
	c := jsonscan.Cursor{Src: r.Src[:min(len(r.Src), o.start+pairWindow)], Pos: o.start}
	for n := 0; n < maxKeys && c.More(n, '}'); n++ {
		key, _ := unescape(&r.arena, c.Key(), sensitive.KeyTail)
		role := r.keys.facts(key, &r.finder).role
		o.hasValue = o.hasValue || role == roleValue
		if role != roleLabel || c.Peek() != '"' {
			c.Skip()
			continue
		}
		label, _ := unescape(&r.arena, c.Str(), textMargin)
		o.label = max(o.label, sensitive.Classify(label))
	}
}

// Besides the sensitive ones, names of headers and settings end in these.
var fieldEndings = []string{"type", "accept", "agent", "length", "encoding", "language", "control", "host", "origin", "version", "id"}

// isFieldName tells Content-Type and LOG_LEVEL from the name of a person.
func isFieldName(name []byte) bool {
	if len(name) > sensitive.KeyTail || bytes.IndexByte(name, ' ') >= 0 {
		return false
	}
	var buf snakeBuffer
	words := sensitive.Snake(buf[:0], name)
	last := words[bytes.LastIndexByte(words, '_')+1:]
	return bytes.IndexByte(name, '_') >= 0 || slices.Contains(fieldEndings, string(last)) || sensitive.Classify(name).Kind() != sensitive.None
}

// announcesSecret reports whether the list's item at the cursor makes a secret
// of the next: a flag such as --token, or the name in [["X-Api-Key", …], …].
func (r *reader) announcesSecret() bool {
	if r.Peek() != '"' {
		return false
	}
	ahead := r.Cursor
	if bytes.HasPrefix(r.Src[r.Pos:], []byte(`"-`)) {
		return sensitive.IsSecretFlag(ahead.Str())
	}
	if !opensInnerList(r.Src[:r.Pos]) {
		return false
	}
	name := ahead.Str()
	if len(name) > sensitive.KeyTail || bytes.IndexByte(name, ' ') >= 0 || !ahead.More(1, ']') || ahead.Peek() != '"' {
		return false
	}
	ahead.Str()
	return ahead.Peek() == ']' && sensitive.Classify(name) == sensitive.Credential
}

// opensInnerList reports whether JSON ends in the bracket of a list inside a list.
func opensInnerList(json []byte) bool {
	json, opens := bytes.CutSuffix(bytes.TrimRight(json, " \t\r\n"), []byte("["))
	json = bytes.TrimRight(json, " \t\r\n")
	return opens && (bytes.HasSuffix(json, []byte("[")) || bytes.HasSuffix(json, []byte(",")))
}
