package hook

import (
	"cmp"
	"log/slog"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
)

// withoutRules stands in for a configuration that has never been good. Nobody
// knows what that would have allowed, or kept out of the log.
const withoutRules = `
tools: {"*": {bodies: none}}
rules: [{name: faulty configuration, effect: [write, send, destructive], deny: "decklog's configuration is faulty. Ask the user to run 'decklog check' and mend it. Tools that read still work."}]`

// briefEngine is the engine for one event, and what it had to go by.
type briefEngine struct {
	*engine.Engine
	config      *config.Config
	warnings    []call.Code // for the call's row
	startChores func()
}

// open lets no fault in the configuration lift a rule.
func (h Hook) open(dir home.Home, e *event) (en briefEngine, err error) {
	cfg, fault := Configuration(dir, h.Config)
	en.startChores = func() { h.StartChores(cfg) }
	if fault != nil {
		h.Log.Warn("the configuration is faulty, and lifts no rule", "error", fault)
		en.warnings = []call.Code{call.FaultyConfig}
	}
	if cfg == nil {
		if e.phase == before && !e.effects().Changes() && h.restricts(e) { // the fault is not in the rules
			return en, fault
		}
		en.startChores = func() {}
		if cfg, err = config.Parse(cmp.Or(config.Named(h.Config), dir.Config()), []byte(withoutRules)); err != nil {
			return en, err
		}
	}
	en.config = cfg
	options := engine.Options{Home: dir, Config: cfg, Log: h.Log, Brief: true}
	if en.Engine, err = engine.Open(options); err != nil && cfg.JSONL != "" { // the rules must hold without that copy of the rows
		h.Log.Error(err.Error())
		cfg.JSONL, en.warnings = "", []call.Code{call.FaultyConfig}
		en.Engine, err = engine.Open(options)
	}
	return en, err
}

// Configuration returns the one that is in force for hooks, if any, and what is wrong with the file.
func Configuration(h home.Home, named string) (_ *config.Config, fault error) {
	return config.FindOrLastGood(named, h.Config(), func(cfg *config.Config) error {
		e, err := engine.Open(engine.Options{Home: h, Config: cfg, Log: slog.New(slog.DiscardHandler), Brief: true})
		if err != nil {
			return err
		}
		return e.Close()
	})
}
