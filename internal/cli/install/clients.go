// Package install wraps the servers in MCP clients' configuration files with
// "decklog run", registers "decklog hook" with coding agents, and undoes both.
//
// It splices text and never writes a file out from its parsed form, so every
// other byte stays. An edited file holds all that is needed to give back the
// original.
package install

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/door/hook"
)

// File is a configuration file of a client.
type File struct {
	Client string // "" for a file that the user named, and that is no client's usual one
	Path   string
	Named  bool   // it is edited only with --file
	Hook   string // the client's name for "decklog hook", if its hooks belong here
	// HooksOnly says that the client keeps its servers elsewhere.
	HooksOnly bool
}

// Synced reports whether the client may copy the file to the user's other machines.
func (f File) Synced() bool { return strings.HasPrefix(f.Client, "VS Code") }

// place is where a client may keep a file.
type place struct{ client, dir, pattern string }

// UserFiles returns the files of the user's own that exist. With hooks it adds
// those for the hooks of each coding agent that is here, which need not exist.
func UserFiles(hooks bool) ([]File, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	settings, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")) // on every system
	folder := map[string]string{}
	for _, c := range hook.Clients() {
		folder[c.Name] = filepath.Dir(c.UserFile())
	}
	files := existing([]place{
		{"Claude Desktop", settings, "Claude/claude_desktop_config.json"},
		{"Claude Desktop", os.Getenv("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"},
		{"Claude Code", cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"},
		{"Cursor", folder["cursor"], "mcp.json"},
		{"VS Code", settings, "Code/User/mcp.json"},
		{"VS Code", settings, "Code/User/profiles/*/mcp.json"},
		{"VS Code Insiders", settings, "Code - Insiders/User/mcp.json"},
		{"VS Code Insiders", settings, "Code - Insiders/User/profiles/*/mcp.json"},
		{"Gemini CLI", folder["gemini"], "settings.json"},
		{"Codex CLI", folder["codex"], "config.toml"},
		{"Copilot CLI", folder["copilot"], "mcp-config.json"},
		{"Windsurf", home, ".codeium/windsurf/mcp_config.json"},
		{"Zed", xdg, "zed/settings.json"},
		{"Zed", os.Getenv("APPDATA"), "Zed/settings.json"},
		{"opencode", xdg, "opencode/opencode.json"},
		{"opencode", xdg, "opencode/opencode.jsonc"},
	})
	if !hooks {
		return files, nil
	}
	for _, c := range hook.Clients() {
		f := File{Client: c.Title, Path: filepath.Join(c.UserFile(), hookFormOf(c.Name).file), Hook: c.Name, HooksOnly: true}
		_, noFolder := os.Stat(folder[c.Name])
		_, noProgram := exec.LookPath(c.Program)
		if i := f.index(files); i >= 0 {
			files[i].Hook = f.Hook
		} else if noFolder == nil || noProgram == nil || slices.ContainsFunc(files, func(other File) bool { return other.Client == f.Client }) {
			files = append(files, f)
		}
	}
	return files, nil
}

// NamedFile is the file at a path, with what is known of it if it is among the user's own.
func NamedFile(path string, own []File) File {
	f := File{Path: path}
	if i := f.index(own); i >= 0 {
		f = own[i]
	}
	f.Path, f.Named = path, true
	return f
}

// ProjectFiles returns the files in dir that a project shares among its
// developers, less those that are among the user's own.
func ProjectFiles(dir string, own []File) []File {
	files := slices.DeleteFunc(existing([]place{
		{"Claude Code", dir, ".mcp.json"},
		{"Cursor", dir, ".cursor/mcp.json"},
		{"VS Code", dir, ".vscode/mcp.json"},
		{"Gemini CLI", dir, ".gemini/settings.json"},
		{"Codex CLI", dir, ".codex/config.toml"},
		{"Zed", dir, ".zed/settings.json"},
		{"opencode", dir, "opencode.json"},
		{"opencode", dir, "opencode.jsonc"},
	}), func(f File) bool { return f.index(own) >= 0 })
	for i := range files {
		files[i].Named = true
	}
	return files
}

// existing gives each file once, also where one client's is a link to another's.
func existing(places []place) []File {
	var files []File
	for _, p := range places {
		if p.dir == "" {
			continue
		}
		names, _ := fs.Glob(os.DirFS(p.dir), p.pattern) // only a bad pattern is an error
		for _, name := range names {
			if f := (File{Client: p.client, Path: filepath.Join(p.dir, name)}); f.index(files) < 0 {
				files = append(files, f)
			}
		}
	}
	return files
}

func (f File) index(files []File) int {
	return slices.IndexFunc(files, func(other File) bool { return f.Path == other.Path || agent.SameFile(f.Path, other.Path) })
}
