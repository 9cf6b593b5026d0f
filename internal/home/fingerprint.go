package home

import "encoding/hex"

// Fingerprint tells key files apart, and reveals nothing of them. It is the 16
// hex digits in the origin of a checkpoint.
func (k Key) Fingerprint() string { return hex.EncodeToString(k.Derive("audit origin")[:8]) }
