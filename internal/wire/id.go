package wire

import (
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// ID is a request's id or a progress token, as the JSON that was sent.
type ID []byte

// Valid reports whether the id is a well-formed string or number.
func (id ID) Valid() bool {
	// Nearly all are counters, and a call's id is checked five times.
	if len(id) > 0 && id[0] != '0' && !slices.ContainsFunc(id, func(c byte) bool { return c < '0' || c > '9' }) {
		return true
	}
	return (kind(id) == '"' || id.isNumber()) && jsontext.Value(id).IsValid(strict)
}

func (id ID) isNumber() bool { k := kind(id); return k == '-' || '0' <= k && k <= '9' }

// Key is the same for every spelling of one string, and keeps "7" from 7.
func (id ID) Key() string {
	if kind(id) == '"' {
		return `"` + String(id)
	}
	return string(id)
}

// Confusable reports whether a server might echo a numeric id as another: it is
// not a plain integer, or it rounds to one in use. Those are given by their Key.
func (id ID) Confusable(inUse ...iter.Seq[string]) bool {
	if !id.isNumber() {
		return false
	}
	n, err := strconv.ParseInt(string(id), 10, 64)
	if err != nil || string(id) == "-0" {
		return true
	}
	if -1<<53 < n && n < 1<<53 {
		return false
	}
	for _, keys := range inUse {
		for key := range keys {
			if id.Near(ID(key)) {
				return true
			}
		}
	}
	return false
}

// Unquoted returns the number that a string spells, since some servers echo 7 as
// "7". Any other id comes back as it is.
func (id ID) Unquoted() ID {
	if number := ID(String(id)); number.isNumber() {
		return number
	}
	return id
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
