package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/decklog/decklog/internal/record/redact"
)

// maxFileSize allows for Claude Code, which keeps its history in the same file.
const maxFileSize = 64 << 20

// Outcome is what a plan does with an entry.
type Outcome string

// The outcomes. The first three change the file.
const (
	Wrapped   Outcome = "wrapped"
	Updated   Outcome = "updated" // it was wrapped, by another binary or with other flags
	Unwrapped Outcome = "unwrapped"
	Unchanged Outcome = "unchanged"  // it is as it should be
	LeftAlone Outcome = "left_alone" // an edit could break it
)

// Change tells a person what becomes of one entry. It holds nothing of the
// entry's variables or headers, or of the server's own arguments.
type Change struct {
	Server  string  `json:"server"`
	Project string  `json:"project,omitempty"`
	Hooks   bool    `json:"hooks,omitzero"` // it is about the client's hooks, and Server is the client
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	Fix     string  `json:"fix,omitempty"`
	Before  string  `json:"before,omitempty"`
	After   string  `json:"after,omitempty"`
}

// Plan is a file's text before and after an edit. Making one writes nothing.
type Plan struct {
	File
	Changes  []Change
	Old, New string
	Untried  []Remote // the servers that it wraps only if their handshakes work
	Absent   bool     // there is no file yet
	Remove   bool     // the file was made for our hooks, and New is what is left of it
}

// Install plans to wrap the servers in a file, and to register the hooks that belong there.
func (w Wrapper) Install(f File) (Plan, error) { return plan(f, w.wrap, w.register) }

// Uninstall plans to undo Install.
func (w Wrapper) Uninstall(f File) (Plan, error) { return plan(f, w.unwrap, w.unregister) }

var errReadBack = errors.New("the edited text would not read back as it should; edit it by hand")

func plan(f File, server func(File, entry) step, hooks func(*Plan, *node) step) (Plan, error) {
	text, err := read(f.Path)
	_, missing := os.Lstat(f.Path) // a link that leads nowhere is not ours to replace
	p := Plan{File: f, Old: text, New: text, Absent: errors.Is(missing, fs.ErrNotExist) && f.HooksOnly}
	if err != nil && !p.Absent {
		return Plan{}, err
	}
	root, err := parse(f.Path, text)
	if err == nil && !f.HooksOnly {
		root, err = p.editServers(root, server)
	}
	if err != nil || f.Hook == "" {
		return p, err
	}
	s := hooks(&p, root)
	p.Changes, p.New = append(p.Changes, s.change(Change{Server: f.Hook, Hooks: true})), apply(p.New, s.edits)
	if _, err := parse(f.Path, p.New); err != nil {
		return Plan{}, errReadBack
	}
	return p, nil
}

// editServers returns the new text's tree, once it has seen that its entries start what they should.
func (p *Plan) editServers(root *node, decide func(File, entry) step) (*node, error) {
	var edits []edit
	var want [][]string
	for _, e := range entries(root, p.Path, p.Old) {
		s, argv := decide(p.File, e), e.argv()
		if s.edits != nil {
			if s.before == "" {
				s.before, s.after = difference(argv, s.argv)
			}
			argv = s.argv
		}
		if s.untried != nil {
			p.Untried = append(p.Untried, *s.untried)
		}
		p.Changes = append(p.Changes, s.change(Change{Server: e.key, Project: e.project}))
		edits, want = append(edits, s.edits...), append(want, argv)
	}
	if edits == nil {
		return root, nil
	}
	p.New = apply(p.Old, edits)
	root, err := parse(p.Path, p.New)
	if err != nil || !slices.EqualFunc(entries(root, p.Path, p.New), want, func(e entry, argv []string) bool { return slices.Equal(e.argv(), argv) }) {
		return nil, errReadBack
	}
	return root, nil
}

func (s step) change(c Change) Change {
	c.Outcome, c.Reason, c.Fix, c.Before, c.After = s.outcome, s.reason, s.fix, s.before, s.after
	return c
}

// Follows reports whether a plan does just what an earlier one showed, but for the outcome of its handshakes.
func (p Plan) Follows(shown Plan) bool {
	return slices.EqualFunc(p.Changes, shown.Changes, func(now, then Change) bool {
		return now == then || then.Reason == ifItWorks && now.Server == then.Server && (now.Outcome == LeftAlone || now.After == then.After)
	})
}

// difference shows two command lines as far as they differ, and one word more.
// The rest may hold a credential that no pattern would find.
func difference(before, after []string) (string, string) {
	same := 0
	for same < min(len(before), len(after)) && before[len(before)-1-same] == after[len(after)-1-same] {
		same++
	}
	if same <= 1 {
		return redact.Command(before), redact.Command(after)
	}
	show := func(argv []string) string { return redact.Command(argv[:len(argv)-same+1]) + " …" }
	return show(before), show(after)
}

func read(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Size() > maxFileSize:
		return "", fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), errors.Unwrap(err)
}
