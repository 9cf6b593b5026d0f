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
}

// Changed reports whether the latest definition has yet to be accepted.
func (t Tool) Changed() bool { return t.Seen.Hash != t.Pinned.Hash }

// Effect is the effect by annotations, which a change cannot lower.
func (t Tool) Effect() call.Effect { return call.Heavier(t.Pinned.Effect, t.Seen.Effect) }
