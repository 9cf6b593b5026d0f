package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"
)

// Entry is an event at its place in a chain.
type Entry struct {
	Index     int64  `json:"index"` // from 1, without gaps
	Workspace string `json:"workspace"`
	Event
	Prev Hash `json:"prev"` // zero in the first entry
	Hash Hash `json:"hash"`
}

// Record is an entry as a store keeps it. Only Line is hashed; Index and Topic
// repeat parts of it for look-ups, and the verifier compares them with it.
type Record struct {
	Index int64
	Topic string
	Line  []byte // one line of JSON, with no line ending
}

// Entry decodes the record. It does not check the hash: that is Verify's work.
func (r Record) Entry() (Entry, error) {
	var e Entry
	if json.Unmarshal(r.Line, &e) != nil {
		return Entry{}, entryFault(r.Index, "cannot be read; verify the trail")
	}
	return e, nil
}

// Shown is the entry for a list, where one that cannot be read still has its place.
func (r Record) Shown() Entry {
	e, err := r.Entry()
	if err != nil {
		e.Kind = "unreadable"
	}
	e.Index = r.Index
	return e
}

// Has reports whether the record is whole, and has this hash.
func (r Record) Has(h Hash) bool {
	return endsInOwnHash(r.Line) && bytes.HasSuffix(r.Line, appendHash(nil, h))
}

// topic is the key under which an entry is found again: its call, or for a
// change of policy its subject. e is as stored, already cleaned.
func (e *Event) topic() string {
	if e.Kind == PolicyChanged {
		return "policy:" + e.Subject
	}
	return e.Call
}

// Topic is the Record.Topic that the event will have.
func (e Event) Topic() string {
	e.clean()
	return e.topic()
}

// Hash is the RFC 6962 leaf hash of an entry.
type Hash [sha256.Size]byte

// MarshalText writes the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads the hash from hex.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("a hash has 64 hex digits")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// An entry's line ends in a trailer: its own hash, and the closing brace.
const (
	trailerStart = `,"hash":"`
	trailerEnd   = `"}`
	trailerSize  = len(trailerStart) + 2*sha256.Size + len(trailerEnd)
)

// leafHash hashes an entry without its hash member, given all that precedes the trailer.
func leafHash(body []byte) (sum Hash) {
	h := sha256.New()
	h.Write([]byte{0})
	h.Write(body)
	h.Write([]byte{'}'})
	h.Sum(sum[:0])
	return sum
}

func appendHash(dst []byte, h Hash) []byte {
	return append(hex.AppendEncode(append(dst, trailerStart...), h[:]), trailerEnd...)
}

// endsInOwnHash reports whether a line ends in the hash of its own bytes.
func endsInOwnHash(line []byte) bool {
	end := len(line) - trailerSize
	if end < 0 {
		return false
	}
	return bytes.Equal(line[end:], appendHash(make([]byte, 0, trailerSize), leafHash(line[:end])))
}
