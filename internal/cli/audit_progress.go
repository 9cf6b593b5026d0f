package cli

import (
	"bytes"
	"context"
	"io"
	"iter"

	"github.com/decklog/decklog/internal/audit"
)

const verifiedFormat = "Verified %d entries"

// trackedTrail counts the entries that are read from t.
func trackedTrail(p *progress, t audit.Trail) audit.Trail {
	t.Store = trackedEntries{t.Store, p}
	return t
}

type trackedEntries struct {
	audit.Store
	progress *progress
}

func (s trackedEntries) Entries(ctx context.Context, workspace string, q audit.Query) iter.Seq2[audit.Record, error] {
	return tracked(s.progress, s.Store.Entries(ctx, workspace, q))
}

// trackedLines counts the lines that are read from an export.
type trackedLines struct {
	io.Reader
	progress *progress
}

func (r trackedLines) Read(buf []byte) (int, error) {
	n, err := r.Reader.Read(buf)
	for range bytes.Count(buf[:n], []byte("\n")) {
		r.progress.step()
	}
	return n, err
}
