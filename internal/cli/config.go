package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

// loadConfig reads the file that --config or DECKLOG_CONFIG names, else the
// home's own if it has one. It creates nothing.
func (a *app) loadConfig() (*config.Config, error) {
	path := cmp.Or(a.configFile, os.Getenv("DECKLOG_CONFIG"))
	if path == "" {
		h, err := home.Find(a.homeDir)
		if err != nil {
			return nil, err
		}
		path = h.Config()
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			cfg := config.Default()
			cfg.Path = path
			return cfg, nil
		}
	}
	cfg, err := config.Load(path)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return cfg, nil
}
