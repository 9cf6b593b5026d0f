package meaning

import (
	"slices"
	"strings"
)

const (
	shells words = " sh bash zsh dash ksh ash fish su runuser flock script pwsh powershell cmd "

	// These run a program that is somewhere among their words, the last two after run or exec.
	launchers  words = " npx bunx uvx dotenv flock parallel strace ltrace chronic caffeinate unbuffer taskset chrt unshare runuser "
	managers   words = " uv poetry pipenv pdm bundle conda micromamba direnv mise op doppler aws-vault pnpm npm yarn "
	containers words = " docker docker-compose podman nerdctl kubectl oc "
)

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
	case program == "alias", program == "tmux", program == "screen": // a word with a space in it is a command
		for _, w := range args {
			if _, value, ok := strings.Cut(w.Text, "="); ok && program == "alias" {
				w.Text = value
			}
			if strings.Contains(w.Text, " ") && !strings.Contains(w.Text, "#{") {
				r.nested([]Word{w}, dir, nesting)
			}
		}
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
			r.useAll(argvCommand(found(args[:i])).Words, dir, changes|itself)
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
