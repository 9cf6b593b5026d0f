package cli

import (
	"errors"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/policy"
)

// openEngine starts the engine of a command that guards calls. The caller closes it.
func (a *app) openEngine(overrides policy.Overrides) (*engine.Engine, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	h, err := home.Open(a.homeDir)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(engine.Options{
		Home: h, Config: cfg, Overrides: overrides, Workspaces: []string{a.workspace}, Log: engine.NewLog(a.stderr),
	})
	if _, ok := errors.AsType[*config.Error](err); ok {
		return nil, usageErrorf("%w", err)
	}
	return e, err
}
