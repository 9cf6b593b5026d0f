package schema

import (
	"bytes"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A cursor steps through JSON that is known to be well-formed. Unlike a decoder
// it can go back, by setting pos. Other text is safe but may not be noticed.
type cursor struct {
	data  []byte
	pos   int
	depth int
	work  int    // what is left, in bytes
	text  []byte // the last string that had escapes, without them
}

func (c *cursor) spend(work int) bool {
	c.work -= work
	return c.work >= 0
}

// peek skips spaces and returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.pos < len(c.data); c.pos++ {
		if next := c.data[c.pos]; next > ' ' {
			return next
		}
		c.work--
	}
	return 0
}

// take steps over the next byte if it is want.
func (c *cursor) take(want byte) bool {
	if c.peek() != want {
		return false
	}
	c.pos++
	return true
}

// enter steps into an object or an array.
func (c *cursor) enter() bool {
	c.pos++
	c.depth++
	return c.depth <= maxDepth
}

// word reads a number, a boolean or null.
func (c *cursor) word() []byte {
	start := c.pos
	for ; c.pos < len(c.data); c.pos++ {
		if next := c.data[c.pos]; next <= ' ' || next == ',' || next == ']' || next == '}' {
			break
		}
	}
	c.work -= c.pos - start
	return c.data[start:c.pos]
}

// quoted reads a string as it is written, with its quotes.
func (c *cursor) quoted() ([]byte, bool) {
	start := c.pos
	for c.pos++; ; {
		n := bytes.IndexByte(c.data[c.pos:], '"')
		if n < 0 || !c.spend(n+1) {
			c.work = -1
			return nil, false
		}
		c.pos += n + 1
		slashes := 0
		for c.data[c.pos-2-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return c.data[start:c.pos], true
		}
	}
}

// content reads a string and returns its text, which is good until the next
// call. It declines text that is not Unicode.
func (c *cursor) content() ([]byte, bool) {
	quoted, ok := c.quoted()
	if !ok {
		return nil, false
	}
	if text := quoted[1 : len(quoted)-1]; bytes.IndexByte(text, '\\') < 0 {
		return text, utf8.Valid(text)
	}
	var err error
	c.text, err = jsontext.AppendUnquote(c.text[:0], quoted)
	return c.text, err == nil
}
