package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Wrapper is the "decklog run" that entries are to start. Its paths are absolute.
type Wrapper struct {
	Binary    string
	Home      string
	UsualHome bool   // a process finds Home with none of the shell's variables
	Config    string // "" is the home's own
	Workspace string // "" is the default
	Network   string // the name of a variable that is set for a proxy or a private authority, if any
}

// keepArgs marks an entry that had an empty list of args. "decklog run" ignores it.
const keepArgs = "--keep-args"

// step is what becomes of one entry.
type step struct {
	outcome Outcome
	reason  string
	argv    []string // the command line that edits must bring about
	edits   []edit

	before, after string // what to show, if not the two command lines
}

func leave(reason string) step { return step{outcome: LeftAlone, reason: reason} }

func (w Wrapper) wrap(e entry) step {
	if w.wraps(e) {
		return w.update(e)
	}
	if e.address() != nil {
		return w.wrapRemote(e)
	}
	if reason := w.obstacle(e); reason != "" {
		return leave(reason)
	}
	head := slices.Concat([]string{"run", "--name", e.key}, w.flags(e), []string{"--"})
	if e.args != nil && len(e.args.items()) == 0 {
		head = slices.Insert(head, 3, keepArgs)
	}
	return step{
		outcome: Wrapped,
		argv:    slices.Concat([]string{w.Binary}, head, e.argv()),
		// The command moves as it is written, with its escapes and placeholders.
		edits: []edit{replace(e.command, quote(w.Binary)[0]), e.prependArgs(append(quote(head...), e.written(e.command)))},
	}
}

// flags are the pairs of flag and value that take the user's choices to the
// wrapper, since a client passes on few of the shell's variables or none.
func (w Wrapper) flags(e entry) (flags []string) {
	movesHome := slices.ContainsFunc(e.get("env").members(), func(variable *node) bool {
		return slices.Contains([]string{"HOME", "XDG_STATE_HOME", "LOCALAPPDATA"}, strings.ToUpper(variable.key))
	})
	if !w.UsualHome || movesHome {
		flags = append(flags, "--home", w.Home)
	}
	if w.Config != "" {
		flags = append(flags, "--config", w.Config)
	}
	if w.Workspace != "" {
		flags = append(flags, "--workspace", w.Workspace)
	}
	return flags
}

// obstacle says why wrapping could break an entry, or gives "".
func (w Wrapper) obstacle(e entry) string {
	switch {
	case !e.command.is(kindString) || e.command.text == "":
		return "it has no command"
	case e.args != nil && !e.args.is(kindList):
		return "its args are not a list"
	case program(e.command.text) == "decklog" || e.command.text == w.Binary:
		return "it is decklog itself"
	case isCommandLine(e.command.text):
		return "its command has a space and names no file; put the arguments in args"
	case e.get("sandboxEnabled").says("true"):
		return "the client's sandbox would keep decklog from its home"
	case e.get("dev", "debug") != nil:
		return "the client's debugger needs to start the server itself"
	case e.get("experimental_environment").says("remote"):
		return "the client starts it on another machine"
	}
	return ""
}

// isCommandLine spots "npx -y server" as a command, which some clients split and decklog does not.
func isCommandLine(command string) bool {
	_, err := os.Stat(command)
	return err != nil && strings.ContainsAny(command, " \t")
}

// program is the name of a command, on any system.
func program(command string) string {
	return strings.TrimSuffix(strings.ToLower(command[strings.LastIndexAny(command, `/\`)+1:]), ".exe")
}

// wraps reports whether an entry starts "decklog run", by this binary or one in another place.
func (w Wrapper) wraps(e entry) bool {
	argv := e.argv()
	i := 1
	for ; i < len(argv) && strings.HasPrefix(argv[i], "--"); i++ { // a flag such as --home may come first
		if !strings.Contains(argv[i], "=") {
			i++
		}
	}
	return i < len(argv) && argv[i] == "run" &&
		(strings.HasPrefix(program(argv[0]), "decklog") || program(argv[0]) == program(w.Binary))
}

// target is the index in args of the "--" or "--url" before a wrapped entry's server, or -1.
func (e entry) target() int {
	items := e.args.items()
	for i := 1; i < len(items)-1; i++ {
		if (items[i].says("--") || items[i].says("--url")) && !items[i-1].says("--name") && items[i+1].is(kindString) {
			return i
		}
	}
	return -1
}

// update points a wrapped entry at this binary and sets w's flags. Other flags stay.
func (w Wrapper) update(e entry) step {
	s := step{outcome: Updated, argv: e.argv()}
	// A bare name or a placeholder is the user's own choice.
	if old := e.command.text; filepath.IsAbs(old) && old != w.Binary && !sameFile(old, w.Binary) {
		s.argv[0] = w.Binary
		s.edits = append(s.edits, replace(e.command, quote(w.Binary)[0]))
	}
	if end := e.target(); end > 0 {
		items := e.args.items()
		set := func(i int, text string) {
			if !items[i].says(text) {
				s.argv[1+i] = text
				s.edits = append(s.edits, replace(items[i], quote(text)[0]))
			}
		}
		var missing []string
		for pair := range slices.Chunk(w.flags(e), 2) {
			flag, value := pair[0], pair[1]
			switch i := slices.IndexFunc(items[:end], func(n *node) bool { return strings.HasPrefix(n.text+"=", flag+"=") }); {
			case i < 0:
				missing = append(missing, pair...)
			case items[i].says(flag):
				set(i+1, value)
			default:
				set(i, flag+"="+value)
			}
		}
		if missing != nil {
			s.argv = slices.Insert(s.argv, 1+end, missing...)
			s.edits = append(s.edits, e.insertArgs(items[end].start, quote(missing...)))
		}
	}
	if s.edits == nil {
		return step{outcome: Unchanged, reason: "already wrapped"}
	}
	return s
}

func (w Wrapper) unwrap(e entry) step {
	if !w.wraps(e) {
		return step{outcome: Unchanged, reason: "not wrapped"}
	}
	end := e.target()
	if end < 0 {
		return leave(`it was wrapped by hand, with no command after a "--"`)
	}
	if e.args.items()[end].says("--url") {
		return e.unwrapRemote(end)
	}
	return step{
		outcome: Unwrapped,
		argv:    e.argv()[end+2:],
		edits:   append(e.dropArgs(end+2), replace(e.command, e.written(e.args.items()[end+1]))),
	}
}
