package approval

import (
	"errors"
	"fmt"
)

// Sealed is an approval's input, encrypted with AES-256-GCM.
type Sealed []byte

var errUnsealable = errors.New("its input cannot be decrypted: the key file is not the one that it was opened under, or the stored approval was altered")

func (d *Desk) seal(a Approval, input []byte) Sealed {
	return d.cipher.Seal(nil, nil, input, binding(a))
}

func (d *Desk) unseal(a Approval, sealed Sealed) ([]byte, error) {
	input, err := d.cipher.Open(nil, nil, sealed, binding(a))
	if err != nil {
		return nil, errUnsealable
	}
	return input, nil
}

// binding ties an input to its approval, so that no edit of the store can show
// an approver one call and have them approve another.
func binding(a Approval) []byte {
	return fmt.Appendf(nil, "%q %q %q %q %q %q", a.Workspace, a.ID, a.Digest, a.Server, a.Tool, a.Caller)
}
