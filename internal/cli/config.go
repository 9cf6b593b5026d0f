package cli

import (
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
)

// loadConfig finds the home, and reads the configuration that applies to this
// command. It does so once: the file may be a pipe.
func (a *app) loadConfig() (_ *config.Config, err error) {
	if a.config != nil {
		return a.config, nil
	}
	if a.home, err = home.Find(a.homeDir); err != nil {
		return nil, err
	}
	cfg, err := config.Find(a.configFile, a.home.Config())
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	a.config = cfg
	return cfg, nil
}

// loadPolicy also compiles the configuration's rules.
func (a *app) loadPolicy() (*config.Config, *policy.Policy, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, nil, err
	}
	rules, err := policy.New(cfg, policy.Overrides{})
	if err != nil {
		return nil, nil, usageErrorf("%w", err)
	}
	return cfg, rules, nil
}

// loadPolicyToEnforce also refuses what would stop a start: a file that has been
// emptied. Commands that read, pause or decide must work then too.
func (a *app) loadPolicyToEnforce() (*config.Config, *policy.Policy, error) {
	cfg, rules, err := a.loadPolicy()
	if err != nil {
		return nil, nil, err
	}
	if err := cfg.CheckEmptied(a.home.Dir); err != nil {
		return nil, nil, usageErrorf("%w", err)
	}
	return cfg, rules, nil
}
