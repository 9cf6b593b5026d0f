package handover

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/guard/policy"
)

// wrapper tells the hooks of its client that it guards a server's tools. It
// knows their schemas and effects, which a hook does not.
type wrapper struct {
	Process agent.Process
	Tools   []string
}

// Plain spells a name as all clients' spellings of it come out.
func Plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

func (f *Folder) wrappers() string { return filepath.Join(filepath.Dir(f.dir), "wrappers") }

func (f *Folder) wrapperFile(server string) string {
	return filepath.Join(f.wrappers(), Digest(filepath.Base(f.dir)+agent.Client().Identity+Plain(server)))
}

func readWrapper(path string) (w wrapper, live bool) {
	data, err := os.ReadFile(path)
	return w, err == nil && json.Unmarshal(data, &w) == nil && w.Process.Identity != "" && !w.Process.Ended()
}

// Announce says that this process wraps a server. If that fails, hooks guard
// its calls first, and hand them over.
func (f *Folder) Announce(server string, tools []string) {
	w := wrapper{Process: agent.Self()}
	for _, tool := range tools {
		w.Tools = append(w.Tools, Digest(Plain(tool)))
	}
	if _, err := os.Stat(filepath.Dir(filepath.Dir(f.dir))); err != nil {
		return // never make a home that has been deleted
	}
	if data, err := json.Marshal(w); err == nil {
		_ = write(f.wrapperFile(server), data)
	}
}

// Wrapped reports whether a live wrapper of this process's client lists the tool.
func (f *Folder) Wrapped(name policy.Name) bool {
	w, live := readWrapper(f.wrapperFile(name.Server))
	return live && slices.Contains(w.Tools, Digest(Plain(name.Tool)))
}

func (f *Folder) tidyWrappers() {
	files, _ := os.ReadDir(f.wrappers()) // the next sweep tries again
	for _, file := range files {
		path := filepath.Join(f.wrappers(), file.Name())
		if w, _ := readWrapper(path); w.Process.Ended() {
			os.Remove(path)
		}
	}
}
