package audit

import (
	"crypto/sha256"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// tree computes an RFC 6962 root from a stream of leaves. It keeps one hash
// for each set bit of the size, where tlog would keep them all.
type tree struct {
	size  int64
	peaks []tlog.Hash // the roots of the complete subtrees, largest first
}

// valid is for peaks that come from a file.
func (t *tree) valid() bool { return t.size >= 0 && len(t.peaks) == bits.OnesCount64(uint64(t.size)) }

func (t *tree) add(leaf Hash) {
	hash := tlog.Hash(leaf)
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[last], hash), t.peaks[:last]
	}
	t.peaks = append(t.peaks, hash)
	t.size++
}

func (t *tree) root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.peaks[len(t.peaks)-1]
	for i := len(t.peaks) - 2; i >= 0; i-- {
		root = tlog.NodeHash(t.peaks[i], root)
	}
	return root
}
