package redact

import (
	"bytes"
	"slices"

	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// reader is a cursor that knows what keys mean.
type reader struct {
	cursor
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
	case facts.card && isDigit(r.peek()):
		if ahead := r.cursor; sensitive.IsCard(ahead.literal()) {
			facts.class = sensitive.Personal
		}
	case facts.role == roleValue:
		if r.examine(o); o.label != sensitive.Neutral {
			facts.class = o.label
		}
	case facts.role == roleLabel && facts.class == sensitive.Personal && r.peek() == '"':
		ahead := r.cursor
		if isFieldName(ahead.str()) {
			if r.examine(o); o.hasValue {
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
	c := cursor{src: r.src[:min(len(r.src), o.start+pairWindow)], pos: o.start}
	for n := 0; n < maxKeys && c.more(n, '}'); n++ {
		key, _ := unescape(&r.arena, c.key(), sensitive.KeyTail)
		role := r.keys.facts(key, &r.finder).role
		o.hasValue = o.hasValue || role == roleValue
		if role != roleLabel || c.peek() != '"' {
			c.skip()
			continue
		}
		label, _ := unescape(&r.arena, c.str(), textMargin)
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
	if r.peek() != '"' {
		return false
	}
	ahead := r.cursor
	if bytes.HasPrefix(r.src[r.pos:], []byte(`"-`)) {
		return sensitive.IsSecretFlag(ahead.str())
	}
	if !opensInnerList(r.src[:r.pos]) {
		return false
	}
	name := ahead.str()
	if len(name) > sensitive.KeyTail || bytes.IndexByte(name, ' ') >= 0 || !ahead.more(1, ']') || ahead.peek() != '"' {
		return false
	}
	ahead.str()
	return ahead.peek() == ']' && sensitive.Classify(name) == sensitive.Credential
}

// opensInnerList reports whether JSON ends in the bracket of a list inside a list.
func opensInnerList(json []byte) bool {
	json, opens := bytes.CutSuffix(bytes.TrimRight(json, " \t\r\n"), []byte("["))
	json = bytes.TrimRight(json, " \t\r\n")
	return opens && (bytes.HasSuffix(json, []byte("[")) || bytes.HasSuffix(json, []byte(",")))
}
