package schema

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/record/redact"
)

const (
	// maxExplanation leaves the agent's context for better things.
	maxExplanation = 8 << 10
	maxPath        = 512
	// maxName bounds the masking of a name, which is done for each problem under it.
	maxName = 1 << 10
)

// A Problem is one place where the arguments break the schema. It never holds a
// value, and the property names in it are masked.
type Problem struct {
	Path     string // like items[2].id; empty for the arguments as a whole
	Expected string // like "integer" or "at most 3 items"
}

func (p Problem) String() string {
	return cmp.Or(p.Path, "arguments") + ": expected " + p.Expected
}

// Explain lists problems on one line for the agent. Past 8 KiB it counts the rest.
func Explain(problems []Problem) string {
	var text strings.Builder
	for i, p := range problems {
		if i > 0 {
			text.WriteString("; ")
		}
		line := p.String()
		if i > 0 && text.Len()+len(line) > maxExplanation {
			fmt.Fprintf(&text, "and at least %d more", len(problems)-i)
			break
		}
		text.WriteString(line)
	}
	return text.String()
}

func itemPath(parent, index string) string {
	return clip(parent+"["+index+"]", maxPath)
}

// propertyPath masks the name, since a caller can put anything in a key.
func propertyPath(parent, name string) string {
	if len(name) > maxName {
		name = "[long name]"
	}
	name = redact.Label(name)
	switch {
	case name == "" || strings.ContainsFunc(name, needsQuotes):
		name = "[" + strconv.Quote(name) + "]"
	case parent != "":
		name = "." + name
	}
	return clip(parent+name, maxPath)
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-$@", r)
}

// clip cuts text to about limit bytes, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
