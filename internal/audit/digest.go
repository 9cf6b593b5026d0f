package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"sync"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/redact"
)

// Digest stands for a value without revealing it: an HMAC-SHA-256, in hex.
// It is keyed because a plain hash of a short value can be found by guessing.
type Digest string

// Keys makes digests. It is safe for concurrent use.
type Keys struct{ macs sync.Pool } // keying one costs more than a digest

// NewKeys derives the digest key from k.
func NewKeys(k home.Key) *Keys {
	secret := k.Derive("audit digest")
	return &Keys{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// Input digests a call's arguments in canonical form. Absent and null
// arguments count as {}. What has no canonical form is digested as it stands.
func (k *Keys) Input(arguments []byte) Digest {
	arguments = bytes.Trim(arguments, jsonSpace)
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	form, err := Canonical(make([]byte, 0, len(arguments)), arguments)
	if err != nil {
		return k.Bytes("raw input", arguments)
	}
	return k.Bytes("input", form)
}

// StorableName replaces a name that needs masking with its digest. A mask would
// give all such names one spelling.
func (k *Keys) StorableName(name string) string {
	if name == "" || redact.Label(name) == name {
		return name
	}
	digest := string(k.Bytes("name", []byte(name)))
	return "masked-" + digest[len(digest)-20:]
}

// Bytes digests a list of parts. Each is preceded by its length, so neither
// another purpose nor another split of the same bytes gives the same digest.
func (k *Keys) Bytes(purpose string, parts ...[]byte) Digest {
	mac := k.macs.Get().(hash.Hash)
	defer k.macs.Put(mac)
	mac.Reset()
	scratch := make([]byte, 0, sha256.Size)
	write := func(part []byte) {
		mac.Write(binary.BigEndian.AppendUint64(scratch, uint64(len(part))))
		mac.Write(part)
	}
	write([]byte(purpose))
	for _, part := range parts {
		write(part)
	}
	return Digest(hex.EncodeToString(mac.Sum(scratch)))
}

// TextHash is the plain SHA-256 of a text with no secret in it, which an auditor can check.
func TextHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
