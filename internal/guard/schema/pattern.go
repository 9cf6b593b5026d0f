package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxPatternBytes = 16 << 10
	// maxProgram keeps patterns with large counts from RE2, which writes them out.
	maxProgram = 20_000
	// maxUnwatched is the most work, in instructions times bytes, that RE2 does
	// without a look at the clock.
	maxUnwatched = 1 << 20

	// unicodeClassSteps pays for the kilobytes that a class such as \p{L} takes.
	unicodeClassSteps = 100

	maxMatchTime    = 500 * time.Millisecond
	maxBacktracking = 1 << 21 // stack slots
)

// patternEngine compiles ECMA-262 patterns: with RE2, which is linear, wherever
// it can say the same, and otherwise with a backtracking engine.
func patternEngine(b *budget) jsonschema.RegexpEngine {
	known := map[string]jsonschema.Regexp{} // the library asks twice for each
	return func(source string) (jsonschema.Regexp, error) {
		if p, ok := known[source]; ok {
			return p, nil
		}
		p, err := compilePattern(source, b)
		if err == nil {
			known[source] = p
		}
		return p, err
	}
}

func compilePattern(source string, b *budget) (jsonschema.Regexp, error) {
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("longer than %d KiB", maxPatternBytes>>10)
	}
	b.spend(len(source) + unicodeClassSteps*strings.Count(strings.ToLower(source), `\p`))
	if p, ok := compileLinear(source, b); ok {
		return p, nil
	}
	stack := regexp2.OptionMaxBacktrackingStackSize(maxBacktracking)
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode, stack)
	if err != nil {
		// Patterns written without the u flag may hold escapes that it forbids, such as \_.
		if re, err = regexp2.Compile(source, regexp2.ECMAScript, stack); err != nil {
			return nil, err
		}
	}
	re.MatchTimeout = maxMatchTime
	return &backtrackingPattern{re, b}, nil
}

type backtrackingPattern struct {
	re     *regexp2.Regexp
	budget *budget
}

func (p *backtrackingPattern) String() string { return p.re.String() }

func (p *backtrackingPattern) MatchString(text string) bool {
	p.budget.spend(1 + len(text)/16) // the engine copies the text as runes
	matched, err := p.re.MatchString(text)
	if err != nil {
		panic(&limitError{Problem{Expected: "shorter text: matching the pattern " + excerpt(p.String()) + " took too long"}})
	}
	return matched
}

type linearPattern struct {
	source string
	re     *regexp.Regexp
	size   int // instructions, about
	budget *budget
}

func compileLinear(source string, b *budget) (*linearPattern, bool) {
	translated, ok := toRE2(source)
	if !ok {
		return nil, false
	}
	parsed, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		return nil, false
	}
	size := programSize(parsed)
	if size > maxProgram {
		return nil, false
	}
	b.spend(size)
	re, err := regexp.Compile(translated)
	return &linearPattern{source, re, size, b}, err == nil
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

func (p *linearPattern) String() string { return p.source }

func (p *linearPattern) MatchString(text string) bool {
	p.budget.spend(1)
	stride := maxUnwatched / p.size
	if len(text) <= stride {
		return p.re.MatchString(text)
	}
	return p.re.MatchReader(&watchedText{text: strings.NewReader(text), budget: p.budget, stride: stride})
}

// watchedText lets the deadline end a match in the middle of a long text.
type watchedText struct {
	text         *strings.Reader
	budget       *budget
	stride, read int
}

func (w *watchedText) ReadRune() (r rune, size int, err error) {
	w.read++
	if w.read == w.stride {
		w.read = 0
		w.budget.spend(1)
	}
	return w.text.ReadRune()
}

// ECMA-262's \s, \S and dot as the insides of RE2 classes. RE2's own are narrower.
const (
	ecmaSpace    = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}-\x{feff}`
	ecmaNotSpace = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
	ecmaDot = `^\n\r\x{2028}\x{2029}`
)

// toRE2 rewrites what RE2 would read differently, or reports that it cannot.
// Syntax that ECMA-262 lacks, such as (?i) and \A, keeps the meaning that it has
// in the Go or Python server that wrote it.
func toRE2(source string) (string, bool) {
	var out strings.Builder
	inClass := false
	dotAll := strings.Contains(source, "(?s") || strings.Contains(source, "(?is")
	class := func(members string) string {
		if inClass {
			return members
		}
		return "[" + members + "]"
	}
	for rest := source; rest != ""; {
		piece := nextPiece(rest, inClass)
		rest = rest[len(piece):]
		switch {
		case piece == `\s`:
			piece = class(ecmaSpace)
		case piece == `\S`:
			piece = class(ecmaNotSpace)
		case piece == `\Z`:
			piece = `\z`
		case len(piece) == 2 && '1' <= piece[1] && piece[1] <= '9':
			return "", false // a backreference, which RE2 may take for octal
		case inClass && piece == "-" && (strings.HasPrefix(rest, `\s`) || strings.HasPrefix(rest, `\S`)):
			piece = `\-` // not the start of a range
		case inClass:
			inClass = piece != "]"
		case piece == "[":
			if strings.HasPrefix(rest, "]") || strings.HasPrefix(rest, "^]") {
				return "", false // an empty class, where RE2 sees a literal ]
			}
			inClass = true
		case piece == "." && !dotAll:
			piece = class(ecmaDot)
		}
		out.WriteString(piece)
	}
	return out.String(), true
}

// nextPiece is the escape, POSIX class or byte that starts pattern.
func nextPiece(pattern string, inClass bool) string {
	if pattern[0] == '\\' && len(pattern) > 1 {
		return pattern[:2]
	}
	if name, ok := strings.CutPrefix(pattern, "[:"); ok && inClass {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(name, "^abcdefghijklmnopqrstuvwxyz"), ":]"); ok {
			return pattern[:len(pattern)-len(rest)]
		}
	}
	return pattern[:1]
}
