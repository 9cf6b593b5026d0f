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
// a hook that was registered by hand may have far less than install gives one.
func (c Client) patience(project string) time.Duration {
	found := c.registrations(project, before)
	if found == nil {
		return c.defaultTimeout
	}
	return slices.MinFunc(found, func(a, b registration) int { return cmp.Compare(a.timeout, b.timeout) }).timeout
}

// repeats reports whether Copilot, which has found this hook in c's settings, also
// runs the same one from its own. Its events have no id by which to tell a repeat.
func (c Client) repeats(e *event) bool {
	if c.Name == e.client.Name || e.client.Name != "copilot" {
		return false
	}
	own := e.client.registrations(e.project(), e.phase)
	return own != nil && !slices.ContainsFunc(c.registrations(e.project(), e.phase), func(r registration) bool {
		return !slices.ContainsFunc(own, func(other registration) bool { return other.flags == r.flags })
	})
}

// registration is our hook in a client's settings.
type registration struct {
	flags   string // the words after the program, less "hook CLIENT"
	timeout time.Duration
}

func (c Client) registrations(project string, p phase) (found []registration) {
	event := c.Events[slices.IndexFunc(c.Events, func(e Event) bool { return e.phase == p })].Name
	for _, name := range c.hookFiles {
		path := userPath(name)
		if inProject(name) {
			path = filepath.Join(project, name)
		}
		files := []string{path}
		entries, _ := os.ReadDir(path) // Copilot has a folder of them
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".json" {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		for _, file := range files {
			text, _ := os.ReadFile(file) // most do not exist
			if settings := standard(text); !isTrue(wire.Get(settings, "disableAllHooks")) {
				found = c.appendRegistrations(found, wire.Get(settings, "hooks", event))
			}
		}
	}
	return found
}

// standard drops the comments that some clients allow.
func standard(settings []byte) []byte {
	settings = bytes.TrimPrefix(settings, []byte("\uFEFF"))
	if plain, err := hujson.Standardize(settings); err == nil {
		return plain
	}
	return settings
}

func (c Client) appendRegistrations(found []registration, entries []byte) []registration {
	for entry := range wire.Items(entries) {
		found = c.appendRegistrations(found, wire.Get(entry, "hooks"))
		words := strings.Fields(wire.String(member(entry, "command", "bash", "powershell")))
		if !slices.Contains(words, "hook") || !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, c.Name) }) {
			continue
		}
		words = slices.DeleteFunc(words[1:], func(word string) bool { return word == "hook" || word == c.Name })
		r := registration{strings.Join(words, " "), c.defaultTimeout}
		if n, err := strconv.ParseFloat(string(member(entry, "timeoutSec", "timeout")), 64); err == nil && n > 0 {
			r.timeout = time.Duration(min(n*float64(c.TimeoutUnit), float64(24*time.Hour)))
		}
		found = append(found, r)
	}
	return found
}
