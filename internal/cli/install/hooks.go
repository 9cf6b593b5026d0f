package install

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/record/redact"
)

// hookForm is how a client's settings spell a hook.
type hookForm struct {
	command, timeout string // the keys
	typed            bool   // a handler says "type": "command"
	grouped          bool   // an event lists groups of handlers
	versioned        bool   // the file says "version": 1
	file             string // of our own, where the client reads a folder of them
}

func hookFormOf(client string) hookForm {
	form := hookForm{command: "command", timeout: "timeout", typed: true, grouped: true}
	switch client {
	case "copilot":
		form.command, form.timeout, form.grouped, form.versioned = "bash", "timeoutSec", false, true
		form.file = "decklog.json"
		if onWindows {
			form.command = "powershell"
		}
	case "cursor":
		form.typed, form.grouped, form.versioned = false, false, true
	}
	return form
}

// HookNotes says what the person must do before a client runs its hooks, and
// which of its tools it never shows to them. Either may be "".
func HookNotes(client string) (step, unseen string) {
	if client == "codex" {
		return "trust the hooks under /hooks, unless you have. It skips new or changed ones without a word", "hosted web search and write_stdin"
	}
	return "", ""
}

// item writes what an event's list gets.
func (f hookForm) item(command, timeout string) string {
	item := fmt.Sprintf(`%q: %s, %q: %s}`, f.command, quote(command)[0], f.timeout, timeout)
	if f.typed {
		item = `"type": "command", ` + item
	}
	if f.grouped {
		return `{"hooks": [{` + item + "]}"
	}
	return "{" + item
}

// hookOf returns a handler's command if that is "decklog hook", and nothing more.
func (w Wrapper) hookOf(handler *node) *node {
	command := cmp.Or(handler.get("command"), handler.get("bash"), handler.get("powershell"))
	if command.is(kindString) && w.starts(parseShell(command.text).argv(), "hook") {
		return command
	}
	return nil
}

// ourHandlers returns those in an event's list, and in its groups.
func (w Wrapper) ourHandlers(event *node) (handlers []*node) {
	for _, item := range event.items() {
		if w.hookOf(item) != nil {
			handlers = append(handlers, item)
		}
		handlers = append(handlers, w.ourHandlers(item.get("hooks"))...)
	}
	return handlers
}

// registered is the command of the first hook of ours in a file, or "".
func (w Wrapper) registered(root *node) string {
	for _, event := range root.get("hooks").members() {
		if handlers := w.ourHandlers(event); handlers != nil {
			return w.hookOf(handlers[0]).text
		}
	}
	return ""
}

// register puts our hook after the user's own for each of the client's events.
func (w Wrapper) register(p *Plan, root *node) step {
	s, form, hooks := source(p.New), hookFormOf(p.Hook), root.get("hooks")
	switch {
	case hooks != nil && !hooks.is(kindTable):
		return w.leaveUntil(p.File, `its "hooks" is not an object`)
	case root.get("disableAllHooks").says("true"), root.get("hooksConfig", "enabled").says("false"):
		return w.leaveUntil(p.File, "this file turns all hooks off")
	}
	before := w.registered(root)
	command := w.retarget(cmp.Or(before, hookCommand(w.Binary, p.Hook)))
	client, _ := hook.Named(p.Hook) // UserFiles has it from there
	var edits []edit
	var events []string // that the file lacks
	for _, event := range client.Events {
		timeout, listed := strconv.Itoa(int(event.Timeout/client.TimeoutUnit)), hooks.get(event.Name)
		ours := w.ourHandlers(listed)
		switch item := form.item(command, timeout); {
		case listed == nil:
			events = append(events, block(strconv.Quote(event.Name)+": [", []string{item}, "]"))
		case !listed.is(kindList):
			return w.leaveUntil(p.File, fmt.Sprintf("its %q is not a list", event.Name))
		case ours == nil:
			edits = append(edits, s.appendJSON(listed, item))
		}
		for _, handler := range ours {
			edits = append(edits, w.updateHandler(s, handler, form.timeout, timeout)...)
		}
	}
	members := []string{block(`"hooks": {`, events, "}")}
	if form.versioned && root.get("version") == nil {
		members = append(members, `"version": 1`) // last, which tells uninstall that it is ours
	}
	switch {
	case events == nil:
	case hooks != nil:
		edits = append(edits, s.appendJSON(hooks, events...))
	case p.Absent:
		edits = append(edits, insert(0, s.layOut(block("{", members, "}\n"), "\n")))
	case root.end == 0: // it is empty, or only comments
		edits = append(edits, insert(len(s)-len(strings.TrimPrefix(p.New, byteOrderMark)), s.layOut(block("{", members, "}"), " ")))
	default:
		edits = append(edits, s.appendJSON(root, members...))
	}
	switch {
	case edits == nil:
		return step{outcome: Unchanged, reason: "already registered"}
	case before == "":
		return step{outcome: Wrapped, edits: edits, after: redact.Text(command)}
	}
	return step{outcome: Updated, edits: edits, before: redact.Text(before), after: redact.Text(command)}
}

// updateHandler also sets the timeout, since a client runs the tool if it gives up before the hook does.
func (w Wrapper) updateHandler(s source, handler *node, timeoutKey, timeout string) (edits []edit) {
	command := w.hookOf(handler)
	if text := w.retarget(command.text); text != command.text {
		edits = append(edits, replace(command, quote(text)[0]))
	}
	if old := handler.get(timeoutKey); old == nil {
		edits = append(edits, s.addKey(command, timeoutKey, timeout))
	} else if !old.says(timeout) {
		edits = append(edits, replace(old, timeout))
	}
	return edits
}

// unregister takes our hooks out, with whatever register made to hold them.
func (w Wrapper) unregister(p *Plan, root *node) step {
	s, hooks := source(p.New), root.get("hooks")
	result := step{outcome: Unwrapped, before: redact.Text(w.registered(root))}
	if result.before == "" {
		return step{outcome: Unchanged, reason: "not registered"}
	}
	var emptied []*node
	for _, event := range hooks.members() {
		var items []*node
		for _, item := range event.items() {
			group := item.get("hooks")
			switch ours := w.ourHandlers(group); {
			case w.hookOf(item) != nil, ours != nil && len(ours) == len(group.items()):
				items = append(items, item)
			case ours != nil:
				result.edits = append(result.edits, s.drop(group, ours...)...)
			}
		}
		if s.madeFor(event, items) {
			emptied = append(emptied, event)
		} else {
			result.edits = append(result.edits, s.drop(event, items...)...)
		}
	}
	if !s.madeFor(hooks, emptied) {
		result.edits = append(result.edits, s.drop(hooks, emptied...)...)
		return result
	}
	members := []*node{hooks}
	if version := root.get("version"); version != nil && hookFormOf(p.Hook).versioned && s.blank(hooks.end, version.keyStart) {
		members = append(members, version)
	}
	result.edits = s.drop(root, members...)
	switch {
	case !s.madeFor(root, members):
	case strings.HasPrefix(s.written(root), `{ "`):
		result.edits = []edit{replace(root, "")}
	default:
		p.Remove = s.blank(0, root.start) && s.blank(root.end, len(s))
	}
	return result
}

// madeFor reports whether an object or a list is one of our blocks, with nothing in it but these children.
func (s source) madeFor(parent *node, children []*node) bool {
	if len(children) == 0 || len(children) < len(parent.children) || children[0].keyStart == parent.start+1 {
		return false
	}
	at := parent.start + 1
	for _, child := range children {
		if !s.blank(at, child.keyStart) {
			return false
		}
		at = child.end
	}
	return s.blank(at, parent.end-1)
}
