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

const (
	shells words = " sh bash zsh dash ksh ash fish su runuser flock script pwsh powershell cmd "

	// These run a program that is somewhere among their words, the last two after run or exec.
	launchers  words = " npx bunx uvx dotenv flock parallel strace ltrace chronic caffeinate unbuffer taskset chrt unshare runuser "
	managers   words = " uv poetry pipenv pdm bundle conda micromamba direnv mise op doppler aws-vault pnpm npm yarn "
	containers words = " docker docker-compose podman nerdctl kubectl oc "
)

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

// shell reads the script that a shell is given, and reports whether it had one.
func (r *reader) shell(program string, args []Word, s Simple, dir string, nesting int) bool {
	windows, fromInput := words(" pwsh powershell cmd ").has(program), !words(" flock script runuser ").has(program)
	for i := 0; i < len(args); i++ {
		flag := args[i].Text
		short := len(flag) > 1 && flag[0] == '-' && flag[1] != '-' && !windows
		switch {
		case windows && words(" -c -command /c /k ").has(strings.ToLower(flag)):
			r.nested(args[i+1:], dir, nesting)
			return true
		case windows && strings.HasPrefix(strings.ToLower(flag), "-enc"):
			r.Opaque = true
		case short && strings.Contains(flag, "c"), flag == "--command":
			script := args[i+1:]
			for len(script) > 1 && strings.HasPrefix(script[0].Text, "-") {
				script = script[1:]
			}
			if r.examination != nil && len(script) > 0 {
				r.setArguments(texts(script[1:]))
			}
			r.nested(script[:min(1, len(script))], dir, nesting)
			return true
		case flag == "-s":
			i = len(args)
		case short && strings.HasSuffix(flag, "o"):
			i++
		case flag == "/dev/stdin":
			s.Piped = true
		case !strings.HasPrefix(flag, "-"):
			if words(" sh bash zsh dash ").has(program) {
				return false // a script in a file, whose arguments follow
			}
			fromInput = false
		}
	}
	switch {
	case !fromInput:
	case s.Input != nil:
		r.nested(s.Input, dir, nesting)
		return true
	case s.Piped:
		r.Opaque = true // curl … | sh
	}
	return false
}

func (r *reader) nested(script []Word, dir string, nesting int) {
	r.Incomplete = r.Incomplete || slices.ContainsFunc(script, func(w Word) bool { return w.Dynamic })
	r.script(strings.Join(texts(script), " "), dir, nesting+1)
}

// launch reads the command that another starts, and reports whether there was one.
func (r *reader) launch(program string, args []Word, line commandLine, s Simple, dir string, nesting int) bool {
	if program == "ssh" || containers.has(program) {
		defer func(was bool) { r.elsewhere = was }(r.elsewhere)
		r.elsewhere, dir = true, Unknown
	}
	start := slices.IndexFunc(args, func(w Word) bool {
		return w.Text == "exec" || w.Text == "run" && !words(" npm pnpm yarn ").has(program)
	})
	switch {
	case program == "read":
		for _, name := range line.operands {
			r.setEach(name.Text, r.piped(s, dir))
		}
		return true
	case program == "trap" && len(line.operands) > 1:
		r.nested(line.operands[:1], dir, nesting)
		return true
	case (program == "source" || program == ".") && len(args) > 0 && args[0].Text == "/dev/stdin":
		return r.shell("sh", args, s, dir, nesting)
	case program == "ssh" && len(line.operands) > 1:
		r.nested(line.operands[1:], dir, nesting)
		return true
	case program == "ssh":
		return r.shell("sh", nil, s, dir, nesting)
	case launchers.has(program):
		start = -1
	case start < 0 || !managers.has(program) && !containers.has(program):
		return false
	}
	for i := start + 1; i < len(args); i++ {
		inner := Program(args[i].Text)
		isValue := i > 0 && containers.has(program) && words(" --name -h --hostname --network -u --user -n -c --container ").has(args[i-1].Text)
		if !isValue && (inner == "git" || inner == "find" || inner == "sudo" || otherSQLClients.has(inner) && !containers.has(program) || shells.has(inner) || usageOf(inner) != &anyProgram) {
			s.Words, s.Reads, s.Writes = args[i:], nil, nil
			r.command(s, &dir, nesting+1)
			return true
		}
	}
	return false
}

func (r *reader) xargs(options, line []Word, fed []string, dir string, nesting int) {
	placeholder := ""
	for _, f := range (&usage{plain: " -I -J "}).parse(options).flags {
		switch f.name {
		case "-I", "-J":
			placeholder = f.value.Text
		case "-i", "--replace":
			placeholder = "{}"
		}
	}
	if placeholder == "" {
		placeholder, line = "\x00", append(slices.Clip(line), Word{Text: "\x00"})
	}
	r.forEach(line, placeholder, fed, dir, nesting)
}

func (r *reader) find(args []Word, dir string, nesting int) {
	folders := findFolders(args)
	r.useAll(folders, dir, named|guessed)
	for i := 0; i < len(args); i++ {
		switch flag := args[i].Text; {
		case flag == "-delete" && r.examination != nil:
			r.useAll(ArgvCommand(found(args[:i])).Words, dir, changes|itself)
		case words(" -fprint -fprint0 -fprintf -fls ").has(flag):
			r.useAll(args[i+1:min(i+2, len(args))], dir, changes)
		case words(" -exec -execdir -ok -okdir ").has(flag):
			line := args[i+1:]
			if end := slices.IndexFunc(line, func(w Word) bool { return w.Text == ";" || w.Text == "+" }); end >= 0 {
				line = line[:end]
			}
			if r.examination != nil {
				r.forEach(line, "{}", found(args[:i]), dir, nesting)
			} else {
				r.command(Simple{Words: line}, new(dir), nesting+1)
			}
			i += len(line)
		}
	}
}

// forEach reads a command once for each word that takes a placeholder's place.
func (r *reader) forEach(line []Word, placeholder string, fed []string, dir string, nesting int) {
	for _, item := range fed {
		filled := make([]Word, len(line))
		for i, w := range line {
			r.budget -= len(w.Text) + strings.Count(w.Text, placeholder)*len(item)
			if r.budget < 0 {
				r.Opaque = true
				return
			}
			filled[i] = wordOf(strings.ReplaceAll(w.Text, placeholder, item))
		}
		r.command(Simple{Words: filled}, new(dir), nesting+1)
	}
}

func texts(list []Word) []string {
	all := make([]string, len(list))
	for i, w := range list {
		all[i] = w.Text
	}
	return all
}
