package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/jsonscan"
)

const (
	jsonSpace = " \t\r\n"

	// maxDepth bounds the work: each level of unsorted objects copies its contents once.
	maxDepth = 256
)

// No error quotes the input, which may hold secrets.
var (
	errNotJSON       = errors.New("not one valid JSON value")
	errDuplicateName = errors.New("an object has the same key twice")
	errTooDeep       = fmt.Errorf("JSON nested deeper than %d levels", maxDepth)
)

// Canonical appends the one spelling of a JSON value: keys sorted, no spacing,
// and the fewest escapes. Two different values never share a form. That rules
// out RFC 8785, which rounds big numbers and cannot write a lone surrogate or
// invalid UTF-8; here all three are kept as they are. jsontext reads the tokens,
// and the whole is 1.4 times as fast as its RFC 8785 (BenchmarkCanonical).
func Canonical(dst, json []byte) ([]byte, error) {
	c := canonicalizers.Get().(*canonicalizer)
	defer c.release()
	c.source = *bytes.NewBuffer(json)
	c.in.Reset(&c.source, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	c.out = dst

	if err := c.value(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return dst, fmt.Errorf("%w: see line %d", errNotJSON, 1+bytes.Count(json[:syntax.ByteOffset], []byte("\n")))
		}
		if errors.Is(err, io.EOF) {
			return dst, errNotJSON
		}
		return dst, err
	}
	if _, err := c.in.ReadToken(); !errors.Is(err, io.EOF) {
		return dst, fmt.Errorf("%w: more follows its end", errNotJSON)
	}
	return c.out, nil
}

var canonicalizers = sync.Pool{New: func() any { return new(canonicalizer) }}

type canonicalizer struct {
	source  bytes.Buffer
	in      jsontext.Decoder
	out     []byte
	members []member // of every object still open, outermost first
}

// member locates `"name":value` in out.
type member struct{ start, colon, end int }

// release lets go of the caller's bytes before c returns to the pool.
func (c *canonicalizer) release() {
	c.source = bytes.Buffer{}
	c.in.Reset(&c.source)
	c.out, c.members = nil, c.members[:0]
	canonicalizers.Put(c)
}

func (c *canonicalizer) value() error {
	switch c.in.PeekKind() {
	case '{':
		return c.object()
	case '[':
		return c.sequence('[', ']', c.value)
	}
	raw, err := c.in.ReadValue()
	if err != nil {
		return err
	}
	c.out = appendScalar(c.out, raw)
	return nil
}

// sequence copies an array or an object, with item copying each of its items.
func (c *canonicalizer) sequence(opening, closing byte, item func() error) error {
	if _, err := c.in.ReadToken(); err != nil {
		return err
	}
	if c.in.StackDepth() > maxDepth {
		return errTooDeep
	}
	c.out = append(c.out, opening)
	for i := 0; c.in.PeekKind() != jsontext.Kind(closing); i++ {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if err := item(); err != nil {
			return err
		}
	}
	c.out = append(c.out, closing)
	_, err := c.in.ReadToken()
	return err
}

func (c *canonicalizer) object() error {
	outer := len(c.members)
	if err := c.sequence('{', '}', c.member); err != nil {
		return err
	}
	members := c.members[outer:]
	c.members = c.members[:outer]
	return c.sort(members)
}

func (c *canonicalizer) member() error {
	start := len(c.out)
	if err := c.value(); err != nil {
		return err
	}
	colon := len(c.out)
	c.out = append(c.out, ':')
	if err := c.value(); err != nil {
		return err
	}
	c.members = append(c.members, member{start, colon, len(c.out)})
	return nil
}

// sort puts the members of one object in order, where they stand in out.
func (c *canonicalizer) sort(members []member) error {
	byName := func(a, b member) int {
		return bytes.Compare(c.out[a.start+1:a.colon-1], c.out[b.start+1:b.colon-1])
	}
	inOrder := slices.IsSortedFunc(members, byName)
	var start, end int
	if !inOrder {
		start, end = members[0].start, members[len(members)-1].end
		slices.SortFunc(members, byName)
	}
	for i := 1; i < len(members); i++ {
		if byName(members[i-1], members[i]) == 0 {
			return errDuplicateName
		}
	}
	if !inOrder {
		sorted := make([]byte, 0, end-start+1)
		for _, m := range members {
			sorted = append(append(sorted, c.out[m.start:m.end]...), ',')
		}
		copy(c.out[start:end], sorted)
	}
	return nil
}

// The characters that have a two-byte escape, and the letter of each.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortLetters = `"\bfnrt`
)

// appendScalar copies a well-formed literal, number or string, and rewrites
// only the escapes.
func appendScalar(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...)
		}
		r, size := jsonscan.Escape(raw[i:])
		dst = appendRune(append(dst, raw[:i]...), r)
		raw = raw[i+size:]
	}
}

func appendRune(dst []byte, r rune) []byte {
	if i := strings.IndexRune(shortEscaped, r); i >= 0 {
		return append(dst, '\\', shortLetters[i])
	}
	if r < ' ' || utf16.IsSurrogate(r) {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
