package wire

// Outline keeps the small parts of a frame that is too large to hold, so that
// its id, method and tool are known wherever in the frame they stand. Long
// strings and large or deep containers come out empty.
type Outline struct {
	out      []byte
	depth    int
	starts   [len(outlineLimit)]int // where the open container at each depth began
	dropping int                    // the depth of the container being emptied, or 0

	inString, escaped bool
	stringStart       int // -1 once the open string has been emptied
}

// outlineLimit is the most that a container at each depth keeps.
var outlineLimit = [...]int{0, 256 << 10, 32 << 10, 4 << 10, 1 << 10}

const outlineString = 1 << 10

// Add reads the next piece of the frame.
func (o *Outline) Add(piece []byte) {
	for _, c := range piece {
		if o.inString {
			o.addToString(c)
		} else {
			o.addToStructure(c)
		}
	}
}

// Bytes returns the outline, which is JSON if the frame was.
func (o *Outline) Bytes() []byte { return o.out }

func (o *Outline) addToString(c byte) {
	ends := c == '"' && !o.escaped
	o.escaped = c == '\\' && !o.escaped
	o.inString = !ends
	switch {
	case o.dropping > 0:
	case ends:
		o.keep(c)
	case o.stringStart < 0:
	case len(o.out)-o.stringStart > outlineString:
		o.out, o.stringStart = o.out[:o.stringStart], -1
	default:
		o.keep(c)
	}
}

func (o *Outline) addToStructure(c byte) {
	switch c {
	case ' ', '\t', '\r', '\n':
	case '"':
		o.keep(c)
		o.inString, o.stringStart = true, len(o.out)
	case '{', '[':
		o.keep(c)
		if o.depth++; o.dropping > 0 {
			return
		}
		if o.depth < len(o.starts) {
			o.starts[o.depth] = len(o.out)
		} else {
			o.dropping = o.depth
		}
	case '}', ']':
		if o.dropping == o.depth {
			o.dropping = 0
		}
		o.depth = max(o.depth-1, 0)
		o.keep(c)
	default:
		o.keep(c)
		if o.dropping == 0 && o.depth > 1 && len(o.out)-o.starts[o.depth] > outlineLimit[o.depth] {
			o.out, o.dropping = o.out[:o.starts[o.depth]], o.depth
		}
	}
}

func (o *Outline) keep(c byte) {
	if o.dropping == 0 && len(o.out) < outlineLimit[1] {
		o.out = append(o.out, c)
	}
}
