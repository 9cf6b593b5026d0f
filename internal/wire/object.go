package wire

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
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
		for i := enter(object, '{'); i < len(object) && object[i] == '"'; {
			end := skipString(object, i)
			name := unquote(object[i:end])
			start := after(object, end, ':')
			if start == len(object) {
				return
			}
			end, _ = skipValue(object, start)
			if end == start || !yield(name, object[start:end]) {
				return
			}
			i = after(object, end, ',')
		}
	}
}

// Items yields an array's raw values.
func Items(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := enter(array, '['); i < len(array); {
			end, _ := skipValue(array, i)
			if end == i || !yield(array[i:end]) {
				return
			}
			i = after(array, end, ',')
		}
	}
}

// Depth returns how many objects and arrays a value nests.
func Depth(value []byte) int {
	_, depth := skipValue(value, skipSpace(value, 0))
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
	if i := skipSpace(value, 0); i < len(value) {
		return value[i]
	}
	return 0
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
	for i < len(b) && (b[i] == ' ' || b[i] == '\t' || b[i] == '\r' || b[i] == '\n') {
		i++
	}
	return i
}

func enter(b []byte, open byte) int { return after(b, 0, open) }

// after returns where the token that follows the mark starts, or len(b) if the
// next token is not the mark.
func after(b []byte, i int, mark byte) int {
	if i = skipSpace(b, i); i == len(b) || b[i] != mark {
		return len(b)
	}
	return skipSpace(b, i+1)
}

// skipString returns the end of the string that starts at i.
func skipString(b []byte, i int) int {
	// Short strings and those dense with escapes are quickest a byte at a time.
	for i++; i < len(b); {
		for stop := min(i+24, len(b)); i < stop; i++ {
			switch b[i] {
			case '"':
				return i + 1
			case '\\':
				i++
				stop = min(i+24, len(b))
			}
		}
		if i >= len(b) {
			break
		}
		n := bytes.IndexByte(b[i:], '"')
		if n < 0 {
			break
		}
		// Resume at the run of backslashes that may escape this quote.
		for n > 0 && b[i+n-1] == '\\' {
			n--
		}
		i += n
	}
	return len(b)
}

// skipValue returns the end of the value that starts at i, and its depth.
func skipValue(b []byte, i int) (end, deepest int) {
	depth := 0
	for i < len(b) {
		switch b[i] {
		case '"':
			if i = skipString(b, i); depth == 0 {
				return i, deepest
			}
			continue
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth == 0 {
				return i, deepest
			}
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return i, deepest
			}
		}
		i++
	}
	return len(b), deepest
}
