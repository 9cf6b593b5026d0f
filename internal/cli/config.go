package cli

import (
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

// loadConfig reads the configuration that applies to this command.
func (a *app) loadConfig() (*config.Config, error) {
	h, err := home.Find(a.homeDir)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Find(a.configFile, h.Config())
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return cfg, nil
}
