package meaning

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
)

// Unknown stands, in what Examine returns, for text that is known only when the call runs.
const Unknown = "\ufdd0"

func isUnknown(text string) bool { return strings.Contains(text, Unknown) }

// Setting is what Examine knows of a call beside its arguments.
type Setting struct {
	Base
	Project  string
	Local    bool // the server sees our files, so links are followed and patterns matched
	Tool     string
	Effect   call.Effect
	Declared bool // the effect is destructive by somebody's word, and not for want of one
}

// Examine is ReadExcept for rules, which must miss nothing, where a record must invent
// nothing. It works out the shell's variables, looks inside commands that run
// elsewhere, and gives Accesses in place of Files.
func Examine(arguments []byte, s Setting) Reading {
	return read(arguments, Base{Dir: cmp.Or(s.Dir, s.Project, Unknown), Home: cmp.Or(s.Home, Unknown)}, nil, &examination{Setting: s})
}

// examination is the part of a reader that only Examine has.
type examination struct {
	Setting
	scopes
	toolWords []string
	elsewhere bool              // the command being read runs on another machine, or in a container
	links     map[string]string // where each path leads, "" for no link; with those that the call makes
	entries   int               // of folders, read so far
	seen      map[seenKey]bool
	project   string   // with its links followed
	temporary []string // the same
}

// seenKey is a path with its use, or SQL with none.
type seenKey struct {
	text string
	how  use
}

// isNew keeps a script's later passes from repeating what the first found.
func (e *examination) isNew(key seenKey) bool {
	if e.seen == nil {
		e.seen = map[seenKey]bool{}
	}
	old := e.seen[key]
	e.seen[key] = true
	return !old
}

// says reports whether the tool's name has one of some words.
func (e *examination) says(list words) bool {
	if e.toolWords == nil {
		e.toolWords = NameWords(e.Tool)
	}
	return slices.ContainsFunc(e.toolWords, list.has)
}

// asks reports whether the tool's own name starts with a verb that only asks, as get_symbols and git_log do.
func (e *examination) asks() bool {
	name := append(NameWords(e.Tool[strings.LastIndex(e.Tool, "__")+1:]), "", "")
	return words(" get find show describe analyze inspect count ").has(name[0]) || name[0] == "git" && words(" status log diff show blame ").has(name[1])
}

func (v value) keySays(list words) bool {
	return slices.ContainsFunc(NameWords(string(v.key)), list.has)
}

// kindOf corrects, by the tool's name, what a value was taken for by its key and its start.
func (e *examination) kindOf(v value) Kind {
	runsShell := func() bool { return e.says(" bash shell sh terminal powershell process ") }
	switch {
	case v.argv != nil:
	case v.under == Shell && e.says(" redis mongo mongodb ") && !runsShell():
		return Other
	case v.under == Shell && (v.kind == URL || runsShell()), v.under == script && runsShell():
		return Shell
	case v.under == script && v.kind == Shell && !strings.HasPrefix(v.text, "#!"):
		if _, whole := ParseShell(v.text); !whole {
			return Other // it was another language
		}
	case v.under == query && v.kind != URL && e.says(" search find grep docs lookup ask list knowledge web rag memory ") && !e.says(" sql "):
		return Other // DROP TABLE syntax
	case v.under == Shell && e.says(" sql "), v.under == query && e.says(" sql query execute exec statement transaction ") && mayBeSQL(v.text),
		v.under == query && strings.HasPrefix(v.text, Unknown):
		return SQL
	}
	return v.kind
}

// impliedByTool returns the first words of a command, where a tool such as git_push leaves them out.
func (e *examination) impliedByTool(line string) []string {
	first := line[:indexOrEnd(line, " ")]
	if !e.says(" git ") || Program(first) == "git" {
		return nil
	}
	for _, sub := range e.toolWords {
		if sub != first && gitFlags[sub] != nil {
			return []string{"git", sub}
		}
	}
	return []string{"git"}
}

// argument adds a path that stands by itself. Only the tool and the key tell what is done to it.
func (r *reader) argument(v value, dir string) {
	const (
		destinations words = " destination dest dst target to new output out save "
		copies       words = " copy cp convert extract compress zip unzip archive export download "
		moves        words = " move mv rename "
		removes      words = " delete remove rm unlink trash "
		writes       words = " write create append save mkdir touch screenshot "
		lists        words = " list ls glob info stat tree exists metadata "
		shows        words = " read cat view grep content contents search "
	)
	e, how := r.examination, reads|changes
	isDestination := func(v value) bool { return v.keySays(destinations) }
	others := r.values[:min(len(r.values), maxNesting)]
	switch {
	case v.keySays(" identity key keyfile ") && !e.says(shows) && slices.ContainsFunc(others, func(v value) bool { return v.kind == Host || v.kind == URL }):
		how = named // to sign in with, as by ssh -i
	case v.keySays(" output ") || isDestination(v) && (e.says(copies) || e.says(moves)):
		how = changes
	case v.under == filter, v.keySays(" input attachment attachments template "), e.says(" upload attach send import "), e.says(copies) && v.keySays(" uri url "),
		e.says(copies) && slices.ContainsFunc(others, isDestination), v.keySays(" image font logo svg ") && e.says(" add insert "):
		how = reads
	case e.says(shows), e.says(copies), e.says(moves):
	case e.says(writes), e.says(removes), e.says(lists):
		how = changes
	}
	if e.says(removes) || e.says(moves) && how != changes {
		how |= itself
	}
	// Many servers annotate nothing, and their read_file would change every file that it reads.
	plainlyReads := e.Effect == call.Destructive && !e.Declared && (e.says(lists) || e.says(shows) || e.asks() && !isDestination(v)) &&
		!e.says(writes) && !e.says(removes) && !e.says(moves) && !e.says(copies) && !e.says(" and or edit replace update set put patch insert add modify clear ")
	views := e.says(" editor ") && slices.ContainsFunc(others, func(v value) bool { return v.kind == Shell && v.text == "view" })
	if !e.Effect.Changes() || plainlyReads || views {
		how &^= changes
	}
	if v.kind != Path || r.remote { // it may be no file of ours
		switch {
		case v.under != filter && !r.remote && !strings.Contains(v.text, "/") && !strings.HasPrefix(v.text, ".") && !e.exists(r.resolve(v.text, dir)):
			return
		case !r.leavesFolder(v.text, dir):
			how &^= changes
		}
	}
	r.access(v.text, dir, how|named)
}

// leavesFolder tells a path to elsewhere on this machine from one in a repository, a bucket or an API.
func (r *reader) leavesFolder(name, dir string) bool {
	if !IsAbs(name) {
		first := r.resolve(name[:indexOrEnd(name, "/")], dir)
		return r.Local && (strings.HasPrefix(name, "~/") || strings.Contains(name, "../") || r.link(first) != "" || !r.remote && r.exists(first))
	}
	return r.exists(name[:1+indexOrEnd(name[1:], "/")])
}

func (e *examination) exists(name string) bool {
	if !e.sees(name) {
		return false
	}
	_, err := os.Lstat(name)
	return err == nil
}

// sees is false of a Windows share, since a look at one would contact its host.
func (e *examination) sees(name string) bool {
	return e.Local && !e.elsewhere && IsAbs(name) && !isUnknown(name) && !strings.HasPrefix(name, `\\`) && (os.PathSeparator == '/' || !strings.HasPrefix(name, "//"))
}
