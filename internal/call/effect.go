// Package call holds the words that every part of decklog uses for a tool
// call: its id, its effect, and the codes for what went wrong.
package call

import (
	"errors"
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

// Heavier returns whichever effect can do more harm.
func Heavier(a, b Effect) Effect {
	i, j := slices.Index(Effects(), a), slices.Index(Effects(), b)
	if i < 0 || j < 0 {
		return Destructive
	}
	return Effects()[max(i, j)]
}
