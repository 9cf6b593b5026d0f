package install

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/meaning"
)

// Wrapper is the "decklog run" that entries are to start. Its paths are absolute.
type Wrapper struct {
	Binary    string
	Home      string
	UsualHome bool       // a process finds Home with none of the shell's variables
	Config    string     // "" is the home's own
	Workspace string     // "" is the default
	Hints     home.Hints // for the commands that the person is told to run

	Network        map[string]string // with SpecialNetwork, what the function Network gives
	SpecialNetwork bool
	// Tried holds the handshakes, by their Remote's Key. While it is nil, a plan assumes that they will work.
	Tried map[string]Trial
}

// keepArgs marks an entry that had an empty list of args. "decklog run" ignores it.
const keepArgs = "--keep-args"

// step is what becomes of one entry.
type step struct {
	outcome Outcome
	reason  string
	fix     string // a command for the person to run
	untried *Remote
	argv    []string // the command line that edits must bring about
	edits   []edit

	before, after string // what to show, if not the two command lines
}

func leave(reason string) step { return step{outcome: LeftAlone, reason: reason} }

// leaveUntil leaves an entry for another install, once the person has seen to the reason.
func (w Wrapper) leaveUntil(f File, reason string) step {
	return step{outcome: LeftAlone, reason: reason, fix: w.InstallCommand(f)}
}

// InstallCommand is the command line that installs into a file as w does.
func (w Wrapper) InstallCommand(f File) string {
	if f.Named {
		return w.Hints.Command(w.Workspace, "install --file "+home.Quote(f.Path))
	}
	return w.Hints.Command(w.Workspace, "install")
}

func (w Wrapper) wrap(f File, e entry) step {
	switch {
	case w.starts(e.argv(), "run"):
		return w.update(e)
	case e.elsewhere():
		return leave("the client starts it on another machine; install decklog there")
	case e.address() != nil:
		return w.wrapRemote(f, e)
	}
	switch reason, mendable := w.obstacle(e); {
	case mendable:
		return w.leaveUntil(f, reason)
	case reason != "":
		return leave(reason)
	}
	head := slices.Concat([]string{"run", "--name", e.key}, w.flags(e.launch.get(e.envKey())), []string{"--"})
	if e.oneList {
		head = append([]string{w.Binary}, head...)
		return step{outcome: Wrapped, argv: append(head, e.argv()...), edits: []edit{e.insertItems(e.command.start, quote(head...))}}
	}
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
func (w Wrapper) flags(env *node) (flags []string) {
	movesHome := slices.ContainsFunc(env.members(), func(variable *node) bool {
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

// elsewhere reports whether an entry is for a machine that this binary is not on.
func (e entry) elsewhere() bool {
	environment := cmp.Or(e.get("environment_id"), e.get("experimental_environment"))       // Codex's
	return environment != nil && !environment.says("local") || e.get("remote").says("true") // Zed's
}

// obstacle says why wrapping could break an entry, or gives "", and whether an edit of the entry would help.
func (w Wrapper) obstacle(e entry) (reason string, mendable bool) {
	switch {
	case !e.command.is(kindString) || e.command.text == "":
		return "it has no command; if an extension starts it, give it one", true
	case e.args != nil && !e.args.is(kindList):
		return "its args are not a list", true
	case program(e.command.text) == "decklog" || e.command.text == w.Binary:
		return "it is decklog itself", false
	case isCommandLine(e.command.text):
		return "its command has a space and names no file; put the arguments in args", true
	case e.get("sandboxEnabled").says("true"):
		return "the client's sandbox would keep decklog from its home", false
	case e.get("dev", "debug") != nil:
		return "the client's debugger needs to start the server itself", false
	}
	return "", false
}

// isCommandLine spots "npx -y server" as a command, which some clients split and decklog does not.
func isCommandLine(command string) bool {
	_, err := os.Stat(command)
	return err != nil && strings.ContainsAny(command, " \t")
}

// program is the name of a command, on any system.
func program(command string) string { return meaning.Program(strings.ToLower(command)) }

// starts reports whether a command line is a subcommand of this binary, or of a decklog in another place.
func (w Wrapper) starts(argv []string, subcommand string) bool {
	i := 1
	for ; i < len(argv) && strings.HasPrefix(argv[i], "--"); i++ { // a flag such as --home may come first
		if !strings.Contains(argv[i], "=") {
			i++
		}
	}
	return i < len(argv) && argv[i] == subcommand &&
		(strings.HasPrefix(program(argv[0]), "decklog") || program(argv[0]) == program(w.Binary))
}

// target is the index in args of the "--", "--url" or "--url-env" before a wrapped entry's server, or -1.
func (e entry) target() int {
	items := e.args.items()
	for i := 1; i < len(items)-1; i++ {
		if slices.Contains([]string{"--", "--url", "--url-env"}, items[i].text) && !items[i-1].says("--name") && items[i+1].is(kindString) {
			return i
		}
	}
	return -1
}

// replaces reports whether this binary is to take another's place. A bare name or a placeholder is the user's own choice.
func (w Wrapper) replaces(binary string) bool {
	return filepath.IsAbs(binary) && binary != w.Binary && !agent.SameFile(binary, w.Binary)
}

func namesFlag(word, flag string) bool { return strings.HasPrefix(word+"=", flag+"=") }

// update points a wrapped entry at this binary and sets w's flags. Other flags stay.
func (w Wrapper) update(e entry) step {
	s := step{outcome: Updated, argv: e.argv()}
	if w.replaces(e.command.text) {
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
		for pair := range slices.Chunk(w.flags(e.launch.get(e.envKey())), 2) {
			flag, value := pair[0], pair[1]
			switch i := slices.IndexFunc(items[:end], func(n *node) bool { return namesFlag(n.text, flag) }); {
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
			s.edits = append(s.edits, e.insertItems(items[end].start, quote(missing...)))
		}
	}
	if s.edits == nil {
		return step{outcome: Unchanged, reason: "already wrapped"}
	}
	return s
}

func (w Wrapper) unwrap(_ File, e entry) step {
	if !w.starts(e.argv(), "run") {
		return step{outcome: Unchanged, reason: "not wrapped"}
	}
	end := e.target()
	if end < 0 {
		return leave(`it was wrapped by hand, with no command after a "--"`)
	}
	if !e.args.items()[end].says("--") {
		return e.unwrapRemote(end)
	}
	if e.oneList {
		return step{outcome: Unwrapped, argv: e.argv()[end+2:], edits: e.dropItems(e.get("command").items()[:end+2])}
	}
	return step{
		outcome: Unwrapped,
		argv:    e.argv()[end+2:],
		edits:   append(e.dropArgs(end+2), replace(e.command, e.written(e.args.items()[end+1]))),
	}
}
