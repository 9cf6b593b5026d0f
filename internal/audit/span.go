package audit

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/home"
)

// Span is the run of a chain's entries after Before, up to and including End.
// Before's peaks and those entries give End's root, which proves that none is missing.
type Span struct {
	Before, End Anchor
	Size        int64 // of the whole chain
}

// Span verifies the whole trail, showing each entry to visit, and signs the
// shortest run that holds every entry from since and before until. A zero time is no bound.
func (t Trail) Span(ctx context.Context, k home.Key, since, until time.Time, against *Checkpoint, visit func(*Entry)) (s Span, err error) {
	v, begun := newVerifier(t.Workspace, against), false
	mark := func(a *Anchor) { a.Head, a.Peaks = v.head, append(a.Peaks[:0], v.tree.peaks...) }
	v.visit = func(e *Entry) {
		visit(e)
		if e.Time.Before(since) && !begun {
			mark(&s.Before)
			mark(&s.End)
		} else if !e.Time.Before(since) && (until.IsZero() || e.Time.Before(until)) {
			begun = true
			mark(&s.End)
		}
	}
	if err := v.readTrail(ctx, t); err != nil {
		return s, err
	}
	s.Size, v.tree = v.head.Size, tree{size: s.End.Head.Size, peaks: s.End.Peaks}
	signed, err := v.sign(k)
	s.End.Note = string(signed)
	return s, err
}

// VerifySpan is VerifyExport for the entries after before. No checkpoint may be older than that.
func VerifySpan(ctx context.Context, export io.Reader, workspace string, before Anchor, visit func(*Entry), against ...*Checkpoint) (Report, error) {
	v := newVerifier(workspace, against...)
	v.head, v.tree, v.visit = before.Head, tree{size: before.Head.Size, peaks: slices.Clone(before.Peaks)}, visit
	if !v.tree.valid() {
		return v.report(&Fault{Problem: "the proof of the earlier entries is damaged"})
	}
	if err := v.compare(); err != nil {
		return v.report(err)
	}
	return v.report(v.readExport(ctx, export))
}
