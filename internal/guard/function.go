package guard

import (
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/redact"
)

// NewFunction returns a server for one call to a Go function. The program names
// its effect, so there is no list to fetch, and no pin to clash with that of an
// MCP tool of the same name. An effect that is not one counts as destructive.
func (g *Guard) NewFunction(u Upstream, name string, effect call.Effect) *Server {
	known, err := call.ParseEffect(string(effect))
	if err != nil {
		known = call.Destructive
	}
	return g.newLone(u, name, known.Set(), effect == call.Destructive)
}

// NewBuiltIn is NewFunction for one call to an agent's own tool.
func (g *Guard) NewBuiltIn(u Upstream, name string, effects call.EffectSet) *Server {
	return g.newLone(u, name, effects, false)
}

func (g *Guard) newLone(u Upstream, name string, effects call.EffectSet, declared bool) *Server {
	effect := effects.Heaviest()
	t := &tool{name: name, Definition: admission.Definition{Name: redact.Label(name), Effect: effect, Others: effects &^ effect.Set(),
		Declared: declared, Hash: g.Keys.Bytes("function", []byte(name), []byte(effect))}}
	never := time.Now().AddDate(100, 0, 0)
	s := g.NewServer(u)
	s.list = &toolList{tools: map[string]*tool{name: t}, complete: true, asOf: never, expires: never}
	s.pins.server, s.pins.of = s.Name(), map[string]pin{t.Name: {Hash: t.Hash, stored: true}}
	return s
}
