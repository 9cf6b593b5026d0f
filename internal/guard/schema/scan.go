package schema

import (
	"bytes"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/jsonscan"
)

const (
	// A scan may do this much work, in bytes read again, before it leaves the value to
	// the library and its budget.
	scanAllowance = 1 << 20
	scanPasses    = 7
	// visitCost is the work of applying a plan, apart from the bytes.
	visitCost = 4
	// maxScanMatching bounds RE2's worst case in one scan, in instructions times bytes.
	maxScanMatching = 1 << 23

	maxKeptText = 64 << 10
	// exactDigits is how many digits an integer may have and surely be a float64.
	exactDigits = 15
	// maxFloatDigits keeps out the numbers that are slow to parse, or overflow.
	maxFloatDigits = 32
)

// A scanner is the fast path: it follows a plan over JSON text, and builds no
// tree. It can only accept. False from any of its methods means "ask the
// library", so a doubt is always safe, and only the library words a refusal.
type scanner struct {
	jsonscan.Cursor
	depth    int
	work     int    // what is left, in bytes
	matching int    // the work given to RE2 so far
	text     []byte // the last string that had escapes, without them
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// accepts reports whether value, which is well-formed and repeats no key, is
// surely valid.
func (p *plan) accepts(value []byte) bool {
	s := scanners.Get().(*scanner)
	*s = scanner{Cursor: jsonscan.Cursor{Src: value}, work: scanAllowance + scanPasses*len(value), text: s.text}
	ok := s.value(p) && s.Finish()
	s.Src = nil
	if cap(s.text) <= maxKeptText {
		scanners.Put(s)
	}
	return ok
}

// value reads one value, from the same place for each plan that applies to it.
func (s *scanner) value(p *plan) bool {
	s.work -= visitCost
	if s.work < 0 {
		return false
	}
	if p == nil {
		p = &anything
	}
	first := s.Peek()
	start := s.Pos
	if first == 'n' && p.nullable {
		return s.literal(&anything, typeNull)
	}
	if p.decline || !p.delegates && !s.own(p, first) {
		return false
	}
	for _, sub := range p.allOf {
		s.rewind(start)
		if !s.value(sub) {
			return false
		}
	}
	for _, branches := range p.anyOf {
		if !s.anyOf(branches, start) {
			return false
		}
	}
	return true
}

// rewind goes back, and pays for what will be read again.
func (s *scanner) rewind(to int) {
	s.work -= s.Pos - to
	s.Pos = to
}

var anything = plan{types: typeAny, length: anyCount, itemCount: anyCount, propertyCount: anyCount}

func (s *scanner) anyOf(branches []*plan, start int) bool {
	depth := s.depth
	for _, branch := range branches {
		s.rewind(start)
		s.depth = depth
		if s.value(branch) {
			return true
		}
	}
	return false
}

// own holds the value to the keywords of p itself.
func (s *scanner) own(p *plan, first byte) bool {
	switch first {
	case '{':
		return p.types&typeObject != 0 && p.choices == nil && s.object(p)
	case '[':
		return p.types&typeArray != 0 && p.choices == nil && s.array(p)
	case '"':
		return p.types&typeString != 0 && s.string(p)
	case 't', 'f':
		return s.literal(p, typeBoolean)
	case 'n':
		return s.literal(p, typeNull)
	default:
		return s.number(p)
	}
}

func (s *scanner) object(p *plan) bool {
	s.depth++
	if s.depth > maxDepth {
		return false
	}
	count, required := 0, 0
	for ; s.More(count, '}'); count++ {
		name, ok := s.unescape(s.Key())
		if !ok {
			return false
		}
		known, ok := p.properties[string(name)]
		if !ok {
			known.plan = p.others
		}
		if known.required {
			required++
		}
		if !s.value(known.plan) {
			return false
		}
	}
	s.depth--
	return required == p.required && p.propertyCount.holds(count)
}

func (s *scanner) array(p *plan) bool {
	s.depth++
	if s.depth > maxDepth {
		return false
	}
	count := 0
	for ; s.More(count, ']'); count++ {
		if !s.value(p.items) {
			return false
		}
	}
	s.depth--
	return p.itemCount.holds(count)
}

func (s *scanner) string(p *plan) bool {
	raw := s.Str()
	if p.choices == nil && p.pattern == nil && p.length == anyCount {
		return true
	}
	text, ok := s.unescape(raw)
	if !ok || p.length != anyCount && !p.length.holds(utf8.RuneCount(text)) {
		return false
	}
	for _, choice := range p.choices {
		if !choice.strings[string(text)] {
			return false
		}
	}
	if p.pattern == nil {
		return true
	}
	s.matching += (len(text) + 1) * p.pattern.size
	return s.matching <= maxScanMatching && p.pattern.re.Match(text)
}

// unescape returns the text of a string's inside, which is good until the next
// call. It declines text that is not Unicode.
func (s *scanner) unescape(raw []byte) ([]byte, bool) {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw, utf8.Valid(raw)
	}
	var err error
	s.text, err = jsontext.AppendUnquote(s.text[:0], s.Quoted(raw))
	return s.text, err == nil
}

func (s *scanner) literal(p *plan, t typeSet) bool {
	text := s.Raw()
	return p.types&t != 0 && p.lists(text)
}

func (s *scanner) number(p *plan) bool {
	text := s.Raw()
	digits, ok := numberSize(text)
	if !ok || len(text) == 0 || !p.lists(text) {
		return false
	}
	whole := isWhole(text)
	if p.types&typeFraction == 0 && (p.types&typeInteger == 0 || !whole) {
		return false
	}
	if p.lower == nil && p.upper == nil {
		return true
	}
	if digits > maxFloatDigits {
		return false
	}
	// Rounding keeps order, so a strict inequality of floats holds exactly too.
	n, err := strconv.ParseFloat(string(text), 64)
	exact := whole && len(text) <= exactDigits
	for _, b := range p.lower {
		if n < b.value || n == b.value && (!exact || !b.reachable) {
			return false
		}
	}
	for _, b := range p.upper {
		if n > b.value || n == b.value && (!exact || !b.reachable) {
			return false
		}
	}
	return err == nil
}

// isWhole knows an integer by its look: 3 and 3.0, but not 3e2.
func isWhole(number []byte) bool {
	fraction := false
	for _, c := range number {
		switch {
		case c == 'e' || c == 'E' || fraction && c != '0':
			return false
		case c == '.':
			fraction = true
		}
	}
	return true
}

// lists reports whether every const and enum of p has this number, boolean or null.
func (p *plan) lists(text []byte) bool {
	for _, choice := range p.choices {
		if !choice.others[string(text)] {
			return false
		}
	}
	return true
}
