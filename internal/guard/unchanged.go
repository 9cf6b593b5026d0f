package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// A read waits this long to learn its tool's pin: recording never fails or stalls a read.
const readPinWait = time.Second

var errPinsUnknown = errors.New("the store did not give the pinned tools")

// unchanged holds a tool to its pin, whether or not its server still lists it.
func (f *Flight) unchanged(ctx context.Context, list *toolList) *refusal {
	if f.Server.Own {
		return nil
	}
	pin, err := f.pin(ctx, list)
	if f.Server.Name() != f.row.Server { // the store knew it by another
		f.identify(f.tool)
	}
	switch {
	case err != nil && f.effect().Changes():
		return f.unavailable(ctx, err)
	case pin.fits(f.tool):
		f.pinnedAs = pin.Hash
		return nil
	case f.facts.Effect != "": // the configuration beats every claim
	case !pin.exists():
		f.effects = call.AnyEffect
	default:
		f.effects, f.declared = f.effects|pin.Effects, f.declared || pin.Declared
		if f.tool != nil {
			f.row.Effect = f.effects.Heaviest()
		}
	}
	switch {
	case !pin.exists(), f.tool == nil && !pin.Changed:
	case f.settings.Config.RefuseChangedTools:
		return f.toolChanged()
	default:
		f.warn(call.ToolChanged)
	}
	return nil
}

// pin returns the pin of the call's tool. A tool that differs from it is looked
// up every time, so that "tools pin" takes effect at once.
func (f *Flight) pin(ctx context.Context, list *toolList) (pin, error) {
	s, t, change := f.Server, f.tool, f.effect().Changes()
	name := f.row.Tool
	if t == nil {
		name = redact.Label(f.Name)
	}
	// Only a read may go by a pin that the store has not confirmed.
	serves := func(p pin) bool { return p.stored || p.exists() && !change }
	cached, resting := s.cachedPin(name)
	switch {
	case cached.stored && cached.fits(t), resting && serves(cached):
		return cached, nil
	case resting && !change:
		return cached, errPinsUnknown
	case resting:
		f.waiting(ForLong)
	}
	wait := readPinWait
	if change || !cached.exists() && f.effectMatters() {
		wait = storeWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var err error
	switch {
	case t == nil:
		if cached, err = s.lookUp(ctx, name); err == nil {
			return cached, nil
		}
	case cached.stored:
		_, err = s.see(ctx, []*tool{t})
	default: // after a failure no read asks for a while, so learn them all
		_, err = s.see(ctx, append(slices.DeleteFunc(list.sorted(), func(other *tool) bool { return other == t }), t))
	}
	if cached, _ = s.cachedPin(name); serves(cached) {
		return cached, nil
	}
	return cached, cmp.Or(err, errPinsUnknown)
}

// effectMatters reports whether a read could be refused for want of its pin,
// which makes that worth a longer wait.
func (f *Flight) effectMatters() bool {
	return f.facts.Effect == "" && (f.Caller.ReadOnly || f.Profile.ReadOnly || f.Profile.Propose ||
		!f.Caller.Scopes.Has(call.AnyEffect.Scopes()) || f.settings.Policy.MayGoByEffect())
}

// effectsOf returns what each tool of a page may do, by the configuration or else by its hints and its pin.
func (s *Server) effectsOf(page wire.ToolPage) map[string]call.EffectSet {
	tools := s.guard.toolsOf(page)
	if slices.ContainsFunc(tools, func(t *tool) bool {
		p, resting := s.cachedPin(t.Name)
		return !resting && !t.Effect.Changes() && (!p.stored || !p.fits(t))
	}) {
		ctx, cancel := context.WithTimeout(s.guard.background, readPinWait)
		defer cancel()
		_, _ = s.see(ctx, tools) // without the store, what is cached must do
	}
	rules, effects := s.guard.Settings().Policy, map[string]call.EffectSet{}
	for _, t := range tools {
		p, _ := s.cachedPin(t.Name)
		effects[t.name] = t.Effects() | p.Effects
		if configured := rules.Tool(s.Name(), t.name).Effect; configured != "" {
			effects[t.name] = configured.Set()
		}
	}
	return effects
}
