package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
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
}

// readTree decodes JSON into the form that the library takes, with exact numbers.
func readTree(data []byte, b *budget) (any, shape, error) {
	r := treeReader{decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true)), budget: b}
	tree, err := r.value()
	if err != nil {
		return nil, shape{}, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, shape{}, errors.New("text follows the JSON value")
	}
	return tree, r.shape, nil
}

func (r *treeReader) value() (any, error) {
	r.budget.spend(1)
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	r.shape.depth = max(r.shape.depth, r.decoder.StackDepth())
	if r.shape.depth > maxDepth {
		return nil, &limitError{Problem{Expected: fmt.Sprintf("at most %d levels of nesting", maxDepth)}}
	}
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
		name := token.String()
		if object[name], err = r.value(); err != nil {
			return nil, err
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
		return nil, &limitError{Problem{Path: r.path(), Expected: expected}}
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
