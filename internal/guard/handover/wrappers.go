package handover

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
)

// Wrapper tells the hooks of a client that it guards a server's tools. It knows
// their schemas and effects, which a hook does not.
type Wrapper struct {
	Process, Client agent.Process
	Server          string // its own name for it
	Gateway         bool   // it does not know the client's run, so a hook must decide too
	Tools           map[string]call.EffectSet
}

// Listing is a wrapper's word on one tool.
type Listing struct {
	policy.Name // as the wrapper has it
	Effects     call.EffectSet
	Gateway     bool
	Sure        bool // the client is known to call this server by the name that was asked for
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

// wrapperFile with no server is the start of the names of all of a client's files.
func (f *Folder) wrapperFile(client agent.Process, server string) string {
	return filepath.Join(f.wrappers(), Digest(filepath.Base(f.dir)+client.Identity)+"."+Digest(Plain(server)))
}

func readWrapper(path string) (w Wrapper) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &w) != nil {
		return Wrapper{}
	}
	return w
}

// Announce says that this process guards what the client calls by a name. If
// that fails, hooks guard its calls first, and hand them over.
func (f *Folder) Announce(name string, w Wrapper) {
	if _, err := os.Stat(filepath.Dir(filepath.Dir(f.dir))); err != nil {
		return // never make a home that has been deleted
	}
	tools := w.Tools
	w.Process, w.Tools = agent.Self(), map[string]call.EffectSet{}
	for tool, effects := range tools {
		w.Tools[Digest(Plain(tool))] |= effects
	}
	if data, err := json.Marshal(w); err == nil {
		_ = write(f.wrapperFile(w.Client, name), data)
	}
}

// Listings returns what a client's live wrappers say of the tools that a call may be for.
func (f *Folder) Listings(client agent.Process, names []policy.Name) (found []Listing) {
	if len(names) == 0 {
		return nil
	}
	files, _ := os.ReadDir(f.wrappers()) // there may be no wrapper
	for _, file := range files {
		path := filepath.Join(f.wrappers(), file.Name())
		if !strings.HasPrefix(path, f.wrapperFile(client, "")) {
			continue
		}
		w := readWrapper(path)
		for _, n := range names {
			if effects, ok := w.Tools[Digest(Plain(n.Tool))]; ok && w.Process.Identity != "" && !w.Process.Ended() {
				found = append(found, Listing{policy.Name{Server: w.Server, Tool: n.Tool}, effects, w.Gateway, path == f.wrapperFile(client, n.Server)})
			}
		}
	}
	return found
}

func (f *Folder) tidyWrappers() {
	files, _ := os.ReadDir(f.wrappers()) // the next sweep tries again
	for _, file := range files {
		path := filepath.Join(f.wrappers(), file.Name())
		if w := readWrapper(path); w.Process.Ended() || w.Client.Ended() {
			os.Remove(path)
		}
	}
}
