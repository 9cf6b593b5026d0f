package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/decklog/decklog/internal/config"
)

// rule is a configured rule, ready to run.
type rule struct {
	config.Rule
	name       string // its own, or else such as decklog.yaml:12
	advisory   bool
	when, auto *condition
	sum        *sum
	counter    string // the ID of its limit
}

func compileRule(cfg *config.Config, source config.Rule) (r rule, err error) {
	r = rule{
		Rule:     source,
		name:     cmp.Or(source.Name, fmt.Sprintf("%s:%d", filepath.Base(cmp.Or(cfg.Path, "decklog.yaml")), source.Line)),
		advisory: cfg.Advisory,
	}
	if source.Enforce != nil {
		r.advisory = !*source.Enforce
	}
	if source.Preset != "" && source.When != nil {
		r.when = presetCondition(source.When.Source)
	} else {
		r.when, err = compileCondition(cfg.Path, "when", source.When)
	}
	if err == nil && source.Approval != nil {
		r.auto, err = compileCondition(cfg.Path, "auto", source.Approval.Auto)
	}
	if err == nil && source.Limit != nil {
		r.sum, err = compileWith(cfg.Path, "sum", source.Limit.Sum, compileSum)
	}
	return r, err
}

// IsName reports whether a rule has this for its own name.
func (p *Policy) IsName(name string) bool {
	return name != "" && slices.ContainsFunc(p.rules, func(r rule) bool { return r.Name == name })
}
