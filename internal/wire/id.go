package wire

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// ID is a request's id or a progress token, as the JSON that was sent.
type ID []byte

// Valid reports whether the id is a well-formed string or number.
func (id ID) Valid() bool {
	k := kind(id)
	return (k == '"' || id.isNumber()) && jsontext.Value(id).IsValid(strict)
}

func (id ID) isNumber() bool { k := kind(id); return k == '-' || '0' <= k && k <= '9' }

// Key is the same for every spelling of one string, and keeps "7" from 7.
func (id ID) Key() string {
	if kind(id) == '"' {
		return `"` + String(id)
	}
	return string(id)
}

// Fate says what may become of an id at a server, before it is echoed.
type Fate int

// The fates of an id.
const (
	Kept    Fate = iota
	Rounded      // an integer of 2^53 or more, which comes back Near itself
	Mangled      // any other number that is not a plain integer
)

// Fate returns the worst that servers are known to do to the id.
func (id ID) Fate() Fate {
	if !id.isNumber() {
		return Kept
	}
	switch n, err := strconv.ParseInt(string(id), 10, 64); {
	case err != nil || string(id) == "-0":
		return Mangled
	case n >= 1<<53 || n <= -1<<53:
		return Rounded
	}
	return Kept
}

// Near reports whether two numeric ids are one float64, which is all that many
// servers keep of an id before they echo it.
func (id ID) Near(other ID) bool {
	if !id.isNumber() || !other.isNumber() {
		return false
	}
	a, errA := strconv.ParseFloat(string(id), 64)
	b, errB := strconv.ParseFloat(string(other), 64)
	return errA == nil && errB == nil && a == b
}

func (id ID) orNull() []byte {
	if id.Valid() {
		return slices.Clip(id)
	}
	return []byte("null")
}
