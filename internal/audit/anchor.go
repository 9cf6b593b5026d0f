package audit

import (
	"context"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/internal/home"
)

// Anchor is a checkpoint, with what it takes to sign the next one from the
// entries since. The zero value is that of an empty chain.
type Anchor struct {
	Note  string      `json:"note,omitempty"` // the signed checkpoint
	Head  Head        `json:"head"`
	Peaks []tlog.Hash `json:"peaks"`
	// Epoch grows with each acknowledged break, which outdates all earlier anchors.
	Epoch int64 `json:"epoch"`
	// Damaged says that the chain does not link up before Head. It is never
	// signed, but its end is still followed.
	Damaged bool `json:"damaged,omitzero"`
}

// Checkpoint is what the anchor fixes, or nil if that is nothing.
func (a Anchor) Checkpoint(workspace string) *Checkpoint {
	t := tree{size: a.Head.Size, peaks: a.Peaks}
	if a.Damaged || t.size == 0 || !t.valid() {
		return nil
	}
	return &Checkpoint{Workspace: workspace, Size: t.size, Root: t.root(), own: true}
}

// Extend verifies the entries after a, at most limit of them unless that is 0,
// and returns the signed anchor at their end. It reads no earlier entry.
func (t Trail) Extend(ctx context.Context, a Anchor, k home.Key, limit int64) (_ Anchor, err error) {
	v := verifier{workspace: t.Workspace, head: a.Head}
	if !a.Damaged {
		v.tree = tree{size: a.Head.Size, peaks: slices.Clone(a.Peaks)}
	}
	if limit > 0 {
		v.last = a.Head.Size + limit
	}
	if err := v.readTrail(ctx, t); err != nil {
		return a, err
	}
	a.Head = v.head
	if a.Damaged {
		return a, nil
	}
	signed, err := v.sign(k)
	a.Peaks, a.Note = v.tree.peaks, string(signed)
	return a, err
}
