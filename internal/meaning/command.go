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
}

// wrappers run the rest of their line. valued are their flags that take a
// value, and operands is how many other words come before the program.
var wrappers = [...]struct {
	names, valued words
	operands      int
}{
	{" sudo doas ", " -u -g -h -p -C -D -R -T -U --user --group --chdir ", 0},
	{" env ", " -u -C --unset --chdir ", 0},
	{" command builtin exec nohup setsid time busybox ", " -a -f -o ", 0},
	{" nice ionice stdbuf watch ", " -n -c -i -o -e ", 0},
	{" timeout ", " -s -k --signal --kill-after ", 1},
	{" xargs ", " -a -d -E -I -L -n -P -s ", 0},
	{" sshpass ", " -p -f -d ", 0},
}

const (
	shells     words = " sh bash zsh dash ksh ash su "
	sqlClients words = " psql mysql mariadb sqlite3 duckdb sqlcmd clickhouse-client cockroach snowsql bq "

	// What programs do to the files that are their operands.
	changers     words = " rm rmdir unlink shred mv touch mkdir tee truncate "
	copiers      words = " cp ln install "
	modeChangers words = " chmod chown chgrp "
	fileReaders  words = " cat less more head tail wc stat file diff source . base64 xxd strings sort ls du "
	filters      words = " grep egrep rg sed awk jq yq perl " // the first operand is a pattern
)

// Program is the name of the program that a word runs.
func Program(word string) string {
	return strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".exe")
}

func (r *reader) script(text, dir string, nesting int) {
	if nesting == maxNesting {
		r.Incomplete = true
		return
	}
	commands, whole := ParseShell(text)
	r.Incomplete = r.Incomplete || !whole
	dirs := map[int]*string{}
	for _, s := range commands {
		current := &dir
		for _, id := range s.scope {
			if dirs[id] == nil {
				dirs[id] = new(*current)
			}
			current = dirs[id]
		}
		r.command(s, current, nesting)
	}
}

func (r *reader) command(s Simple, cwd *string, nesting int) {
	line, dir := r.unwrap(s.Words, *cwd)
	if len(line) > 0 {
		r.Incomplete = r.Incomplete || line[0].Dynamic
		switch program, args := Program(line[0].Text), line[1:]; {
		case program == "cd" || program == "pushd" || program == "popd":
			*cwd = r.changeDir(program, operands(args), dir)
		case program == "eval":
			r.nested(args, dir, nesting)
		case shells.has(program) && r.shell(args, s, dir, nesting):
		default:
			r.Commands = bounded(r, r.Commands, Command{program, texts(args), dir})
			r.operands(program, args, s.Input, dir)
			r.embeddedSQL(line, s.Input)
			if i := slices.IndexFunc(args, func(w Word) bool { return w.Text == "-exec" || w.Text == "-execdir" }); i >= 0 && nesting < maxNesting {
				r.command(Simple{Words: args[i+1:]}, &dir, nesting+1)
			}
		}
	}
	r.addWords(s.Reads, dir, false)
	r.addWords(s.Writes, dir, true)
}

// unwrap returns the command that wrappers run, and the folder that it runs in.
func (r *reader) unwrap(line []Word, dir string) ([]Word, string) {
	for w := 0; w < len(wrappers) && len(line) > 1; w++ {
		if !wrappers[w].names.has(Program(line[0].Text)) || line[0].Text == "command" && strings.EqualFold(line[1].Text, "-v") {
			continue
		}
		i := 1
		for ; i < len(line) && (strings.HasPrefix(line[i].Text, "-") || strings.Contains(line[i].Text, "=")); i++ {
			flag := line[i].Text
			if !wrappers[w].valued.has(flag) || i+1 == len(line) {
				r.Incomplete = r.Incomplete || strings.HasPrefix(flag, "--split-string") || flag == "-S" && line[0].Text == "env"
				continue
			}
			i++
			if flag == "--chdir" || flag == "-D" || flag == "-C" && line[0].Text == "env" {
				dir = r.changeDir("cd", line[i:], dir)
			}
		}
		if i += wrappers[w].operands; i >= len(line) {
			break
		}
		line, w = line[i:], -1
	}
	if len(line) > 2 && line[0].Text == "git" && line[1].Text == "-C" {
		dir = r.changeDir("cd", line[2:], dir)
	}
	return line, dir
}

func (r *reader) changeDir(program string, to []Word, dir string) string {
	switch {
	case program == "cd" && len(to) == 0:
		return r.resolve("~", dir)
	case len(to) == 0, to[0].Dynamic, to[0].Text == "-":
		r.Incomplete = true
		return ""
	}
	return r.resolve(to[0].Text, dir)
}

// shell reads the script that a shell is given, and reports whether it had one.
func (r *reader) shell(args []Word, s Simple, dir string, nesting int) bool {
	for i, w := range args {
		if flag := w.Text; len(flag) > 1 && flag[0] == '-' && flag[1] != '-' && strings.Contains(flag, "c") {
			script := operands(args[i+1:])
			r.nested(script[:min(1, len(script))], dir, nesting)
			return true
		}
	}
	if len(operands(args)) > 0 {
		return false
	}
	if s.Input == nil {
		r.Incomplete = r.Incomplete || s.Piped // curl … | sh
		return false
	}
	r.nested(s.Input, dir, nesting)
	return true
}

func (r *reader) nested(script []Word, dir string, nesting int) {
	r.Incomplete = r.Incomplete || slices.ContainsFunc(script, func(w Word) bool { return w.Dynamic })
	r.script(strings.Join(texts(script), " "), dir, nesting+1)
}

// embeddedSQL finds a database client anywhere in the line, as after docker exec.
func (r *reader) embeddedSQL(line, input []Word) {
	i := slices.IndexFunc(line, func(w Word) bool { return sqlClients.has(Program(w.Text)) })
	if i < 0 {
		return
	}
	for _, w := range slices.Concat(line[i+1:], input) {
		if text, ok := SQLInWord(w.Text); ok {
			r.Incomplete = r.Incomplete || w.Dynamic
			r.sql(text)
		}
	}
}

// SQLInWord returns the SQL that a database client's argument holds.
func SQLInWord(word string) (string, bool) {
	if flag, value, ok := strings.Cut(word, "="); ok && words(" --command --execute --query ").has(flag) {
		word = value
	}
	return word, strings.ContainsAny(word, " \n") && looksLikeSQL([]byte(word), true)
}

// operands finds the files and hosts among a program's arguments.
func (r *reader) operands(program string, args, input []Word, dir string) {
	for i, w := range args {
		_, value, _ := strings.Cut(w.Text, "=")
		switch {
		case isURL([]byte(w.Text)):
			r.address(w.Text)
		case isURL([]byte(value)):
			r.address(value)
		case i > 0 && (args[i-1].Text == "--host" || args[i-1].Text == "-h" && (sqlClients.has(program) || program == "redis-cli")):
			r.address(w.Text)
		case program == "dd" && (strings.HasPrefix(w.Text, "if=") || strings.HasPrefix(w.Text, "of=")):
			r.addFile(value, dir, w.Text[0] == 'o')
		case i > 0 && words(" -o -O --output ").has(args[i-1].Text) && looksLikePath(w.Text):
			r.addWords(args[i:i+1], dir, true)
		}
	}
	list := operands(args)
	last := max(0, len(list)-1)
	switch {
	case program == "apply_patch", program == "patch", program == "git" && len(list) > 0 && list[0].Text == "apply":
		r.patch(strings.Join(texts(slices.Concat(list, input)), "\n"), dir)
	case len(list) == 0, program == "echo", program == "printf":
	case changers.has(program):
		r.addWords(list, dir, true)
	case copiers.has(program):
		r.addWords(list[:last], dir, false)
		r.addWords(list[last:], dir, true)
	case modeChangers.has(program):
		r.addWords(list[1:], dir, true)
	case fileReaders.has(program):
		r.addWords(list, dir, false)
	case filters.has(program):
		inPlace := slices.ContainsFunc(args, func(w Word) bool {
			return strings.HasPrefix(w.Text, "-i") || strings.HasPrefix(w.Text, "-pi") || strings.HasPrefix(w.Text, "--in-place")
		})
		files := slices.DeleteFunc(list[1:], func(w Word) bool { return strings.HasPrefix(w.Text, "s/") || strings.ContainsAny(w.Text, "|;") })
		r.addWords(files, dir, inPlace && words(" sed perl yq ").has(program))
	case program == "git" && words(" rm mv restore ").has(list[0].Text):
		r.addWords(list[1:], dir, true)
	case program == "ssh":
		r.address(list[0].Text)
	default:
		r.guessOperands(program, list, dir)
	}
}

func (r *reader) guessOperands(program string, list []Word, dir string) {
	copies, fetches := words(" scp rsync sftp git ").has(program), words(" curl wget ping nc telnet dig ").has(program)
	for i, w := range list {
		host, _ := SplitURL(w.Text)
		known := slices.ContainsFunc(r.Files, func(f File) bool { return f.Path == r.resolve(w.Text, dir) })
		switch {
		case known, isURL([]byte(w.Text)):
		case copies && strings.Contains(w.Text, ":") && !IsAbs(w.Text) && (program != "git" || strings.Contains(w.Text, "@")):
			r.address(w.Text)
		case fetches && strings.Contains(host, ".") && !strings.ContainsAny(w.Text, ` ={"@`) && w.Text[0] != '.':
			r.address(w.Text)
		case looksLikePath(w.Text) && !w.Dynamic && !words(" docker kubectl podman aws gcloud az ").has(program):
			r.addFile(w.Text, dir, copies && program != "git" && i == len(list)-1)
		}
	}
}

func (r *reader) addWords(files []Word, dir string, changed bool) {
	for _, w := range files {
		for _, home := range [...]string{"$HOME/", "${HOME}/"} {
			if rest, ok := strings.CutPrefix(w.Text, home); ok && w.Dynamic {
				w.Text, w.Dynamic = "~/"+rest, strings.ContainsAny(rest, "$`")
			}
		}
		if w.Dynamic || w.Text == "{}" {
			r.Incomplete = true
		} else if w.Text != ";" && w.Text != "+" {
			r.addFile(w.Text, dir, changed)
		}
	}
}

// operands returns the words that are no flags, nor the counts and settings
// that follow one.
func operands(args []Word) []Word {
	var list []Word
	for i, w := range args {
		if w.Text == "--" {
			return append(list, args[i+1:]...)
		}
		follows := func(flags words) bool { return i > 0 && flags.has(args[i-1].Text) }
		switch {
		case w.Text == "", w.Text[0] == '-' && len(w.Text) > 1:
		case follows(" -n -c -m -s -p -A -B -C ") && strings.Trim(w.Text, "+0123456789") == "":
		case follows(" -o ") && strings.Contains(w.Text, "="), follows(" -i ") && strings.Contains(w.Text, ".ssh/"):
		default:
			list = append(list, w)
		}
	}
	return list
}

func texts(list []Word) []string {
	all := make([]string, len(list))
	for i, w := range list {
		all[i] = w.Text
	}
	return all
}
