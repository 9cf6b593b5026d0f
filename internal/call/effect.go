// Package call holds the words that every part of decklog uses for a tool
// call: its id, its effect, and the codes for what went wrong.
package call

import (
	"errors"
	"math/bits"
	"slices"
)

// Effect is the heaviest thing that a tool can do. The zero value means that
// nobody knows, and counts as a change.
type Effect string

// The effects.
const (
	Read        Effect = "read"
	Write       Effect = "write"
	Send        Effect = "send"
	Destructive Effect = "destructive"
)

// Effects lists every effect, lightest first.
func Effects() []Effect { return []Effect{Read, Write, Send, Destructive} }

// ParseEffect returns the effect that s names.
func ParseEffect(s string) (Effect, error) {
	if e := Effect(s); slices.Contains(Effects(), e) {
		return e, nil
	}
	return "", errors.New("an effect is read, write, send or destructive")
}

// Changes reports whether a call may alter anything.
func (e Effect) Changes() bool { return e != Read }

// EffectSet is the effects that a tool may have, where its server has claimed
// more than one, or none. A call must meet the restrictions of each.
type EffectSet uint8

// AnyEffect is the set of a tool about which nothing is known.
const AnyEffect = EffectSet(ToolScopes)

// Set returns the set that holds only e.
func (e Effect) Set() EffectSet {
	if i := slices.Index(Effects(), e); i >= 0 {
		return 1 << i // the bit of its scope
	}
	return EffectSet(ScopeDestructive)
}

// Has reports whether e is in the set.
func (s EffectSet) Has(e Effect) bool { return s&e.Set() != 0 }

// Scopes are the scopes that a call needs.
func (s EffectSet) Scopes() Scopes { return Scopes(s) }

// Changes reports whether a call may alter anything.
func (s EffectSet) Changes() bool { return s.Heaviest().Changes() }

// Heaviest returns the effect that can do most harm.
func (s EffectSet) Heaviest() Effect {
	if s &= AnyEffect; s == 0 {
		return Destructive
	}
	return Effects()[bits.Len8(uint8(s))-1]
}
