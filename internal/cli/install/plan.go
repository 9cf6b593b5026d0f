package install

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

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
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	Before  string  `json:"before,omitempty"`
	After   string  `json:"after,omitempty"`
}

// Plan is a file's text before and after an edit. Making one writes nothing.
type Plan struct {
	File
	Changes  []Change
	Old, New string
}

// Install plans to wrap the servers in a file.
func (w Wrapper) Install(f File) (Plan, error) { return plan(f, w.wrap) }

// Uninstall plans to unwrap the servers in a file.
func (w Wrapper) Uninstall(f File) (Plan, error) { return plan(f, w.unwrap) }

func plan(f File, decide func(entry) step) (Plan, error) {
	text, err := read(f.Path)
	if err != nil {
		return Plan{}, err
	}
	root, err := parse(f.Path, text)
	if err != nil {
		return Plan{}, err
	}
	p := Plan{File: f, Old: text}
	var edits []edit
	var want [][]string
	for _, e := range entries(root, f.Path, text) {
		s, argv := decide(e), e.argv()
		change := Change{Server: e.key, Project: e.project, Outcome: s.outcome, Reason: s.reason}
		if s.edits != nil {
			change.Before, change.After = s.before, s.after
			if s.before == "" {
				change.Before, change.After = difference(argv, s.argv)
			}
			argv = s.argv
		}
		p.Changes, edits, want = append(p.Changes, change), append(edits, s.edits...), append(want, argv)
	}
	p.New = apply(text, edits)
	if edits != nil && !starts(f.Path, p.New, want) {
		return Plan{}, errors.New("the edited text would not read back as it should; edit it by hand")
	}
	return p, nil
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

func apply(text string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(text[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	out.WriteString(text[done:])
	return out.String()
}

// starts reports whether text parses, and its entries start just these command lines.
func starts(path, text string, want [][]string) bool {
	root, err := parse(path, text)
	return err == nil && slices.EqualFunc(entries(root, path, text), want, func(e entry, argv []string) bool {
		return slices.Equal(e.argv(), argv)
	})
}
