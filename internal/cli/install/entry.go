package install

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// entry is one server in a file.
type entry struct {
	*node
	source
	project       string // Claude Code keeps servers for each project folder too
	launch        *node  // the table that holds command, args and env
	command, args *node  // nil when absent
	inTOML        bool
	oneList       bool // as in opencode, whose "command" is a list of the program and its arguments
}

// entries returns the servers under the keys that any client uses.
func entries(root *node, path, text string) []entry {
	var all []entry
	add := func(n *node, project string, underMCP bool) {
		e := entry{node: n, source: source(text), project: project, launch: n, command: n.get("command"), args: n.get("args"), inTOML: isTOML(path)}
		e.oneList = underMCP && (e.command.is(kindList) || n.get("type").says("remote"))
		switch words := e.command.items(); {
		case e.oneList && words != nil:
			e.command, e.args = words[0], &node{kind: kindList, children: words[1:]}
		case e.command.is(kindTable): // Zed's older form
			e.launch, e.command, e.args = e.command, e.command.get("path"), e.command.get("args")
		}
		if n.is(kindTable) {
			all = append(all, e)
		}
	}
	for _, key := range []string{"mcpServers", "servers", "mcp_servers", "context_servers", "amp.mcpServers"} {
		for _, n := range root.get(key).members() {
			add(n, "", false)
		}
	}
	for _, n := range root.get("mcp").members() {
		if isServer(n) {
			add(n, "", true)
		} else if n.key == "servers" { // VS Code's settings.json, and opencode 2
			for _, n := range n.members() {
				add(n, "", true)
			}
		}
	}
	for _, project := range root.get("projects").members() {
		for _, n := range project.get("mcpServers").members() {
			add(n, project.key, false)
		}
	}
	if all == nil && filepath.Base(path) == ".mcp.json" { // a plugin's has its servers at the top
		for _, n := range root.members() {
			if isServer(n) {
				add(n, "", false)
			}
		}
	}
	return all
}

// isServer tells a server from the other settings that may stand beside it.
func isServer(n *node) bool {
	target := cmp.Or(n.get("command"), n.get("url"))
	return target.is(kindString) || target.is(kindList)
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

func (e entry) envKey() string {
	if e.oneList {
		return "environment"
	}
	return "env"
}

// prependArgs puts literals at the head of args, in the list's own layout.
func (e entry) prependArgs(literals []string) edit {
	switch {
	case e.args == nil:
		return e.addKey(e.command, "args", list(literals))
	case len(e.args.items()) == 0:
		return insert(e.args.start+1, strings.Join(literals, ", "))
	}
	inside := string(e.source[e.args.start+1:])
	return e.insertItems(len(e.source)-len(strings.TrimLeft(inside, " \t\r\n")), literals)
}

// dropArgs undoes prependArgs for the first n items. A list that would be left
// with nothing in it goes too, unless keepArgs says that it was there before.
func (e entry) dropArgs(n int) []edit {
	items := e.args.items()
	edits := e.dropItems(items[:n])
	rest := string(e.source[e.args.start:items[0].start] + e.source[edits[n-1].end:e.args.end])
	switch {
	case n < len(items) || strings.Trim(rest, "[] \t\r\n") != "":
	case !slices.Contains(e.argv()[:n], keepArgs):
		return e.drop(e.launch, e.args)
	case items[0].start > e.args.start+1: // the space inside is a formatter's: prependArgs leaves none here
		return []edit{replace(e.args, "[]")}
	}
	return edits
}
