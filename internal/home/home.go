// Package home knows the folder that holds decklog's database, journals and key.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// folder is the home's name in the user's state directory.
const folder = "decklog"

// Home is decklog's folder, by absolute path. It may not exist yet.
type Home struct{ Dir string }

// Find locates the home without creating it: dir, else DECKLOG_HOME, else
// "decklog" in the user's state directory.
func Find(dir string) (Home, error) {
	if dir = cmp.Or(dir, os.Getenv("DECKLOG_HOME")); dir == "" {
		state, err := stateDir()
		if err != nil {
			return Home{}, fmt.Errorf("find the home: %w; set --home or DECKLOG_HOME", err)
		}
		dir = filepath.Join(state, folder)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Home{}, fmt.Errorf("find the home: %w", err)
	}
	return Home{Dir: dir}, nil
}

// Open finds the home and creates it, for its owner alone, if it is missing.
func Open(dir string) (Home, error) {
	h, err := Find(dir)
	if err != nil {
		return Home{}, err
	}
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return Home{}, fmt.Errorf("create the home: %w", err)
	}
	return h, nil
}

// Database is the path of the SQLite file.
func (h Home) Database() string { return filepath.Join(h.Dir, "decklog.db") }

// Journals is the folder of the processes' journals.
func (h Home) Journals() string { return filepath.Join(h.Dir, "journals") }

// Limits is the folder of the counts that hold while the store cannot be written.
func (h Home) Limits() string { return filepath.Join(h.Dir, "limits") }

// Hooks is the folder of what hooks leave for each other and for wrappers.
func (h Home) Hooks() string { return filepath.Join(h.Dir, "hooks") }

// KeyFile is the path of the key that applies when none is named.
func (h Home) KeyFile() string { return filepath.Join(h.Dir, "key") }

// Config is the path of the configuration that applies when none is named.
func (h Home) Config() string { return filepath.Join(h.Dir, "decklog.yaml") }

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	return platformStateDir()
}

func platformStateDir() (string, error) {
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	dir, err := os.UserHomeDir()
	return filepath.Join(dir, ".local", "state"), err
}
