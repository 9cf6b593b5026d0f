package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth = 128
	// Arithmetic is exact, so 1e9999999 would be written out in full.
	maxNumberLength = 1000
	maxExponent     = 1000
)

// shape measures a JSON value.
type shape struct {
	depth int
	nodes int // objects, arrays and booleans: all that a schema could use for subschemas
}

type treeReader struct {
	decoder *jsontext.Decoder
	budget  *budget
	shape   shape

	// A lenient reader reads on past a value that is over a limit, or whose key repeats.
	lenient bool
	gaps    int
	gap     error // why the last was left out
}

// unreadable stands for a value that a lenient reader has left out.
type unreadable struct{}

func newTreeReader(data []byte, b *budget, lenient bool) *treeReader {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(lenient))
	return &treeReader{decoder: decoder, budget: b, lenient: lenient}
}

// readTree decodes JSON into the form that the library takes, with exact numbers.
func readTree(data []byte, b *budget) (any, shape, error) {
	r := newTreeReader(data, b, false)
	tree, err := r.whole()
	return tree, r.shape, err
}

func (r *treeReader) whole() (any, error) {
	tree, err := r.value()
	if err != nil {
		return nil, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return tree, nil
}

func (r *treeReader) leaveOut(p Problem) (any, error) {
	if !r.lenient {
		return nil, &limitError{p}
	}
	r.gaps, r.gap = r.gaps+1, &limitError{p}
	return unreadable{}, nil
}

func (r *treeReader) value() (any, error) {
	r.budget.spend(1)
	if next := r.decoder.PeekKind(); r.decoder.StackDepth() == maxDepth && (next == '{' || next == '[') {
		if r.lenient {
			if err := r.decoder.SkipValue(); err != nil {
				return nil, err
			}
		}
		return r.leaveOut(Problem{Expected: fmt.Sprintf("at most %d levels of nesting", maxDepth)})
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	r.shape.depth = max(r.shape.depth, r.decoder.StackDepth())
	switch token.Kind() {
	case '{':
		r.shape.nodes++
		return r.object()
	case '[':
		r.shape.nodes++
		return r.array()
	case 't', 'f':
		r.shape.nodes++
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		return r.number(token.String())
	default:
		return nil, nil
	}
}

func (r *treeReader) object() (any, error) {
	object := map[string]any{}
	for r.decoder.PeekKind() != '}' {
		token, err := r.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name, gaps := token.String(), r.gaps
		earlier, repeated := object[name]
		if object[name], err = r.value(); err != nil {
			return nil, err
		}
		if repeated && !reflect.DeepEqual(earlier, object[name]) {
			object[name], _ = r.leaveOut(Problem{Path: r.path(), Expected: "no repeated key"})
		} else if r.gaps > gaps && (name == "const" || name == "enum") { // data is of no use in part
			object[name] = unreadable{}
		}
	}
	_, err := r.decoder.ReadToken()
	return object, err
}

func (r *treeReader) array() (any, error) {
	array := []any{}
	for r.decoder.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := r.decoder.ReadToken()
	return array, err
}

func (r *treeReader) number(text string) (any, error) {
	digits, ok := numberSize([]byte(text))
	if !ok {
		expected := fmt.Sprintf("a number of at most %d characters with an exponent within ±%d", maxNumberLength, maxExponent)
		return r.leaveOut(Problem{Path: r.path(), Expected: expected})
	}
	r.budget.spend(digits / 16)
	return json.Number(text), nil
}

// path is where the last token stands.
func (r *treeReader) path() (path string) {
	level := 0
	for token := range r.decoder.StackPointer().Tokens() {
		level++
		if container, _ := r.decoder.StackIndex(level); container == '[' {
			path = itemPath(path, token)
		} else {
			path = propertyPath(path, token)
		}
	}
	return path
}

// numberSize is about how many digits a number has when written out, and
// whether it is within the limits.
func numberSize(text []byte) (digits int, ok bool) {
	if len(text) > maxNumberLength {
		return 0, false
	}
	for i, c := range text {
		if c == 'e' || c == 'E' {
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 32)
			size := max(exponent, -exponent)
			return i + int(size), err == nil && size <= maxExponent
		}
	}
	return len(text), true
}

// appendIdentity appends a text that two trees share exactly when JSON Schema
// calls them equal: 1.0 is 1, and the order of keys does not matter.
func appendIdentity(dst []byte, tree any, b *budget) []byte {
	b.spend(1)
	switch v := tree.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			dst = appendIdentity(appendIdentity(dst, name, b), v[name], b)
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			dst = appendIdentity(dst, item, b)
		}
		return append(dst, ']')
	case string:
		b.spend(len(v) / bytesPerStep)
		return fmt.Appendf(dst, "s%d:%s", len(v), v)
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(v)) // readTree let through only what parses
		return fmt.Appendf(dst, "n%s;", exact)
	default:
		return fmt.Appendf(dst, "%v;", v)
	}
}
