package agent

import (
	"slices"
	"strings"
)

// process is what the system tells of one.
type process struct {
	identity    string // no other process has had it, though its pid be reused
	pid, parent int
	started     int64 // in the system's own unit
	argv        []string
	stdin       string // names the pipe or socket that it reads; "other" if it is neither, and "" if unknown
}

const (
	maxLaunchers = 32
	notAPipe     = "other"
)

var (
	shells = strings.Fields("sh ash bash dash zsh ksh fish cmd powershell pwsh")
	// launchers start a program for someone else, and speak no MCP.
	launchers = strings.Fields(`decklog npx npm npx-cli npm-cli pnpm pnpx yarn bunx uv uvx pipx poetry go
		env sudo doas timeout nice nohup setsid stdbuf time mise asdf volta direnv dotenv dotenvx op doppler disclaimer`)
	// The script that one of these runs says what the process is.
	interpreters = strings.Fields("node nodejs bun python python3")
)

// findClient returns the nearest process above pid that is not a launcher, or
// else the highest that can be inspected.
func findClient(pid int, inspect func(pid int) (process, error)) process {
	child, err := inspect(pid)
	if err != nil {
		return process{}
	}
	child.pid = pid
	for range maxLaunchers {
		p, err := inspect(child.parent)
		if err != nil || p.started > child.started { // on Windows an orphan keeps its parent's pid
			break
		}
		p.pid = child.parent
		if !p.launched(child) {
			return p
		}
		child = p
	}
	return child
}

// launched reports whether p only started its child for another process.
func (p process) launched(child process) bool {
	if p.stdin == child.stdin && p.stdin != "" && p.stdin != notAPipe {
		return true // whatever it is called, the client is at the pipe's other end
	}
	if len(p.argv) == 0 {
		return false
	}
	name, args := programName(p.argv[0]), p.argv[1:]
	script := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	switch {
	case slices.Contains(shells, name):
		// A person's shell is a client, and so is a script that is known to write to its child.
		return script >= 0 && (p.stdin == "" || script > 0 && strings.HasSuffix(args[script-1], "c"))
	case slices.Contains(interpreters, name) && script >= 0:
		name = programName(args[script])
	}
	return slices.Contains(launchers, name)
}

// programName finds npx in /usr/bin/npx and C:\node\NPX.cmd, and npm in the
// title "npm exec @scope/server".
func programName(path string) string {
	if strings.HasPrefix(path, "npm ") {
		return "npm"
	}
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	name, _, _ = strings.Cut(name, ".")
	return name
}
