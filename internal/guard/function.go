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
	t := &tool{name: name, Definition: admission.Definition{Name: redact.Label(name), Effect: known,
		Declared: effect == call.Destructive, Hash: g.Keys.Bytes("function", []byte(name), []byte(known))}}
	never := time.Now().AddDate(100, 0, 0)
	s := g.NewServer(u)
	s.list = &toolList{tools: map[string]*tool{name: t}, complete: true, asOf: never, expires: never}
	s.pins.server, s.pins.of = s.Name(), map[string]pin{t.Name: {Hash: t.Hash, stored: true}}
	return s
}
