package audit

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/decklog/decklog/internal/home"
)

// HandOver has the old key file vouch for the new one in e, which must follow the entry with the hash prev.
func (e *Event) HandOver(old, next home.Key, workspace string, prev Hash) error {
	private, from, err := keyPair(old, workspace)
	if err != nil {
		return err
	}
	to, err := PublicKeyOf(next, workspace)
	if err != nil {
		return err
	}
	e.OldKey, e.NewKey = from.text, to.text
	signature, err := private.Sign(handOverText(prev, to.text))
	e.Signature = base64.StdEncoding.EncodeToString(signature)
	return err
}

func handOverText(prev Hash, newKey string) []byte {
	return fmt.Appendf(nil, "decklog key change\n%x\n%s\n", prev[:], newKey)
}

// Predecessors returns p, and the keys that handed over to it in turn, given a
// chain's changes of key file in their order.
func (p PublicKey) Predecessors(changes []Entry) []PublicKey {
	keys := []PublicKey{p}
	for _, e := range slices.Backward(changes) {
		signature, _ := base64.StdEncoding.DecodeString(e.Signature) // a bad one does not verify
		old, err := parsePublicKey(e.OldKey)
		if err == nil && e.NewKey == p.text && old.verifier.Verify(handOverText(e.Prev, e.NewKey), signature) {
			p, keys = old, append(keys, old)
		}
	}
	return keys
}
