// Package policy decides what the configuration's rules ask of each call.
package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
)

// DefaultTimeout holds for a call that no rule gives a timeout.
const DefaultTimeout = 10 * time.Minute

// defaultMarkLifetime is for the marks of a caller.
const defaultMarkLifetime = 24 * time.Hour

// Policy is a compiled configuration. It never changes, and is safe for concurrent use.
type Policy struct {
	timeout  time.Duration // when no rule sets one
	advisory bool          // the whole file has enforce: false
	rules    []rule
	tools    []config.Tool // least specific first

	markLifetime time.Duration
	remembers    bool
}

// Overrides are settings from the command line.
type Overrides struct {
	Timeout time.Duration // beats the default, and the rules that name no tool
}

// New compiles cfg. A condition that does not compile gives a *config.Error.
func New(cfg *config.Config, o Overrides) (*Policy, error) {
	p := &Policy{timeout: cmp.Or(o.Timeout, DefaultTimeout), advisory: cfg.Advisory, tools: slices.Clone(cfg.Tools)}
	p.markLifetime = cmp.Or(cfg.MarkLifetime, defaultMarkLifetime)
	slices.SortStableFunc(p.tools, func(a, b config.Tool) int {
		return cmp.Compare(a.Pattern.Specificity(), b.Pattern.Specificity())
	})
	for _, source := range cfg.Rules {
		if o.Timeout > 0 && len(source.Tools) == 0 {
			source.Timeout = 0
		}
		r, err := compileRule(cfg, source)
		if err != nil {
			return nil, err
		}
		p.rules, p.remembers = append(p.rules, r), p.remembers || r.remembers()
	}
	nameCounters(p.rules)
	return p, nil
}

// Facts is what the configuration says of one tool. Its lists must not be changed.
type Facts struct {
	Effect    call.Effect // "" when it does not say
	Redaction redact.Rules
	Sealed    bool // the whole bodies are kept too, encrypted
}

// Tool merges the entries that cover a tool. For each setting the most specific
// entry wins, but the keep and redact lists add up.
func (p *Policy) Tool(server, tool string) Facts {
	var f Facts
	for i := range p.tools {
		if t := &p.tools[i]; t.Pattern.Match(server, tool) {
			f.merge(t)
		}
	}
	return f
}

func (f *Facts) merge(t *config.Tool) {
	f.Effect = cmp.Or(t.Effect, f.Effect)
	f.Redaction.Keep = joined(f.Redaction.Keep, t.Keep)
	f.Redaction.Redact = joined(f.Redaction.Redact, t.Redact)
	if t.Prose != nil {
		f.Redaction.Prose = *t.Prose
	}
	if t.Bodies != nil {
		f.Redaction.Bodies, f.Sealed = *t.Bodies, t.Sealed
	}
	if t.Records != nil {
		f.Redaction.Records = t.Records
	}
}

// joined copies only when both lists have something.
func joined(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	return append(slices.Clip(a), b...)
}
