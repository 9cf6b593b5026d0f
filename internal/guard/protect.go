package guard

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/wire"
)

// selfProtection is the rule that keeps an agent from lifting its own guard by
// mistake. It sees what a call names, and not what a script does.
const selfProtection = "self-protection"

// Protected is what an agent's own tools may not change.
type Protected struct {
	Paths []string // files and folders
	// Settings are the ends of the names of files that can hold or disable hooks.
	// They are protected when they do, or would.
	Settings []string
}

// controls are the commands that only a person should give. A test holds this to the table of commands.
var controls = strings.Fields(`approve deny resume install uninstall pin create rename revoke block unblock forget login logout
	secret rekey acknowledge prune erase backup restore clear ui serve hook`)

func (f *Flight) sparesDecklog() *refusal {
	if f.Fault != nil || !f.effects.Changes() || f.Hook.Protected == nil {
		return nil
	}
	reading := meaning.Examine(withVariables(f.Object()), meaning.Setting{Base: f.base(), Local: true, Tool: f.Name, Effect: f.effects.Heaviest()})
	var what string
	switch {
	case slices.ContainsFunc(reading.Commands, controlsDecklog):
		what = "give decklog this command"
	case f.Hook.Protected.changedBy(reading, f.Object()):
		what = "change decklog's home, its configuration or its hooks"
	default:
		return nil
	}
	return denied(&policy.Denial{Rule: selfProtection, Message: "An agent may not " + what + ". If it is needed, ask the user to do it."})
}

// withVariables writes out the variables by which a command is likely to name our files.
func withVariables(arguments []byte) []byte {
	if !bytes.Contains(arguments, []byte("$")) {
		return arguments
	}
	for _, name := range []string{"DECKLOG_HOME", "DECKLOG_CONFIG", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"} {
		if value := wire.Quote(os.Getenv(name)); len(value) > len(`""`) && bytes.Contains(arguments, []byte(name)) {
			use := regexp.MustCompile(`\$` + name + `\b|\$\{` + name + `(:?[-?][^{}"]*)?\}`)
			arguments = use.ReplaceAllLiteral(arguments, value[1:len(value)-1])
		}
	}
	return arguments
}

func isDecklog(word string) bool {
	name, _, _ := strings.Cut(meaning.Program(word), "@")
	return name == "decklog" || name == meaning.Program(os.Args[0])
}

func controlsDecklog(c meaning.Command) bool {
	switch c.Program {
	case "pkill", "killall": // the agent runs the tool if its hook is killed
		return slices.ContainsFunc(c.Args, isDecklog)
	case "npm", "pnpm", "brew":
		if c.Subcommand == "uninstall" || c.Subcommand == "remove" {
			return slices.ContainsFunc(c.Args, isDecklog)
		}
		fallthrough
	case "go", "npx", "bunx", "python", "python3", "node": // in its arguments, or in a line of code
		words := strings.FieldsFunc(strings.Join(c.Args, " "), func(r rune) bool { return strings.ContainsRune(" \n\"'`,()[]", r) })
		i := slices.IndexFunc(words, isDecklog)
		return i >= 0 && (c.Program != "go" || c.Subcommand == "run") && isControl(words[i+1:])
	}
	return isDecklog(c.Program) && c.Effects().Changes() && isControl(c.Args)
}

// isControl looks at decklog's subcommands, and not at the values of its flags.
func isControl(args []string) bool {
	var operands []string
	for i, arg := range args {
		switch {
		case i > 0 && strings.HasPrefix(args[i-1], "--") && !strings.Contains(args[i-1], "=") && args[i-1] != "--json" && args[i-1] != "--":
		case arg == "--help" || arg == "-h" || arg == "--dry-run":
			return false
		case !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		}
	}
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--reveal") }) ||
		slices.ContainsFunc(operands[:min(len(operands), 2)], func(word string) bool { return slices.Contains(controls, word) })
}

func (p Protected) changedBy(r meaning.Reading, arguments []byte) bool {
	var paths []string
	for _, path := range p.Paths {
		paths = append(paths, comparablePath(path))
	}
	// With whole, the folder around a protected file counts too.
	hits := func(name string, whole bool) bool {
		if !filepath.IsAbs(name) {
			return false
		}
		path := comparablePath(name)
		return slices.ContainsFunc(paths, func(protected string) bool {
			return meaning.Within(path, protected) || strings.HasPrefix(path, protected+"-") && filepath.Ext(protected) == ".db" || matches(path, protected, whole)
		}) || p.steersHooks(name, arguments)
	}
	if slices.ContainsFunc(r.Accesses, func(a meaning.Access) bool { return a.Changed && hits(a.Path, false) }) {
		return true
	}
	// A program that we do not know may change any file that it is given.
	for _, c := range r.Commands {
		copies := c.Program == "cp" || c.Program == "ln"
		if !c.Effects().Has(call.Destructive) && !copies || isDecklog(c.Program) || c.Program == "sqlite3" && slices.Contains(c.Args, "-readonly") {
			continue
		}
		names := slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return arg == "" || arg[0] == '-' })
		for i, name := range names {
			path, last := resolve(name, c.Dir), i == len(names)-1
			switch into := resolve(names[len(names)-1], c.Dir); {
			case (copies || c.Program == "mv") && !last && hits(filepath.Join(into, filepath.Base(name)), false):
				return true
			case copies:
			case hits(path, c.Program == "rm" || c.Program == "trash" || c.Program == "mv" && !last):
				return true
			}
		}
	}
	return false
}

// matches reports whether a name or a glob is the path, or with above a folder around it.
func matches(glob, path string, above bool) bool {
	for ; ; path = filepath.Dir(path) {
		if ok, _ := filepath.Match(glob, path); ok || glob == path {
			return true
		}
		if !above || path == filepath.Dir(path) {
			return false
		}
	}
}

func (p Protected) steersHooks(path string, arguments []byte) bool {
	if !slices.ContainsFunc(p.Settings, func(end string) bool {
		return strings.HasSuffix(filepath.ToSlash(path), "/"+end) || strings.HasSuffix(filepath.ToSlash(filepath.Dir(path)), "/"+end)
	}) {
		return false
	}
	has := func(text []byte, part string) bool { return bytes.Contains(text, []byte(part)) }
	content, _ := os.ReadFile(path) // a new file holds no hook
	return has(content, "decklog") && has(content, " hook ") ||
		has(arguments, "disableAllHooks") || has(arguments, "hooksConfig") || has(arguments, "DECKLOG_") || filepath.Ext(path) == ".toml" && has(arguments, "hooks")
}

func resolve(name, dir string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return filepath.Join(userHome(), name[1:])
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// comparablePath follows the links in as much of a path as exists.
func comparablePath(path string) string {
	const longest = 4096
	existing, rest := filepath.Clean(path), ""
	for len(path) < longest && existing != filepath.Dir(existing) {
		if _, err := os.Stat(existing); err == nil {
			break
		}
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
	path = filepath.Join(agent.RealPath(existing), rest)
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(path)
	}
	return path
}
