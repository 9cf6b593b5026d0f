package hook

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/decklog/decklog/internal/wire"
)

// userPath expands the name of a user's own file. It is "" for a project's, and
// for one whose variable is not set.
func userPath(name string) string {
	var base string
	first, rest, _ := strings.Cut(name, "/")
	if first == "~" {
		base, _ = os.UserHomeDir()
	} else if variable, ok := strings.CutPrefix(first, "$"); ok {
		base = os.Getenv(variable)
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, rest)
}

// UserFile is where the user's own hooks are registered: a file, or for Copilot a
// folder of them. It lies in the client's own folder, which a variable may have moved.
func (c Client) UserFile() (path string) {
	for _, name := range c.hookFiles {
		path = cmp.Or(userPath(name), path)
	}
	return path
}

func inProject(name string) bool { return strings.HasPrefix(name, ".") }

// patience is how long the client waits for a before hook. Its settings say, since
// a hook that was registered by hand may have far less than Timeout.
func (c Client) patience(project string) time.Duration {
	var found []time.Duration
	for _, name := range c.hookFiles {
		path := userPath(name)
		if inProject(name) {
			path = filepath.Join(project, name)
		}
		files := []string{path}
		entries, _ := os.ReadDir(path) // Copilot has a folder of them
		for _, entry := range entries {
			files = append(files, filepath.Join(path, entry.Name()))
		}
		for _, file := range files {
			settings, _ := os.ReadFile(file) // most do not exist
			found = c.appendTimeouts(found, wire.Get(standard(settings), "hooks", c.Events[0].Name))
		}
	}
	if found == nil {
		return c.defaultTimeout
	}
	return slices.Min(found)
}

// standard drops the comments that some clients allow.
func standard(settings []byte) []byte {
	settings = bytes.TrimPrefix(settings, []byte("\uFEFF"))
	if plain, err := hujson.Standardize(settings); err == nil {
		return plain
	}
	return settings
}

func (c Client) appendTimeouts(found []time.Duration, entries []byte) []time.Duration {
	for entry := range wire.Items(entries) {
		found = c.appendTimeouts(found, wire.Get(entry, "hooks"))
		command := wire.String(member(entry, "command", "bash", "powershell"))
		if !strings.Contains(command, " hook ") || !strings.Contains(command, c.Name) {
			continue
		}
		timeout := c.defaultTimeout
		if n, err := strconv.ParseFloat(string(member(entry, "timeoutSec", "timeout")), 64); err == nil && n > 0 {
			timeout = time.Duration(min(n*float64(c.TimeoutUnit), float64(24*time.Hour)))
		}
		found = append(found, timeout)
	}
	return found
}
