// Package meaning reads what a call's arguments name: files, shell commands,
// SQL statements and hosts. It reads whole values, and parses only what stands
// under a key that can hold such a thing. Only Examine looks at the file system.
package meaning

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/jsonscan"
)

// Past any of these limits a Reading is Incomplete.
const (
	maxText    = 4 << 20 // bytes of values that one call gets read
	maxScript  = 1 << 20 // bytes of one command line
	maxTokens  = 200_000 // of one SQL text
	maxItems   = 1000    // files, commands, statements, tables or hosts
	maxDepth   = 32      // levels of JSON
	maxNesting = 8       // a script inside a command inside a script…
)

// Reading is what a call names, in order. Nothing in it is redacted.
type Reading struct {
	Files      []File
	Accesses   []Access
	Commands   []Command
	Statements []Statement
	Tables     []string // those of the statements, and those under a key such as table
	Hosts      []string // in lower case, without a port

	// Incomplete says that the call may do more than this: something did not
	// parse, is known only when it runs, or lay past a limit.
	Incomplete bool
	Truncated  bool // it is Incomplete because of a limit
	Opaque     bool // and what was not read could be anything, which no Unknown shows
}

// Base resolves paths. Without the folder that it needs, a path stays as written.
type Base struct {
	Dir  string // for a relative path
	Home string // for ~
}

// ReadExcept reads a call's raw arguments, but for the values whose key skip is true of. skip may be nil.
func ReadExcept(arguments []byte, base Base, skip func(key []byte) bool) Reading {
	return read(arguments, base, skip, nil)
}

func read(arguments []byte, base Base, skip func(key []byte) bool, e *examination) Reading {
	if len(arguments) == 0 {
		return Reading{}
	}
	r := reader{Cursor: jsonscan.Cursor{Src: arguments}, examination: e, home: base.Home, skip: skip, budget: maxText}
	r.value(Other, nil, 0)
	r.Opaque = r.Opaque || !r.Finish()
	if r.values != nil || r.args != nil {
		r.Reading = new(r).readValues(base) // a copy, so that a call which names nothing keeps r off the heap
	}
	r.Opaque = r.Opaque || r.Truncated
	r.Incomplete = r.Incomplete || r.Opaque
	return r.Reading
}

func (r *reader) readValues(base Base) Reading {
	if r.examination != nil && r.args != nil && r.says(" git ") && !r.has(Shell) {
		r.keep(value{kind: Shell, argv: r.args})
		r.args = nil
	}
	dirs := r.folders(base.Dir)
	if r.examination == nil && len(dirs) > 1 {
		dirs = dirs[len(dirs)-1:]
	}
	for _, dir := range dirs {
		for _, v := range r.values {
			r.read(v, dir)
		}
	}
	return r.Reading
}

func (r *reader) has(kind Kind) bool {
	return slices.ContainsFunc(r.values, func(v value) bool { return v.kind == kind })
}

// folders returns each folder that the call may start in.
func (r *reader) folders(base string) (dirs []string) {
	runs := r.has(Shell)
	for i := range r.values {
		v := &r.values[i]
		if runs && (v.under == Path || v.under == location) && v.keySays(" dir directory folder ") {
			v.kind = Folder
		}
		if v.kind == Folder {
			dirs = appendNew(dirs, r.resolve(v.text, base))
		}
	}
	if len(dirs) > maxNesting {
		dirs, r.Truncated = dirs[:1], true
	}
	if dirs == nil {
		return []string{base}
	}
	return dirs
}

// reader collects the values first, since a later one can say where an
// earlier one runs.
type reader struct {
	Reading
	jsonscan.Cursor
	*examination // nil for ReadExcept

	home   string
	skip   func(key []byte) bool
	values []value
	args   []string // to follow the command
	remote bool     // paths are those of a repository, a bucket or an API
	budget int      // what is left of maxText
	left   string   // the folder before the last cd
	pushed []string // by pushd
}

type value struct {
	kind, under Kind // what it is, and what its key can hold
	key         []byte
	text        string
	argv        []string // in place of text
}

func (r *reader) value(under Kind, key []byte, depth int) {
	switch first := r.Peek(); {
	case first == '"':
		raw := r.Str()
		if r.examination != nil && (string(key) == "text" || string(key) == "input" || string(key) == "code") && r.says(" sql ") && r.says(" run execute exec ") {
			under = query
		}
		if kind := under.Of(raw); kind == Remote {
			r.remote = true
		} else if kind != Other || r.examination != nil && under.mayHold(raw) {
			r.keep(value{kind: kind, under: under, key: key, text: r.text(raw)})
		} else if r.examination != nil && namesURL(key) {
			r.keepOddURL(key, raw)
		}
		if r.examination != nil && r.Tool == "web_fetch" && string(key) == "prompt" {
			r.addressesIn(r.text(raw))
		}
	case first != '{' && first != '[':
		r.Literal()
	case depth == maxDepth:
		r.Truncated = true
		r.Skip()
	case first == '{':
		for n := 0; r.More(n, '}'); n++ {
			key := r.Key()
			if slices.Contains(key, '\\') {
				key = []byte(r.text(key))
			}
			if r.skip != nil && r.skip(key) {
				r.Skip()
			} else {
				r.value(KindOfKey(key), key, depth+1)
			}
		}
	case (under == Shell || under == Arguments) && r.list(under):
	default:
		for n := 0; r.More(n, ']'); n++ {
			r.value(under, key, depth+1)
		}
	}
}

// list reads a list of a command's words, and reports whether it was one. A
// list of whole command lines is not.
func (r *reader) list(under Kind) bool {
	start := r.Cursor
	var words []string
	for n := 0; r.More(n, ']'); n++ {
		switch r.Peek() {
		case '"':
			words = append(words, r.text(r.Str()))
		case '{', '[':
			r.Cursor = start
			return false
		default:
			words = append(words, string(r.Literal()))
		}
		if n == maxTokens {
			r.Truncated = true
			r.SkipRest()
			break
		}
	}
	switch {
	case len(words) == 0:
	case under == Arguments:
		r.Opaque = r.Opaque || r.args != nil && r.has(Shell) // whose are they?
		r.args = words
	case IsArgv(words):
		r.keep(value{kind: Shell, argv: words})
	default:
		r.Cursor = start
		return false
	}
	return true
}

// IsArgv tells the words of one command from a list of command lines.
func IsArgv(list []string) bool {
	return len(list) > 0 && (!strings.ContainsAny(list[0], " \n") || len(list) > 1 && strings.HasPrefix(list[1], "-"))
}

func (r *reader) text(raw []byte) string {
	r.budget -= len(raw)
	switch {
	case r.budget < 0 || r.Bad:
		r.Truncated = true
		return ""
	case !slices.Contains(raw, '\\'):
		return string(raw)
	}
	text, err := jsontext.AppendUnquote(nil, r.Quoted(raw))
	r.Opaque = r.Opaque || err != nil
	return string(text)
}

func (r *reader) keep(v value) {
	if len(r.values) == 4*maxItems {
		r.Truncated = true
	} else if v.text != "" || v.argv != nil {
		r.values = append(r.values, v)
	}
}

func (r *reader) read(v value, dir string) {
	if r.examination != nil {
		v.kind = r.kindOf(v)
	}
	switch v.kind {
	case Other:
		if v.under == location || v.under == anchored || v.under == filter {
			r.argument(v, dir)
		}
	case Path:
		r.path(v, dir)
	case Folder:
		if r.examination != nil && !r.has(Shell) && !r.has(Path) || len(r.values) == 1 {
			v.kind, v.text = Path, dir
			r.path(v, dir)
		}
	case Patch:
		r.patch(v.text, dir)
	case URL, Host:
		r.urlValue(v, dir)
	case Table:
		r.addTable(v.text)
	case SQL:
		r.sql(v.text)
	case Shell:
		r.commandValue(v, dir)
	}
}

func (r *reader) path(v value, dir string) {
	if r.examination != nil {
		r.argument(v, dir)
	} else if !r.remote {
		r.addFile(v.text, dir, false)
	}
}

func (r *reader) commandValue(v value, dir string) {
	argv := v.argv
	if argv == nil && r.args != nil && IsArgv([]string{v.text}) {
		argv = []string{v.text}
	}
	var git []string
	if r.examination != nil {
		git = r.impliedByTool(cmp.Or(v.text, strings.Join(argv, " ")))
	}
	if argv == nil {
		r.script(strings.Join(slices.Concat(git, []string{v.text}, r.args), " "), dir, 0)
		return
	}
	s := argvCommand(slices.Concat(git, argv, r.args))
	r.eachPass(0, func() { r.command(s, new(dir), 0) })
}

func (r *reader) sql(text string) {
	if r.examination != nil && !r.isNew(seenKey{text: text}) {
		return
	}
	p := sqlParser{whole: true, judges: r.examination != nil}
	p.parse(text, 0)
	for _, s := range p.statements {
		r.Statements = bounded(r, r.Statements, s)
		for _, table := range s.Tables {
			r.addTable(table)
		}
	}
	if !p.whole {
		r.unreadSQL()
	}
}

func (r *reader) unreadSQL() {
	r.Incomplete = true
	if r.examination != nil {
		r.Statements = bounded(r, r.Statements, Statement{Verb: Unknown})
	}
}

func (r *reader) addTable(name string) {
	if !slices.Contains(r.Tables, name) {
		r.Tables = bounded(r, r.Tables, name)
	}
}

func indexOrEnd(text, chars string) int {
	return cmp.Or(strings.IndexAny(text, chars)+1, len(text)+1) - 1
}

func bounded[T any](r *reader, list []T, item T) []T {
	if len(list) == maxItems {
		r.Truncated = true
		return list
	}
	return append(list, item)
}
