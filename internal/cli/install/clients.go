// Package install wraps the servers in MCP clients' configuration files with
// "decklog run", and unwraps them.
//
// It splices text and never writes a file out from its parsed form, so every
// other byte stays. It keeps no state: a wrapped entry holds all that is needed
// to give back the original.
package install

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a configuration file of a client.
type File struct {
	Client string // "" when the user named the file
	Path   string
}

// place is where a client may keep a file.
type place struct{ client, dir, pattern string }

// UserFiles returns the files of the user's own that exist.
func UserFiles() ([]File, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	settings, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	return existing([]place{
		{"Claude Desktop", settings, "Claude/claude_desktop_config.json"},
		{"Claude Desktop", os.Getenv("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"},
		{"Claude Code", cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"},
		{"Cursor", home, ".cursor/mcp.json"},
		{"VS Code", settings, "Code/User/mcp.json"},
		{"VS Code", settings, "Code/User/profiles/*/mcp.json"},
		{"VS Code Insiders", settings, "Code - Insiders/User/mcp.json"},
		{"VS Code Insiders", settings, "Code - Insiders/User/profiles/*/mcp.json"},
		{"Gemini CLI", home, ".gemini/settings.json"},
		{"Codex CLI", cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml"},
	}), nil
}

// ProjectFiles returns the files in dir that a project shares among its
// developers, less those that are among the user's own.
func ProjectFiles(dir string, own []File) []File {
	return slices.DeleteFunc(existing([]place{
		{"Claude Code", dir, ".mcp.json"},
		{"Cursor", dir, ".cursor/mcp.json"},
		{"VS Code", dir, ".vscode/mcp.json"},
		{"Gemini CLI", dir, ".gemini/settings.json"},
		{"Codex CLI", dir, ".codex/config.toml"},
	}), func(f File) bool { return f.among(own) })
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
			if f := (File{p.client, filepath.Join(p.dir, name)}); !f.among(files) {
				files = append(files, f)
			}
		}
	}
	return files
}

func (f File) among(files []File) bool {
	return slices.ContainsFunc(files, func(other File) bool { return sameFile(f.Path, other.Path) })
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
