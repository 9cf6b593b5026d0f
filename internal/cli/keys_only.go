package cli

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/store"
)

// keyBinding checks --only against the workspace's servers. Where one has profiles,
// a key for tools must give it, or its holder could leave a profile by changing the URL.
func (a *app) keyBinding(cfg *config.Config, scopes call.Scopes, typed []string, given bool) ([]string, error) {
	var targets []string
	var profiles bool
	for _, s := range cfg.Servers {
		if s.Workspace != a.workspace {
			continue
		}
		targets = append(targets, s.Name)
		for _, p := range s.Profiles {
			targets, profiles = append(targets, s.Name+"/"+p.Name), true
		}
	}
	choices := strings.Join(append(slices.Clip(targets), "'*' for everything"), ", ")
	if len(typed) == 0 && (given || profiles && scopes&call.ToolScopes != 0) {
		return nil, usageErrorf("say which servers or profiles the key may use, with --only: %s", choices)
	}
	var only []string
	for _, target := range typed {
		target = strings.TrimSpace(target)
		switch {
		case target == store.Everything && len(typed) > 1:
			return nil, usageErrorf("--only '*' is everything, so it goes with no other --only")
		case target != store.Everything && !slices.Contains(targets, target):
			return nil, usageErrorf("--only: %s gives workspace %q no server or profile %q; the choices are: %s", cfg.Path, a.workspace, target, choices)
		case !slices.Contains(only, target):
			only = append(only, target)
		}
	}
	return only, nil
}
