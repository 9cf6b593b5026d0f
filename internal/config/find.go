package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
)

// Find reads the named file, else the one in DECKLOG_CONFIG, else the home's
// own, which alone need not exist. It creates nothing.
func Find(named, inHome string) (*Config, error) {
	if path := cmp.Or(named, os.Getenv("DECKLOG_CONFIG")); path != "" {
		return Load(path)
	}
	if _, err := os.Stat(inHome); errors.Is(err, fs.ErrNotExist) {
		cfg := Default()
		cfg.Path = inHome
		return cfg, nil
	}
	return Load(inHome)
}
