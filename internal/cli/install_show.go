package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/human"
)

func (j *clientEdit) printLines(lines []string) error {
	for i, line := range lines {
		lines[i] = human.Printable(line)
	}
	_, err := fmt.Fprint(j.stdout, strings.Join(lines, "\n"), "\n\n")
	return err
}

// subject names what a change is about.
func subject(c install.Change) string {
	switch {
	case c.Hooks:
		return "the hook for its own tools"
	case c.Project != "":
		return c.Server + " (in " + c.Project + ")"
	}
	return c.Server
}

// show prints a diff of command lines. One of the file's own lines would show
// the credentials that stand beside them.
func (j *clientEdit) show(p install.Plan) error {
	var notes []string
	if !p.HooksOnly && !slices.ContainsFunc(p.Changes, func(c install.Change) bool { return !c.Hooks }) {
		notes = append(notes, "no MCP servers were recognised in it")
	}
	if j.installing && p.Synced() && p.New != p.Old {
		notes = append(notes, "Settings Sync copies this file to your other machines, where a wrapped entry needs decklog at this same path. "+
			`Put it there, or turn off the sync of "MCP Servers"`)
	}
	if j.asJSON {
		for _, note := range notes {
			j.notef("%s: %s.", p.Path, note)
		}
		return nil
	}
	lines := []string{strings.TrimPrefix(p.Client+": ", ": ") + p.Path}
	for _, note := range notes {
		lines = append(lines, "  "+note)
	}
	for _, c := range p.Changes {
		name := "  " + subject(c)
		switch c.Outcome {
		case install.LeftAlone:
			lines = append(lines, name+" is left alone: "+c.Reason)
		case install.Unchanged:
			lines = append(lines, name+" is "+c.Reason)
		default:
			lines = append(lines, strings.TrimSuffix(name+", "+c.Reason, ", "))
			if c.Before != "" {
				lines = append(lines, "  - "+c.Before)
			}
			if c.After != "" {
				lines = append(lines, "  + "+c.After)
			}
		}
	}
	return j.printLines(lines)
}

func (j *clientEdit) printJSON(files []fileEdit) error {
	type line struct {
		Client string `json:"client,omitempty"`
		File   string `json:"file"`
		install.Change
	}
	for _, f := range files {
		for _, c := range f.Changes {
			if err := printJSON(j.stdout, line{f.Client, f.Path, c}); err != nil {
				return err
			}
		}
	}
	return nil
}

// inForce reports whether decklog guards what a change of install's is about, as the file now stands.
func (f fileEdit) inForce(c install.Change) bool {
	return c.Outcome == install.Unchanged || c.Outcome != install.LeftAlone && f.written
}

// groups are lists under keys, in the order in which the keys came up.
type groups struct {
	keys  []string
	items map[string][]string
}

func (g *groups) add(key, item string) {
	if g.items == nil {
		g.items = map[string][]string{}
	}
	if g.items[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.items[key] = append(g.items[key], item)
}

// coverage says what is guarded, what is not, and what the person must still do.
type coverage struct {
	guarded groups // by client
	open    groups // by the command that would guard them, which may be ""
	steps   []string
}

// add takes in a file. again is the command that installs into it, and hooked says that its client's hook is in force.
func (c *coverage) add(f fileEdit, again string, hooked bool) {
	owner := f.Client + ": "
	if f.Named {
		owner = f.Path + ": "
	}
	if f.fault != nil {
		c.open.add(again, "whatever is in "+f.Path+", which could not be edited")
		return
	}
	var pending []string
	for _, change := range f.Changes {
		name := subject(change)
		if change.Hooks {
			name = "its own tools"
		}
		switch {
		case f.inForce(change):
			c.guarded.add(owner, name)
		case change.Outcome != install.LeftAlone:
			pending = append(pending, name)
		case hooked:
			c.open.add(change.Fix, owner+name+" (only the hook sees its calls): "+change.Reason)
		default:
			c.open.add(change.Fix, owner+name+": "+change.Reason)
		}
	}
	if step, unseen := install.HookNotes(f.Hook); hooked && step != "" {
		c.steps = append(c.steps, owner+step)
		c.open.add("", owner+unseen+", which it never shows to hooks")
	}
	if pending != nil {
		c.open.add(again, owner+strings.Join(pending, ", "))
	}
}

func (j *clientEdit) coverage(files []fileEdit) (lines []string) {
	c, hooked := coverage{}, map[string]bool{}
	for _, f := range files {
		hooked[f.Client] = hooked[f.Client] || slices.ContainsFunc(f.Changes, func(c install.Change) bool { return c.Hooks && f.inForce(c) })
	}
	for _, f := range files {
		c.add(f, j.wrapper.InstallCommand(f.File), hooked[f.Client])
	}
	if j.noHooks {
		c.steps = append(c.steps, "To see to coding agents' own tools too, run this without --no-hooks")
	}
	if slices.ContainsFunc(files, func(f fileEdit) bool { return f.written }) {
		c.steps = append(c.steps, "Restart the clients, use a tool, and look for its row in "+j.hint("runs"))
	}
	var guarded, open []string
	for _, owner := range c.guarded.keys {
		guarded = append(guarded, owner+strings.Join(c.guarded.items[owner], ", "))
	}
	for _, fix := range c.open.keys {
		if fix != "" {
			open = append(append(open, c.open.items[fix]...), "  $ "+fix)
		}
	}
	section := func(title string, items []string) {
		if items != nil {
			lines = append(lines, title)
		}
		for _, item := range items {
			lines = append(lines, "  "+item)
		}
	}
	if guarded == nil {
		lines = append(lines, "Guarded: nothing")
	}
	section("Guarded:", guarded)
	section("Not guarded:", append(open, c.open.items[""]...))
	section("Left for you to do:", c.steps)
	return lines
}
