package guard

import (
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/wire"
)

// Report writes the row of a request to decklog's own REST API. No rule applies
// to it, since a pause or a limit must not keep a person from deciding. code is
// empty if it succeeded, and size is that of the body which the caller received.
func (g *Guard) Report(c Call, effect call.Effect, code call.Code, status int, size int64) {
	f := g.begin(c)
	f.identify(&tool{name: c.Name, Definition: admission.Definition{Name: c.Name, Effect: effect}})
	f.row.Error, f.Status, f.ResultBytes = code, status, size
	f.end(wire.Frame{}, nil)
}
