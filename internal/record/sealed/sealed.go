// Package sealed encrypts a call's whole bodies, for the tools under
// `bodies: sealed`. Its row keeps the cleaned ones.
package sealed

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/decklog/decklog/internal/home"
)

// MaxBody is the size of the largest arguments, or result, that is sealed.
const MaxBody = 1 << 20

// Box is one call's bodies, encrypted with AES-256-GCM.
type Box []byte

// Body is the arguments or the result, byte for byte.
type Body struct {
	JSON []byte // empty if the call had none, or it was too large
	Size int64
}

// TooLarge reports whether only the body's size was kept.
func (b Body) TooLarge() bool { return int64(len(b.JSON)) < b.Size }

// Bodies is what a Box holds.
type Bodies struct{ Arguments, Result Body }

// ErrUnreadable means that a box cannot be decrypted.
var ErrUnreadable = errors.New("its sealed bodies cannot be decrypted: they were sealed under another key file, or have been altered")

// header starts a box's plain text, and the kept bytes follow it. Stored boxes depend on this form.
type header [2]struct{ Size, Kept int64 }

// Sealer is safe for concurrent use.
type Sealer struct{ cipher cipher.AEAD }

// NewSealer returns a sealer under a key that serves nothing else.
func NewSealer(key home.Key) *Sealer { return &Sealer{key.Cipher("sealed bodies")} }

// Seal returns a box that opens only as this call's. It keeps no reference to the bodies.
func (s *Sealer) Seal(workspace, callID string, arguments, result []byte) Box {
	var h header
	bodies := [...][]byte{arguments, result}
	for i, body := range bodies {
		if len(body) > MaxBody {
			bodies[i] = nil
		}
		h[i].Size, h[i].Kept = int64(len(body)), int64(len(bodies[i]))
	}
	plain := make([]byte, 0, binary.Size(h)+len(bodies[0])+len(bodies[1])+s.cipher.Overhead())
	plain, _ = binary.Append(plain, binary.BigEndian, h) // its size is fixed
	plain = append(append(plain, bodies[0]...), bodies[1]...)
	return s.cipher.Seal(plain[:0], nil, plain, binding(workspace, callID))
}

// Open decrypts a call's box.
func (s *Sealer) Open(workspace, callID string, box Box) (Bodies, error) {
	plain, err := s.cipher.Open(nil, nil, box, binding(workspace, callID))
	if err != nil {
		return Bodies{}, ErrUnreadable
	}
	var h header
	n, err := binary.Decode(plain, binary.BigEndian, &h)
	if err != nil {
		return Bodies{}, ErrUnreadable
	}
	kept := plain[n:]
	return Bodies{Body{kept[:h[0].Kept], h[0].Size}, Body{kept[h[0].Kept:], h[1].Size}}, nil
}

// binding keeps an edit of the store from revealing one call under another's audit entry.
func binding(workspace, callID string) []byte { return fmt.Appendf(nil, "%q %q", workspace, callID) }
