package cli

import (
	"errors"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
)

// openEngine starts the engine of a command that guards calls. The caller closes it.
func (a *app) openEngine(overrides policy.Overrides) (*engine.Engine, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	return a.startEngine(engine.Options{Config: cfg, Overrides: overrides, Workspaces: []string{a.workspace}})
}

// startEngine adds the command's home and log to the options.
func (a *app) startEngine(o engine.Options) (e *engine.Engine, err error) {
	if o.Home, err = home.Open(a.homeDir); err != nil {
		return nil, err
	}
	o.Log = engine.NewLog(a.stderr)
	e, err = engine.Open(o)
	if _, ok := errors.AsType[*config.Error](err); ok {
		return nil, usageErrorf("%w", err)
	}
	return e, err
}
