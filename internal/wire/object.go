package wire

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/jsonscan"
)

// The functions here read and edit JSON in place, so that every byte which is
// not edited stays as it was sent. They do not validate. On malformed text they
// give what they can, which is how a broken frame still gets its id.

// Get returns the value at a path of member names, or nil. Of members that
// share a name the last counts, as it does in most parsers.
func Get(value []byte, path ...string) []byte {
	for _, want := range path {
		var found []byte
		for name, v := range Members(value) {
			if string(name) == want {
				found = v
			}
		}
		value = found
	}
	return value
}

// Set returns a copy of object in which the member is replaced or added.
// Anything that is not an object counts as an empty one.
func Set(object []byte, name string, value []byte) []byte {
	if !IsObject(object) {
		object = []byte("{}")
	}
	if old := Get(object, name); old != nil {
		start := cap(object) - cap(old)
		return slices.Concat(object[:start], value, object[start+len(old):])
	}
	return appendTo(object, slices.Concat(Quote(name), []byte(":"), value))
}

// appendTo returns a copy of an object or array with one more item at its end.
func appendTo(container, item []byte) []byte {
	end := len(bytes.TrimRight(container, space)) - 1
	if skipSpace(container, skipSpace(container, 0)+1) >= end {
		return slices.Concat(container[:end], item, container[end:])
	}
	return slices.Concat(container[:end], []byte(","), item, container[end:])
}

// Members yields an object's unquoted names and raw values.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		c := jsonscan.Cursor{Src: object}
		if c.Peek() != '{' {
			return
		}
		for n := 0; c.More(n, '}'); n++ {
			name, value := c.Key(), c.Raw()
			if bytes.IndexByte(name, '\\') >= 0 {
				name = unquote(c.Quoted(name))
			}
			if len(value) == 0 || !yield(name, value) {
				return
			}
		}
	}
}

// Items yields an array's raw values.
func Items(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c := jsonscan.Cursor{Src: array}
		if c.Peek() != '[' {
			return
		}
		for n := 0; c.More(n, ']'); n++ {
			if value := c.Raw(); len(value) == 0 || !yield(value) {
				return
			}
		}
	}
}

// Depth returns how many objects and arrays a value nests.
func Depth(value []byte) int {
	c := jsonscan.Cursor{Src: value}
	if first := c.Peek(); first != '{' && first != '[' {
		return 0
	}
	c.Pos++
	_, depth := c.SkipRest()
	return depth
}

// IsObject reports whether a raw value is a JSON object.
func IsObject(value []byte) bool { return kind(value) == '{' }

// String returns the text of a JSON string, and "" for any other value.
func String(value []byte) string {
	if kind(value) != '"' {
		return ""
	}
	return string(unquote(value))
}

// Quote returns s as a JSON string, with invalid UTF-8 replaced.
func Quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return quoted
}

func absent(value []byte) bool { return value == nil || string(value) == "null" }

func kind(value []byte) byte {
	c := jsonscan.Cursor{Src: value}
	return c.Peek()
}

func unquote(quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

const space = " \t\r\n"

func skipSpace(b []byte, i int) int {
	c := jsonscan.Cursor{Src: b, Pos: i}
	c.Peek()
	return c.Pos
}
