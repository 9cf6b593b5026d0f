// Package definition identifies a tool's definition, keeps its text, and tells
// how two differ.
package definition

import (
	"crypto/cipher"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
)

// maxText bounds what one definition can make the store keep.
const maxText = 256 << 10

// Sealer encrypts definitions. One may quote a secret, and masking it could
// hide the very words that a person must review.
type Sealer struct {
	keys   *audit.Keys
	cipher cipher.AEAD
}

// NewSealer derives its keys from k.
func NewSealer(k home.Key) *Sealer { return &Sealer{audit.NewKeys(k), k.Cipher("tool definition")} }

// Seal returns the digest of a definition, that of its normal form, and the
// normal form encrypted. One that is too long has no normal form and no text.
func (s *Sealer) Seal(raw []byte) (hash, normal audit.Digest, sealed string) {
	text, err := audit.Canonical(nil, raw)
	if err != nil {
		text = raw // a duplicate key; the bytes still identify it
	}
	hash = s.keys.Bytes("definition", text)
	if len(text) > maxText {
		return hash, hash, ""
	}
	if err == nil {
		normalize(text)
	}
	return hash, s.keys.Bytes("definition", text), string(s.cipher.Seal(nil, nil, text, nil))
}

// open returns nil for a text that was not kept, or was sealed under another key.
func (s *Sealer) open(sealed string) []byte {
	text, _ := s.cipher.Open(nil, nil, []byte(sealed), nil)
	return text
}
