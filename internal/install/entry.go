package install

import (
	"regexp"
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
}

// entries returns the servers under the keys that any client uses.
func entries(root *node, text string) []entry {
	var all []entry
	add := func(servers *node, project string) {
		for _, n := range servers.members() {
			if n.is(kindTable) {
				all = append(all, entry{n, project, n.get("command"), n.get("args"), text})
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
//
// A missing list is added with a space inside each bracket, which an empty
// list never gets. That is how dropArgs knows which of the two to give back.
func (e entry) prependArgs(literals []string) edit {
	switch inLine := strings.Join(literals, ", "); {
	case e.args == nil:
		return insert(e.command.end, e.argsKey()+"[ "+inLine+" ]")
	case len(e.args.items()) == 0:
		return insert(e.args.start+1, inLine)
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

// dropArgs undoes prependArgs for the first n items.
func (e entry) dropArgs(n int) []edit {
	items, list := e.args.items(), e.written(e.args)
	if n == len(items) && strings.HasPrefix(list, `[ "`) && e.file[e.command.end:max(e.command.end, e.args.start)] == e.argsKey() {
		return []edit{{e.command.end, e.args.end, ""}}
	}
	var edits []edit
	for _, item := range items[:n] {
		edits = append(edits, edit{item.start, item.end + len(afterItem().FindString(e.file[item.end:e.args.end])), ""})
	}
	return edits
}

// argsKey is the text from the end of the command to the start of an args list
// that follows it, spelled and indented as the command's key is.
func (e entry) argsKey() string {
	key := e.file[e.command.keyStart:e.command.keyEnd]
	if i := strings.LastIndex(key, "command"); i >= 0 {
		key = key[:i] + "args" + key[i+len("command"):]
	}
	gap := e.gapBefore(e.command.keyStart)
	switch {
	case e.command.inBraces:
		gap = "," + gap
	case gap == " ": // TOML's first line
		gap = "\n"
	}
	return gap + key + e.file[e.command.keyEnd:e.command.start]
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
