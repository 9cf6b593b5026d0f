package home

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/decklog/decklog/internal/call"
)

// Hints words the commands that decklog tells a person to run, so that in any
// shell and folder they reach the same store. The zero value names no path.
type Hints struct{ flags string }

// Hints is for a process on this home, with the configuration file at config.
// It names only what a shell with none of our variables would not find.
func (h Home) Hints(config string) (hints Hints) {
	if state, err := platformStateDir(); err != nil || h.Dir != filepath.Join(state, folder) {
		hints.flags = " --home " + Quote(h.Dir)
	}
	if path, err := filepath.Abs(config); err == nil && config != "" && path != h.Config() {
		hints.flags += " --config " + Quote(path)
	}
	return hints
}

// NamesPaths reports whether the commands show anything of this machine.
func (h Hints) NamesPaths() bool { return h.flags != "" }

// Command is "decklog" with args, which must be quoted already. A command that
// concerns the whole store has no workspace.
func (h Hints) Command(workspace, args string) string {
	if workspace != "" && workspace != call.DefaultWorkspace {
		args += " --workspace " + Quote(workspace)
	}
	return "decklog " + args + h.flags
}

// Quote makes text one word of a shell's command.
func Quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:"
	if runtime.GOOS != "windows" {
		if text != "" && strings.Trim(text, plain) == "" {
			return text
		}
		// Fish reads a backslash inside single quotes too.
		return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
	}
	switch {
	case text != "" && strings.Trim(text, plain+`\`) == "":
		return text
	case strings.ContainsAny(text, "\"$`%!“”„"): // cmd and PowerShell have no quoting in common for these
		return "VALUE"
	}
	return `"` + text + `"`
}

// Break tells a person that a workspace's audit trail is broken, and what to do.
func (h Hints) Break(workspace, problem string) string {
	return "the audit trail is broken: " + problem + ". The approvals that were open are void, and nothing is signed. " +
		"Find out why, then run `" + h.Command(workspace, "audit acknowledge --reason TEXT") + "`"
}
