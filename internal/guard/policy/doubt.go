package policy

import (
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// decideAll decides a call as each thing that it may be. It gets the
// restrictions of all, and only the grants that hold for each of its effects.
func (p *Policy) decideAll(e *evaluation, lean leaning) (d Decision, leaned bool) {
	d, leaned = p.decide(e, lean)
	c := &e.call
	if c.Alias == "" && c.Effects&^c.Effect.Set() == 0 {
		return d, leaned
	}
	as := func(server string, effect call.Effect) Decision {
		other := evaluation{call: *c, past: e.past}
		other.call.Server, other.call.Effect, other.call.Declared = server, effect, false
		decided, otherLeaned := p.decide(&other, lean)
		leaned = leaned || otherLeaned
		return decided
	}
	for _, effect := range call.Effects() {
		if !(c.Effects | c.Effect.Set()).Has(effect) {
			continue
		}
		if effect.Set() != c.Effect.Set() {
			other := as(c.Server, effect)
			d.add(other)
			if other.Timeout < d.Timeout {
				d.Timeout, d.TimeoutRule = other.Timeout, other.TimeoutRule
			}
		}
		if c.Alias != "" {
			d.add(as(c.Alias, effect))
		}
	}
	return d, leaned
}

// add takes on the restrictions of another decision about the same call.
func (d *Decision) add(other Decision) {
	if d.Deny == nil {
		d.Deny = other.Deny
	}
	for _, l := range other.Limits {
		if i := slices.IndexFunc(d.Limits, func(known Limit) bool { return known.ID == l.ID }); i >= 0 {
			d.Limits[i].Amount = max(d.Limits[i].Amount, l.Amount)
		} else {
			d.Limits = append(d.Limits, l)
		}
	}
	for _, m := range other.Marks {
		m.Doubtful = true
		d.mark(m)
	}
	if other.Approval != nil {
		d.requireApproval(*other.Approval)
	}
	for _, code := range other.Warnings {
		d.warn(code)
	}
	d.Mask = max(d.Mask, other.Mask)
}

// MayGoByEffect reports whether any decision can depend on a call's effect.
func (p *Policy) MayGoByEffect() bool {
	return p.HasConditions() || slices.ContainsFunc(p.rules, func(r rule) bool { return len(r.Effects) > 0 })
}

// Withhold keeps out of the log whatever the facts under a server's alias would.
func (f *Facts) Withhold(alias Facts) {
	r := &f.Redaction
	r.Redact, r.Bodies = joined(r.Redact, alias.Redaction.Redact), max(r.Bodies, alias.Redaction.Bodies)
	f.Sealed = f.Sealed && r.Bodies == redact.BodiesCleaned
	if alias.Redaction.Prose == redact.ProseNone {
		r.Prose = redact.ProseNone
	}
}
