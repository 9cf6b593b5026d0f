package install

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	onWindows = runtime.GOOS == "windows"
	// callOperator lets PowerShell run a path that is in quotes.
	callOperator = "& "
)

// shellLine is one simple command. Its words keep their quotes.
type shellLine struct {
	before, after string // such as variables and redirections
	words         []string
}

// parseShell gives no words for a pipe, a list or anything else that is more than one command.
func parseShell(text string) (line shellLine) {
	command := strings.TrimPrefix(text, callOperator)
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return line
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return line
	}
	for _, word := range call.Args {
		line.words, line.after = append(line.words, command[word.Pos().Offset():word.End().Offset()]), command[word.End().Offset():]
	}
	line.before = text[:len(text)-len(command)+int(call.Args[0].Pos().Offset())]
	return line
}

func (l shellLine) argv() (argv []string) {
	for _, word := range l.words {
		argv = append(argv, strings.Trim(word, `'"`))
	}
	return argv
}

// shellWords writes a command line. Its slashes are the kind that every shell takes.
func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(filepath.ToSlash(word), syntax.LangBash) // only a NUL fails
	}
	return strings.Join(quoted, " ")
}

func hookCommand(binary, client string) string {
	if onWindows && client != "claude-code" && shellWords(binary) != filepath.ToSlash(binary) { // Claude Code has bash there too
		return callOperator + shellWords(binary, "hook", client)
	}
	return shellWords(binary, "hook", client)
}

// retarget points a hook's command at this binary and sets w's flags, as update does for a server.
func (w Wrapper) retarget(command string) string {
	line := parseShell(command)
	if w.replaces(line.argv()[0]) {
		line.words[0] = shellWords(w.Binary)
	}
	for pair := range slices.Chunk(w.flags(nil), 2) {
		switch i := slices.IndexFunc(line.words, func(word string) bool { return namesFlag(word, pair[0]) }); {
		case i < 0:
			line.words = append(line.words, shellWords(pair...))
		case line.words[i] == pair[0] && i+1 < len(line.words):
			line.words[i+1] = shellWords(pair[1])
		default:
			line.words[i] = shellWords(pair...)
		}
	}
	return line.before + strings.Join(line.words, " ") + line.after
}
