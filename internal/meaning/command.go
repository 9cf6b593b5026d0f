package meaning

import (
	"slices"
	"strings"
)

// Command is a program that a call runs. Wrappers such as sudo, env and bash -c
// are seen through, and a cd is not listed.
type Command struct {
	Program string // without its folder
	Args    []string
	Dir     string // where it runs, as far as is known

	// Only Examine gives these.
	Subcommand string   // the first operand, or what git's alias stands for
	Flags      []string // without values; -rf gives -r and -f, and git's have their long names
}

// wrappers run the rest of their line. valued are their flags that take a
// value, and operands is how many other words come before the program.
var wrappers = [...]struct {
	names, valued words
	operands      int
}{
	{" sudo doas ", " -u -g -h -p -C -D -R -T -U --user --group --chdir ", 0},
	{" env ", " -u -C --unset --chdir ", 0},
	{" command builtin exec nohup setsid time busybox xcrun ", " -a -f -o ", 0},
	{" nice ionice stdbuf watch ", " -n -c -i -o -e --adjustment --interval ", 0},
	{" timeout gtimeout ", " -s -k --signal --kill-after ", 1},
	{" xargs ", " -a -d -E -I -J -L -n -P -s --max-args --max-procs --delimiter --arg-file ", 0},
	{" sshpass ", " -p -f -d ", 0},
}

// Program is the name of the program that a word runs.
func Program(word string) string {
	return strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".exe")
}

func (r *reader) script(text, dir string, nesting int) {
	if nesting > 0 {
		r.budget -= len(text)
	}
	if nesting >= maxNesting || r.budget < 0 {
		r.Opaque = true
		return
	}
	commands, whole := ParseShell(text)
	r.Opaque = r.Opaque || !whole
	r.eachPass(nesting, func() {
		start, dirs := dir, map[int]*string{}
		for _, s := range commands {
			current := &start
			for _, id := range s.scope {
				if dirs[id] == nil {
					dirs[id] = new(*current)
				}
				current = dirs[id]
			}
			done := func() {}
			if r.examination != nil {
				s, done = r.expanded(s, *current)
			}
			r.command(s, current, nesting)
			done()
		}
	})
}

// eachPass reads a whole command once for each value that a variable may have.
func (r *reader) eachPass(nesting int, read func()) {
	if r.examination == nil || nesting > 0 {
		read()
		return
	}
	for r.pass, r.passes = 0, 1; r.pass < r.passes; r.pass++ {
		r.variables, r.left, r.pushed = nil, "", nil
		read()
	}
}

func (r *reader) command(s Simple, cwd *string, nesting int) {
	r.budget -= len(s.Words)
	if nesting > maxNesting || r.budget < 0 {
		r.Opaque = true
		return
	}
	r.useAll(s.Reads, *cwd, reads)
	defer r.useAll(s.Writes, *cwd, changes)
	line, dir := r.unwrap(s.Words, *cwd)
	if len(line) == 0 {
		return
	}
	r.Incomplete = r.Incomplete || line[0].Dynamic
	wrapping := s.Words[:len(s.Words)-len(line)]
	xargs := slices.IndexFunc(wrapping, func(w Word) bool { return Program(w.Text) == "xargs" })
	switch program, args := Program(line[0].Text), line[1:]; {
	case isUnknown(program):
		r.Opaque = true
	case xargs >= 0 && r.examination != nil:
		r.xargs(wrapping[xargs+1:], line, r.piped(s, *cwd), dir, nesting)
	case program == "cd" || program == "pushd" || program == "popd":
		r.cd(program, usageOf(program).parse(args).operands, cwd)
	case program == "eval":
		r.nested(args, dir, nesting)
	case len(wrapping) > 0 && strings.Contains(line[0].Text, " ") && !IsAbs(line[0].Text): // watch 'git status'
		r.nested(line, dir, nesting)
	case shells.has(program) && r.shell(program, args, s, dir, nesting):
	default:
		r.program(program, args, s, dir, nesting)
	}
}

func (r *reader) program(program string, args []Word, s Simple, dir string, nesting int) {
	c := Command{Program: program, Args: texts(args), Dir: dir}
	u := usageOf(program)
	line := u.parse(args)
	if r.examination != nil {
		c.Flags = line.names()
		if len(line.operands) > 0 {
			c.Subcommand = line.operands[0].Text
		}
	}
	r.hosts(program, args, line)
	if program == "hub" {
		program, c.Program = "git", "git"
	}
	if program == "git" || strings.HasPrefix(program, "git-") {
		r.git(c, args, s.Input, nesting)
		return
	}
	r.addCommand(c)
	if otherSQLClients.has(program) {
		for _, w := range args {
			if text, ok := SQLInWord(w.Text); ok {
				r.sql(text)
			}
		}
	}
	switch {
	case program == "find":
		r.find(args, dir, nesting)
	case sqlClients.has(program):
		earlier := len(r.Statements)
		r.sqlClient(program, line, s)
		if words(" sqlite3 duckdb ").has(program) && r.examination != nil && slices.ContainsFunc(r.Statements[earlier:], func(s Statement) bool { return !s.Reads }) {
			r.useAll(line.operands[:min(1, len(line.operands))], dir, changes)
		}
		r.files(program, u, line, s.Input, dir)
	case r.examination == nil:
		r.embeddedSQL(args, s)
		r.files(program, u, line, s.Input, dir)
	case !r.launch(program, args, line, s, dir, nesting):
		r.files(program, u, line, s.Input, dir)
	}
}

func (r *reader) addCommand(c Command) {
	repeats := r.examination != nil && r.pass > 0 && slices.ContainsFunc(r.Commands, func(other Command) bool {
		return other.Program == c.Program && other.Dir == c.Dir && slices.Equal(other.Args, c.Args)
	})
	if !repeats {
		r.Commands = bounded(r, r.Commands, c)
	}
}

// unwrap returns the command that wrappers run, and the folder that it runs in.
func (r *reader) unwrap(line []Word, dir string) ([]Word, string) {
	for w := 0; w < len(wrappers) && len(line) > 1; w++ {
		wrapper := Program(line[0].Text)
		if !wrappers[w].names.has(wrapper) || wrapper == "command" && strings.EqualFold(line[1].Text, "-v") {
			continue
		}
		i := 1
		for ; i < len(line) && (strings.HasPrefix(line[i].Text, "-") || strings.Contains(line[i].Text, "=")); i++ {
			flag, value, attached := strings.Cut(line[i].Text, "=")
			r.Opaque = r.Opaque || wrapper == "env" && (flag == "--split-string" || strings.HasPrefix(flag, "-S"))
			if wrapper == "sudo" && len(flag) == 3 && flag[1] != '-' && !wrappers[w].valued.has(flag[:2]) {
				flag = "-" + flag[2:] // -Eu app
			}
			to := wordOf(value)
			if !attached && wrappers[w].valued.has(flag) && i+1 < len(line) {
				i++
				to = line[i]
			}
			if flag == "--chdir" || flag == "-D" || flag == "-C" && wrapper == "env" {
				dir = r.changeDir([]Word{to}, dir)
			}
		}
		i += wrappers[w].operands
		if i >= len(line) {
			break
		}
		line, w = line[i:], -1
	}
	return line, dir
}

func (r *reader) cd(program string, to []Word, cwd *string) {
	from := *cwd
	switch last := len(r.pushed) - 1; {
	case program == "popd" && last >= 0:
		*cwd, r.pushed = r.pushed[last], r.pushed[:last]
	case len(to) > 0 && to[0].Text == "-" && r.left != "":
		*cwd = r.left
	case program != "cd" && len(to) == 0:
		*cwd = r.unknownDir()
	default:
		*cwd = r.changeDir(to, from)
	}
	if program == "pushd" {
		r.pushed = append(r.pushed, from)
	}
	r.left = from
}

func (r *reader) changeDir(to []Word, dir string) string {
	switch {
	case len(to) == 0:
		return r.resolve("~", dir)
	case to[0].Dynamic && r.examination != nil: // its end may still tell: cd $X/.ssh
		return Unknown + to[0].Text[strings.LastIndex(to[0].Text, Unknown)+len(Unknown):]
	case to[0].Dynamic, to[0].Text == "-":
		return r.unknownDir()
	}
	return r.resolve(to[0].Text, dir)
}

func (r *reader) unknownDir() string {
	r.Incomplete = true
	if r.examination != nil {
		return Unknown
	}
	return ""
}

func texts(list []Word) []string {
	all := make([]string, len(list))
	for i, w := range list {
		all[i] = w.Text
	}
	return all
}
