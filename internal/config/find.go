package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
)

// Named returns the path that was given, else the one in DECKLOG_CONFIG, else "".
func Named(given string) string { return cmp.Or(given, os.Getenv("DECKLOG_CONFIG")) }

// Find reads the Named file, else the home's
// own, which alone need not exist. It creates nothing.
func Find(named, inHome string) (*Config, error) {
	if path := Named(named); path != "" {
		return Load(path)
	}
	if _, err := os.Stat(inHome); errors.Is(err, fs.ErrNotExist) {
		cfg := Default()
		cfg.Path = inHome
		return cfg, nil
	}
	return Load(inHome)
}
