package admission

import (
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
)

// Definition is a tool as its server describes it now.
type Definition struct {
	Name   string
	Hash   audit.Digest
	Effect call.Effect // from the annotations, whatever the configuration says

	// The rest is zero where an earlier version kept only the above.
	Normal   audit.Digest   // the same for definitions that differ only in the order of an order-free list
	Others   call.EffectSet // of further definitions in the same list under this name
	Declared bool           // it calls itself destructive
	Sealed   string         // its text, unless that is too long to keep
}

// Same reports whether two definitions say the same.
func (d Definition) Same(other Definition) bool {
	return d.Hash == other.Hash || d.Normal != "" && d.Normal == other.Normal
}

// Effects are all that the definition claims.
func (d Definition) Effects() call.EffectSet { return d.Effect.Set() | d.Others }

// MayBeDeclared is Declared, and true if that was not kept.
func (d Definition) MayBeDeclared() bool {
	return d.Declared || d.Normal == "" && d.Effect == call.Destructive
}

// Pin is the definition of a tool that was first seen, or last accepted.
type Pin Definition

// Tool is what the store knows of one tool.
type Tool struct {
	Server    string
	Pinned    Pin
	Seen      Definition // the latest that any process reported
	PinnedAt  time.Time
	ChangedAt time.Time // zero unless Changed
	Replaced  Pin       // only in what PinTools returns
}

// Changed reports whether the latest definition has yet to be accepted.
func (t Tool) Changed() bool { return t.Seen.Hash != t.Pinned.Hash }

// Effects are those by annotations, of which a change takes none away.
func (t Tool) Effects() call.EffectSet { return Definition(t.Pinned).Effects() | t.Seen.Effects() }

// Effect is the heaviest of Effects.
func (t Tool) Effect() call.Effect { return t.Effects().Heaviest() }

// Naming is the name that a command or URL keeps, whatever it later declares.
type Naming struct {
	Name string `json:"name"`
	// Provisional marks a name that we made up because the client skipped the
	// handshake. The first handshake replaces it.
	Provisional bool `json:"provisional,omitzero"`
}

// Or returns n, unless it is missing or must give way to the later naming.
func (n Naming) Or(later Naming) Naming {
	if n.Name == "" || n.Provisional && !later.Provisional && later.Name != "" {
		return later
	}
	return n
}
