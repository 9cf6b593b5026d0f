package install

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// source is the whole text of a file. Its methods make edits in its own layout.
type source string

// edit replaces a stretch of the file.
type edit struct {
	start, end int
	text       string
}

func replace(n *node, text string) edit { return edit{n.start, n.end, text} }
func insert(at int, text string) edit   { return edit{at, at, text} }

func apply(text string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		if e.start >= done { // otherwise it is in a stretch that has gone
			out.WriteString(text[done:e.start])
			out.WriteString(e.text)
		}
		done = max(done, e.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

func (s source) written(n *node) string { return string(s[n.start:n.end]) }

// quote writes strings in a form that JSON and TOML share.
func quote(words ...string) []string {
	quoted := make([]string, len(words))
	for i, word := range words {
		literal, _ := jsontext.AppendQuote(nil, word) // a plan is read back before it is offered
		quoted[i] = string(literal)
	}
	return quoted
}

func list(literals []string) string { return "[" + strings.Join(literals, ", ") + "]" }

// insertItems puts literals before the item, or its comment, that starts at an offset.
func (s source) insertItems(at int, literals []string) edit {
	gap := "," + s.gapBefore(at)
	return insert(at, strings.Join(literals, gap)+gap)
}

// afterItem is what parts an item of a list from the next item or its comment.
var afterItem = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\s|(//|#).*\n|/\*([^*]|\*+[^*/])*\*+/)*,\s*`)
})

// dropItems undoes insertItems.
func (s source) dropItems(items []*node) (edits []edit) {
	for _, item := range items {
		edits = append(edits, edit{item.start, item.end + len(afterItem().FindString(string(s[item.end:]))), ""})
	}
	return edits
}

// addKey adds a key after another, spelled and indented as that is.
func (s source) addKey(after *node, name, literal string) edit {
	key := string(s[after.keyStart:after.keyEnd])
	if i := strings.LastIndex(key, after.key); i >= 0 {
		key = key[:i] + name + key[i+len(after.key):]
	}
	gap := s.gapBefore(after.keyStart)
	switch {
	case after.inBraces:
		gap = "," + gap
	case gap == " ": // TOML's first line
		gap = "\n"
	}
	return insert(after.end, gap+key+string(s[after.keyEnd:after.start])+literal)
}

// drop takes children out of a table or a JSON list. It undoes addKey and
// appendJSON, wherever a client or a formatter has since put them.
func (s source) drop(parent *node, children ...*node) (edits []edit) {
	children = slices.SortedFunc(slices.Values(children), func(a, b *node) int { return a.keyStart - b.keyStart })
	for len(children) > 0 {
		run := *children[0] // neighbours go as one, so that one comma goes with each
		for children = children[1:]; len(children) > 0 && s.blank(run.end, children[0].keyStart); children = children[1:] {
			run.end = children[0].end
		}
		edits = append(edits, s.dropOne(parent, &run)...)
	}
	return edits
}

func (s source) dropOne(parent, n *node) []edit {
	previous := 0 // where the value before it ends
	for _, other := range parent.children {
		if other.end <= n.keyStart {
			previous = max(previous, other.end)
		}
	}
	next := afterItem().FindString(string(s[n.end:]))
	switch {
	case s.blank(previous, n.keyStart):
		return []edit{{previous, n.end, ""}}
	case !n.inBraces:
		return []edit{{n.keyStart - len(strings.TrimPrefix(s.gapBefore(n.keyStart), " ")), n.end, ""}}
	case next != "":
		return []edit{{n.keyStart, n.end + len(next), ""}}
	}
	// It is the last key, after a comment. Not every client takes a trailing comma.
	edits := []edit{{n.keyStart, n.end, ""}}
	if comma := strings.LastIndex(afterItem().FindString(string(s[previous:n.keyStart])), ","); comma >= 0 {
		edits = append(edits, edit{previous + comma, previous + comma + 1, ""})
	}
	return edits
}

// blank reports whether a stretch holds no value and no comment.
func (s source) blank(start, end int) bool {
	return start <= end && strings.Trim(string(s[start:end]), ", \t\r\n") == ""
}

// gapBefore is the line break and indent before an offset, or a space if the
// offset is not the first thing on its line.
func (s source) gapBefore(at int) string {
	before, ok := strings.CutSuffix(strings.TrimRight(string(s[:at]), " \t"), "\n")
	if !ok {
		return " "
	}
	return string(s[len(strings.TrimSuffix(before, "\r")):at])
}

// block writes a JSON object or list for appendJSON, with tabs for its indent.
func block(opening string, children []string, closing string) string {
	return opening + strings.ReplaceAll("\n"+strings.Join(children, ",\n"), "\n", "\n\t") + "\n" + closing
}

// appendJSON adds children at the end of an object or a list. In an empty one they
// touch the bracket, as those of a block never do: that is how uninstall knows to keep it.
func (s source) appendJSON(parent *node, children ...string) edit {
	text := strings.Join(children, ",\n")
	if len(parent.children) == 0 {
		line := string(s[strings.LastIndexByte(string(s[:parent.start]), '\n')+1 : parent.start])
		return insert(parent.start+1, s.layOut(text, s.newline()+line[:len(line)-len(strings.TrimLeft(line, " \t"))]))
	}
	last := parent.children[len(parent.children)-1]
	return insert(last.end, s.layOut(",\n"+text, s.gapBefore(last.keyStart)))
}

var firstIndent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\n([ \t]+)"`) })

// layOut gives a block's lines the gap of their neighbours, and the file's indent.
func (s source) layOut(text, gap string) string {
	indent := "  "
	if gap == " " {
		indent = ""
	} else if match := firstIndent().FindStringSubmatch(string(s)); match != nil {
		indent = match[1]
	}
	return strings.NewReplacer("\n", gap, "\t", indent).Replace(text)
}

func (s source) newline() string {
	if strings.Contains(string(s), "\r\n") {
		return "\r\n"
	}
	return "\n"
}
