package meaning

import (
	"path"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
)

const (
	// plainReaders change nothing, whatever their arguments.
	plainReaders words = ` ls dir cat head tail more wc stat pwd echo true false : test [ exit cd pushd popd which whereis type
		whoami id groups uname uptime df du free ps pgrep lsof netstat lscpu lsblk nproc arch locale tty getconf printenv cal
		basename dirname realpath readlink nl tac rev cut tr paste join comm column fold fmt expand seq expr sleep cmp diff
		grep egrep fgrep zgrep zcat jq od hexdump strings md5 md5sum sha1sum sha256sum sha512sum shasum cksum eza sw_vers
		Get-ChildItem Get-Content Get-Item Get-Location Select-String Test-Path `
	// editors add or alter files, as an agent's own editing tool does.
	editors words = " mkdir touch tee cp ln chmod apply_patch "
	// senders can take data to another machine.
	senders words = " curl wget http https ssh scp sftp rsync ftp nc ncat socat telnet mail sendmail gh glab aws gcloud az "
	// versioned only print when they are asked for their version or for help.
	versioned words = ` node npm npx pnpm yarn bun deno tsc python python3 pip pip3 uv ruby gem perl php java javac mvn dotnet go
		cargo rustc gcc g++ cc clang make cmake git gh docker kubectl terraform psql sqlite3 curl bash decklog `
	// harmlessVariables cannot make a program run another.
	harmlessVariables words = " LANG LC_ALL LC_COLLATE LC_CTYPE TZ TERM COLUMNS NO_COLOR IFS "
)

// ShellEffects returns what a command line may do. It is a read only if every
// part is known to be one, and whatever is not understood is destructive.
func ShellEffects(line string) call.EffectSet { return scriptEffects(line, 0) }

// Effects is ShellEffects for one command, without its redirections.
func (c Command) Effects() call.EffectSet {
	return programEffects(argvCommand(append([]string{c.Program}, c.Args...)).Words, 0)
}

func scriptEffects(line string, nesting int) (set call.EffectSet) {
	commands, whole := ParseShell(line)
	if !whole || strings.TrimSpace(line) == "" || codeInSubscript(line) {
		set = call.Destructive.Set()
	}
	for _, s := range commands {
		if len(s.Words) > 0 {
			set |= programEffects(s.Words, nesting)
		}
		if slices.ContainsFunc(s.Writes, func(w Word) bool { return !words(" /dev/null /dev/stdout /dev/stderr ").has(w.Text) }) {
			set |= call.Write.Set()
		}
		if slices.ContainsFunc(slices.Concat(s.Reads, s.Writes), isDevice) ||
			slices.ContainsFunc(s.Assigns, steers) || s.loop != nil && steers(Word{Text: s.loop.Name.Value}) ||
			slices.ContainsFunc(slices.Concat(s.Assigns, s.Words, s.Input, s.Reads, s.Writes), func(w Word) bool { return w.evaluates }) {
			set |= call.Destructive.Set()
		}
	}
	if set &^= call.Read.Set(); set == 0 {
		return call.Read.Set()
	}
	return set
}

// isDevice is true of a disk, and of Bash's /dev/tcp.
func isDevice(w Word) bool {
	return strings.HasPrefix(w.Text, "/dev/") && !words(" null zero urandom stdin stdout stderr ").has(w.Text[len("/dev/"):])
}

// codeInSubscript finds 'a[$(…)]', which test -v and arithmetic run though it is quoted.
func codeInSubscript(line string) bool {
	for {
		before, after, found := strings.Cut(line, "[")
		if !found {
			return false
		}
		subscript := after[:indexOrEnd(after, "[]\n")]
		if before != "" && !strings.ContainsAny(before[len(before)-1:], " \t\n;&|(") && (strings.Contains(subscript, "$(") || strings.Contains(subscript, "`")) {
			return true
		}
		line = after
	}
}

// mayBeFlag reports whether the shell could expand a word into any flag.
func mayBeFlag(w Word) bool {
	if w.Dynamic {
		first, rest, _ := strings.Cut(w.Text, "/")
		return first != "$HOME" && first != "$PWD" || strings.ContainsAny(rest, "$`")
	}
	before, list, braced := strings.Cut(w.Text, "{")
	return braced && (strings.Contains(list, ",") || strings.Contains(list, "..")) &&
		(before == "" && !strings.Contains(list, " ") || strings.HasPrefix(before, "-") && !strings.Contains(before, "="))
}

// steers reports whether an assignment could change what a program does, as
// PATH and GIT_EXTERNAL_DIFF can. Scripts keep their own values in lower case.
func steers(assignment Word) bool {
	name, value, _ := strings.Cut(assignment.Text, "=")
	own := name == strings.ToLower(name) && name != "path" && !strings.HasPrefix(name, "npm_") && !strings.HasSuffix(name, "_proxy")
	return !own && !harmlessVariables.has(name) && (!strings.HasSuffix(name, "PAGER") || value != "cat" && value != "")
}

func programEffects(line []Word, nesting int) call.EffectSet {
	program, args := line[0].Text, texts(line[1:])
	if words(" /bin /usr/bin /usr/local/bin /opt/homebrew/bin ").has(path.Dir(program)) {
		program = path.Base(program)
	}
	literal := !slices.ContainsFunc(line, mayBeFlag)
	switch inner := runs(program, line[1:]); {
	case nesting == maxNesting:
	case plainReaders.has(program), program == "printf" && !slices.Contains(args, "-v"), literal && onlyReads(program, args):
		return call.Read.Set()
	case len(inner) > 0:
		return programEffects(inner, nesting+1)
	case literal && words(" sh bash zsh dash ").has(program) && len(args) == 2 && words(" -c -lc ").has(args[0]):
		return scriptEffects(args[1], nesting+1)
	case editors.has(program) && !slices.ContainsFunc(line, isDevice), literal && onlyEdits(program, args),
		program == "git" && startsWith(args, " add commit "): // whatever the flags
		return call.Write.Set()
	}
	set := call.Destructive.Set()
	unwrapped, _ := new(reader).unwrap(line, "")
	if program := Program(unwrapped[0].Text); senders.has(program) ||
		words(" git docker podman npm pnpm yarn cargo ").has(program) && (slices.Contains(args, "push") || slices.Contains(args, "publish")) {
		set |= call.Send.Set()
	}
	return set
}

// runs returns the command that a wrapper runs, if the wrapper adds nothing to its effect.
func runs(program string, args []Word) []Word {
	switch {
	case program == "timeout" && len(args) > 1 && !args[0].Dynamic && !strings.HasPrefix(args[0].Text, "-"):
		return args[1:]
	case program == "env":
		for len(args) > 0 && strings.Contains(args[0].Text, "=") && !strings.HasPrefix(args[0].Text, "-") && !args[0].Dynamic && !steers(args[0]) {
			args = args[1:]
		}
		return args
	case words(" command time nice ").has(program):
		return args
	}
	return nil
}
