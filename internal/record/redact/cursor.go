package redact

import "bytes"

// cursor reads JSON in place. It checks the grammar of what it is asked to
// read, but in what it skips only that strings and brackets close. After a
// fault it stands at the end, so that every loop over it stops.
type cursor struct {
	src []byte
	pos int

	partial bool // src is only the start of the text
	ended   bool // a partial text ran out
	bad     bool
}

// peek returns the first byte of the next token, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.pos < len(c.src); c.pos++ {
		if b := c.src[c.pos]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (c *cursor) fail() {
	if c.partial && c.pos >= len(c.src) && !c.bad {
		c.ended = true
	} else {
		c.bad = true
	}
	c.pos = len(c.src)
}

// finish reports whether the text held one value and nothing after it.
func (c *cursor) finish() bool {
	c.peek()
	return !c.bad && c.pos == len(c.src)
}

// more steps to element n of the list or object that closer ends. For the
// first, the cursor must be at the opening bracket.
func (c *cursor) more(n int, closer byte) bool {
	if n == 0 {
		c.pos++
	}
	switch b := c.peek(); {
	case b == closer:
		c.pos++
		return false
	case n == 0 && b != 0:
		return true
	case b == ',':
		c.pos++
		return true
	}
	c.fail()
	return false
}

// key reads a member's name, still escaped, and its colon.
func (c *cursor) key() []byte {
	if c.peek() == '"' {
		if name := c.str(); c.peek() == ':' {
			c.pos++
			return name
		}
	}
	c.fail()
	return nil
}

// str reads the string at the cursor and returns its inside, still escaped.
func (c *cursor) str() []byte {
	start := c.pos + 1
	for end := start; ; end++ {
		next := bytes.IndexByte(c.src[end:], '"')
		if next < 0 {
			c.pos = len(c.src)
			c.fail()
			return nil
		}
		end += next
		slashes := end
		for c.src[slashes-1] == '\\' {
			slashes--
		}
		if (end-slashes)%2 == 0 {
			c.pos = end + 1
			return c.src[start:end]
		}
	}
}

// literal reads a number, true, false or null.
func (c *cursor) literal() []byte {
	start := c.pos
	for c.pos < len(c.src) && inLiteral[c.src[c.pos]] {
		c.pos++
	}
	text := c.src[start:c.pos]
	valid := isNumber(text) || string(text) == "true" || string(text) == "false" || string(text) == "null"
	if !valid || c.partial && c.pos == len(c.src) {
		c.fail()
		return nil
	}
	return text
}

// skip passes over one value of any depth.
func (c *cursor) skip() {
	switch c.peek() {
	case '"':
		c.str()
	case '{', '[':
		c.pos++
		c.skipRest()
	default:
		c.literal()
	}
}

// skipRest leaves the list or object that the cursor is in, and returns how
// many of its commas it passed.
func (c *cursor) skipRest() (commas int) {
	src, depth := c.src, 1
	for i := c.pos; i < len(src); i++ {
		switch src[i] {
		case '"':
			c.pos = i
			c.str()
			i = c.pos - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				c.pos = i + 1
				return commas
			}
		case ',':
			if depth == 1 {
				commas++
			}
		}
	}
	c.pos = len(src)
	c.fail()
	return commas
}

var inLiteral = func() (table [256]bool) {
	for _, c := range "0123456789+-.Etruefalsn" {
		table[c] = true
	}
	return table
}()

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func startsNumber(c byte) bool { return c == '-' || isDigit(c) }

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
		for i < len(text) && isDigit(text[i]) {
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
