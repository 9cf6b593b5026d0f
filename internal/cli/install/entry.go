package install

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// entry is one server in a file.
type entry struct {
	*node
	project       string // Claude Code keeps servers for each project folder too
	command, args *node  // nil when absent
	file          string // the whole text
	inTOML        bool
}

// entries returns the servers under the keys that any client uses.
func entries(root *node, path, text string) []entry {
	var all []entry
	add := func(servers *node, project string) {
		for _, n := range servers.members() {
			if n.is(kindTable) {
				all = append(all, entry{n, project, n.get("command"), n.get("args"), text, isTOML(path)})
			}
		}
	}
	add(root.get("mcpServers"), "")
	add(root.get("servers"), "")
	add(root.get("mcp", "servers"), "") // VS Code's settings.json
	add(root.get("mcp_servers"), "")
	for _, project := range root.get("projects").members() {
		add(project.get("mcpServers"), project.key)
	}
	return all
}

// argv is the command line that the client starts; nil if there is none.
func (e entry) argv() []string {
	if !e.command.is(kindString) {
		return nil
	}
	argv := []string{e.command.text}
	for _, item := range e.args.items() {
		argv = append(argv, item.text)
	}
	return argv
}

// edit replaces a stretch of the file.
type edit struct {
	start, end int
	text       string
}

func replace(n *node, text string) edit { return edit{n.start, n.end, text} }
func insert(at int, text string) edit   { return edit{at, at, text} }

func (e entry) written(n *node) string { return e.file[n.start:n.end] }

// quote writes strings in a form that JSON and TOML share.
func quote(words ...string) []string {
	quoted := make([]string, len(words))
	for i, word := range words {
		literal, _ := jsontext.AppendQuote(nil, word) // a plan is read back before it is offered
		quoted[i] = string(literal)
	}
	return quoted
}

// prependArgs puts literals at the head of args, in the list's own layout.
func (e entry) prependArgs(literals []string) edit {
	switch {
	case e.args == nil:
		return e.addArgs(e.command, literals)
	case len(e.args.items()) == 0:
		return insert(e.args.start+1, strings.Join(literals, ", "))
	}
	inside := e.file[e.args.start+1:]
	return e.insertArgs(len(e.file)-len(strings.TrimLeft(inside, " \t\r\n")), literals)
}

// insertArgs puts literals before the item, or its comment, that starts at an offset.
func (e entry) insertArgs(at int, literals []string) edit {
	gap := "," + e.gapBefore(at)
	return insert(at, strings.Join(literals, gap)+gap)
}

// afterItem is what parts an item of a list from the next item or its comment.
var afterItem = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\s|(//|#).*\n|/\*([^*]|\*+[^*/])*\*+/)*,\s*`)
})

// dropArgs undoes prependArgs for the first n items. A list that would be left
// with nothing in it goes too, unless keepArgs says that it was there before.
func (e entry) dropArgs(n int) []edit {
	items := e.args.items()
	var edits []edit
	rest := e.file[e.args.start:items[0].start]
	for _, item := range items[:n] {
		edits = append(edits, edit{item.start, item.end + len(afterItem().FindString(e.file[item.end:e.args.end])), ""})
	}
	rest += e.file[edits[n-1].end:e.args.end]
	switch {
	case n < len(items) || strings.Trim(rest, "[] \t\r\n") != "":
	case !slices.Contains(e.argv()[:n], keepArgs):
		return e.drop(e.args)
	case items[0].start > e.args.start+1: // the space inside is a formatter's: prependArgs leaves none here
		return []edit{replace(e.args, "[]")}
	}
	return edits
}

// addArgs adds a list after a key of the entry, spelled and indented as that is.
func (e entry) addArgs(after *node, literals []string) edit {
	key := e.file[after.keyStart:after.keyEnd]
	if i := strings.LastIndex(key, after.key); i >= 0 {
		key = key[:i] + "args" + key[i+len(after.key):]
	}
	gap := e.gapBefore(after.keyStart)
	switch {
	case after.inBraces:
		gap = "," + gap
	case gap == " ": // TOML's first line
		gap = "\n"
	}
	return insert(after.end, gap+key+e.file[after.keyEnd:after.start]+"["+strings.Join(literals, ", ")+"]")
}

// drop undoes addArgs, wherever a client or a formatter has since put the key.
func (e entry) drop(n *node) []edit {
	previous := 0 // where the value before it ends
	for _, other := range e.children {
		if other.end <= n.keyStart {
			previous = max(previous, other.end)
		}
	}
	between, next := e.file[previous:n.keyStart], afterItem().FindString(e.file[n.end:])
	switch {
	case strings.Trim(between, ", \t\r\n") == "":
		return []edit{{previous, n.end, ""}}
	case !n.inBraces:
		return []edit{{n.keyStart - len(strings.TrimPrefix(e.gapBefore(n.keyStart), " ")), n.end, ""}}
	case next != "":
		return []edit{{n.keyStart, n.end + len(next), ""}}
	}
	// It is the last key, after a comment. Not every client takes a trailing comma.
	edits := []edit{{n.keyStart, n.end, ""}}
	if comma := strings.LastIndex(afterItem().FindString(between), ","); comma >= 0 {
		edits = append(edits, edit{previous + comma, previous + comma + 1, ""})
	}
	return edits
}

// gapBefore is the line break and indent before an offset, or a space if the
// offset is not the first thing on its line.
func (e entry) gapBefore(at int) string {
	before, ok := strings.CutSuffix(strings.TrimRight(e.file[:at], " \t"), "\n")
	if !ok {
		return " "
	}
	return e.file[len(strings.TrimSuffix(before, "\r")):at]
}
