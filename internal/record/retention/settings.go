// Package retention removes old rows from the call log, by age and by size,
// and archives them first where that is asked for. It never touches the audit trail.
package retention

import (
	"context"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
)

// How long rows and sealed bodies are kept until a configuration says otherwise.
const (
	DefaultAge       = 30 * 24 * time.Hour
	DefaultSealedAge = 7 * 24 * time.Hour
)

// Settings is the retention that a store remembers. A zero field is switched off.
type Settings struct {
	Age       time.Duration
	MaxSize   int64  // of the call log alone, in bytes
	Archive   string // a folder
	SealedAge time.Duration
}

// Store is what retention needs of a store. Its methods span every workspace.
type Store interface {
	ID() string
	// Retention returns the settings, and when the log's size is next to be checked.
	Retention(ctx context.Context) (s Settings, sizeDue time.Time, err error)
	// SetRetention remembers the fields of r that are not nil, and makes that check due.
	SetRetention(ctx context.Context, r config.Retention) error
	SetSizeDue(ctx context.Context, at time.Time) error
	// NoteClock tells the store the time, and returns how far that can be trusted.
	NoteClock(ctx context.Context) (clock.State, error)

	TakeLease(ctx context.Context, name, holder string, term time.Duration) (bool, error)
	ReleaseLease(ctx context.Context, name, holder string) error

	// OldestCalls returns the oldest rows with their bodies, oldest first:
	// those that really are from before a time, unless it is zero.
	OldestCalls(ctx context.Context, before time.Time, limit int) ([]*calllog.Row, error)
	// Unshipped returns the ids in a range that some sink lacks, of the sinks that were configured since a time.
	Unshipped(ctx context.Context, firstID, lastID string, seenSince time.Time) ([]string, error)
	// DeleteCalls returns once the rows are gone for good. A repeat is harmless.
	DeleteCalls(ctx context.Context, rows []*calllog.Row) error
	// TidyCalls frees a little of what deleted rows left behind, if there is any.
	TidyCalls(ctx context.Context) (more bool, err error)
	// CallBytesOver returns by how much the call log is larger than size, or 0.
	CallBytesOver(ctx context.Context, size int64) (int64, error)

	HasSealedBefore(ctx context.Context, before time.Time) (bool, error)
	// DeleteSealed deletes the sealed bodies of a few calls from before a time, and returns of how many.
	DeleteSealed(ctx context.Context, before time.Time) (int, error)
	// SealedOver returns the time before which sealed bodies must go for the rest to fit in size, or zero.
	SealedOver(ctx context.Context, size int64) (before time.Time, err error)
}

// Remember has the store keep the settings that r names, as after a reload of the
// configuration. It writes only if r says something new, so that most
// processes start without taking the write lock.
func Remember(ctx context.Context, s Store, r config.Retention) error {
	if r == (config.Retention{}) {
		return nil
	}
	known, _, err := s.Retention(ctx)
	if err != nil || agrees(r.Age, known.Age) && agrees(r.MaxSize, known.MaxSize) && agrees(r.Archive, known.Archive) && agrees(r.SealedAge, known.SealedAge) {
		return err
	}
	return s.SetRetention(ctx, r)
}

func agrees[T comparable](configured *T, known T) bool {
	return configured == nil || *configured == known
}
