// Package jsonscan reads JSON in place, for the code that every call passes
// through: wire, redact and the fast path of schema. Use jsontext elsewhere.
//
// It leaves the insides of strings unchecked, so it reads every token 1.7 times
// as fast as jsontext, and skips a value 2 times as fast, or 30 if the value is
// long prose (BenchmarkAgainstLibrary).
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Cursor checks the grammar of what it is asked to read, but in what it skips
// only that strings and brackets close. After a fault it stands at the end, so
// that every loop over it stops. Copy it to look ahead, or set Pos to go back.
type Cursor struct {
	Src []byte
	Pos int

	Partial bool // Src is only the start of the text
	Ended   bool // a partial text ran out
	Bad     bool
}

// Peek returns the first byte of the next token, or 0 at the end.
func (c *Cursor) Peek() byte {
	for ; c.Pos < len(c.Src); c.Pos++ {
		if b := c.Src[c.Pos]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (c *Cursor) fail() {
	if c.Partial && c.Pos >= len(c.Src) && !c.Bad {
		c.Ended = true
	} else {
		c.Bad = true
	}
	c.Pos = len(c.Src)
}

// Finish reports whether the text held one value and nothing after it.
func (c *Cursor) Finish() bool {
	c.Peek()
	return !c.Bad && c.Pos == len(c.Src)
}

// More steps to element n of the list or object that closer ends. For the
// first, the cursor must be at the opening bracket.
func (c *Cursor) More(n int, closer byte) bool {
	if n == 0 {
		c.Pos++
	}
	switch b := c.Peek(); {
	case b == closer:
		c.Pos++
		return false
	case n == 0 && b != 0:
		return true
	case b == ',':
		c.Pos++
		return true
	}
	c.fail()
	return false
}

// Key reads a member's name, still escaped, and its colon.
func (c *Cursor) Key() []byte {
	if c.Peek() == '"' {
		name := c.Str()
		if c.Peek() == ':' {
			c.Pos++
			return name
		}
	}
	c.fail()
	return nil
}

// Str reads the string at the cursor and returns its inside, still escaped.
func (c *Cursor) Str() []byte {
	start := c.Pos + 1
	c.Pos = closingQuote(c.Src, start)
	if c.Pos == len(c.Src) {
		c.fail()
		return nil
	}
	c.Pos++
	return c.Src[start : c.Pos-1]
}

// Quoted returns what Key or Str gave, with its quotes.
func (c *Cursor) Quoted(inside []byte) []byte {
	start := cap(c.Src) - cap(inside)
	return c.Src[start-1 : start+len(inside)+1]
}

// closingQuote returns where the string whose inside starts at i ends, or len(b).
// It reads eight bytes at a time, since JSON inside a string is dense with escapes.
func closingQuote(b []byte, i int) int {
	const stretch = 32
	for plain := 0; i+8 <= len(b); {
		word := binary.LittleEndian.Uint64(b[i:])
		quotes, backslashes := equalBytes(word, '"'), equalBytes(word, '\\')
		if doubled := backslashes & (backslashes << 8); doubled != 0 { // stop after the first pair
			quotes &= doubled - 1
			if quotes&^(backslashes<<8) == 0 {
				i += bits.TrailingZeros64(doubled)/8 + 1
				continue
			}
		}
		if bare := quotes &^ (backslashes << 8); bare != 0 {
			return i + bits.TrailingZeros64(bare)/8
		}
		i += 8 + int(backslashes>>63)
		if plain += 8; quotes != 0 {
			plain = 0
		} else if plain >= stretch && i < len(b) { // long prose
			i, plain = i+beforeQuote(b[i:]), 0
		}
	}
	for ; i < len(b) && b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return min(i, len(b))
}

// equalBytes sets the top bit of each byte of word that is c.
func equalBytes(word uint64, c byte) uint64 {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	word ^= ones * uint64(c)
	return ^((word&low + low) | word | low)
}

// beforeQuote finds the run of backslashes that may escape the next quote.
func beforeQuote(b []byte) int {
	n := bytes.IndexByte(b, '"')
	if n < 0 {
		return len(b)
	}
	for n > 0 && b[n-1] == '\\' {
		n--
	}
	return n
}

// Literal reads a number, true, false or null.
func (c *Cursor) Literal() []byte {
	start := c.Pos
	for c.Pos < len(c.Src) && inLiteral[c.Src[c.Pos]] {
		c.Pos++
	}
	text := c.Src[start:c.Pos]
	valid := isNumber(text) || string(text) == "true" || string(text) == "false" || string(text) == "null"
	if !valid || c.Partial && c.Pos == len(c.Src) {
		c.fail()
		return nil
	}
	return text
}

// Skip passes over one value of any depth.
func (c *Cursor) Skip() {
	switch c.Peek() {
	case '"':
		c.Str()
	case '{', '[':
		c.Pos++
		c.SkipRest()
	default:
		c.Literal()
	}
}

// Raw reads one value and returns it as written, or as much of it as there is.
// Unlike Skip it takes any word for a literal.
func (c *Cursor) Raw() []byte {
	first := c.Peek()
	start := c.Pos
	if first == '"' || first == '{' || first == '[' {
		c.Skip()
		return c.Src[start:c.Pos]
	}
	for ; c.Pos < len(c.Src); c.Pos++ {
		if b := c.Src[c.Pos]; b <= ' ' || b == ',' || b == ']' || b == '}' {
			break
		}
	}
	return c.Src[start:c.Pos]
}

// SkipRest leaves the list or object that the cursor is in. It returns how many
// of its commas it passed, and how deep it went, counting that level as 1.
func (c *Cursor) SkipRest() (commas, deepest int) {
	src, depth := c.Src, 1
	deepest = depth
	for i := c.Pos; i < len(src); i++ {
		switch src[i] {
		case '"':
			i = closingQuote(src, i+1)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
			if depth == 0 {
				c.Pos = i + 1
				return commas, deepest
			}
		case ',':
			if depth == 1 {
				commas++
			}
		}
	}
	c.Pos = len(src)
	c.fail()
	return commas, deepest
}

var inLiteral = func() (table [256]bool) {
	for _, c := range "0123456789+-.Etruefalsn" {
		table[c] = true
	}
	return table
}()

func isNumber(text []byte) bool {
	i := 0
	accept := func(a, b byte) bool {
		if i < len(text) && (text[i] == a || text[i] == b) {
			i++
			return true
		}
		return false
	}
	digits := func() bool {
		start := i
		for i < len(text) && text[i] >= '0' && text[i] <= '9' {
			i++
		}
		return i > start
	}
	accept('-', '-')
	if !accept('0', '0') && !digits() || accept('.', '.') && !digits() {
		return false
	}
	if accept('e', 'E') {
		accept('+', '-')
		return digits() && i == len(text)
	}
	return i == len(text)
}
