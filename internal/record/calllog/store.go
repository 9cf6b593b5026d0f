package calllog

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Store is where rows end up.
type Store interface {
	// InsertCalls stores all of the rows or none, and ignores an id that it
	// already has. It returns when ctx ends.
	InsertCalls(ctx context.Context, workspace string, rows []*Row) error
}

// ErrBadRow is wrapped by a Store's error when no retry could store some row.
// Any other error means that the store is down, and costs no row.
var ErrBadRow = errors.New("the row cannot be stored")

// batchRows bounds a transaction, for which an audited call may have to wait.
const batchRows = 1024

// How long one batch may take.
const (
	backgroundTimeout = 15 * time.Second
	commandTimeout    = 3 * time.Second // a person is waiting to read
)

// timedStore bounds each insert.
type timedStore struct {
	Store
	timeout time.Duration
}

func (s timedStore) InsertCalls(ctx context.Context, workspace string, rows []*Row) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Store.InsertCalls(ctx, workspace, rows)
}

func outOfTime(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)
}

// tally is what became of some rows.
type tally struct {
	stored, lost int
	cause        error // of the last loss
}

func (t *tally) add(more tally) {
	t.stored += more.stored
	if more.lost > 0 {
		t.lost, t.cause = t.lost+more.lost, more.cause
	}
}

// insertRows stores rows in batches of one workspace each. After an error, all
// of them should be offered again.
func insertRows(ctx context.Context, store Store, rows []*Row) (total tally, err error) {
	byWorkspace := map[string][]*Row{}
	for _, row := range rows {
		byWorkspace[row.Workspace] = append(byWorkspace[row.Workspace], row)
	}
	for _, rows := range byWorkspace {
		batches := (len(rows) + batchRows - 1) / batchRows
		for batch := range slices.Chunk(rows, (len(rows)+batches-1)/batches) {
			t, err := insertBatch(ctx, store, batch)
			total.add(t)
			if err != nil {
				return total, err
			}
		}
	}
	return total, nil
}

// insertBatch goes row by row when the batch fails, so that a bad row costs
// only itself. On a store that is down, that ends at the first row.
func insertBatch(ctx context.Context, store Store, rows []*Row) (total tally, err error) {
	switch err := store.InsertCalls(ctx, rows[0].Workspace, rows); {
	case err == nil:
		return tally{stored: len(rows)}, nil
	case len(rows) == 1 && errors.Is(err, ErrBadRow):
		return tally{lost: 1, cause: err}, nil
	case len(rows) == 1 || outOfTime(ctx, err):
		return tally{}, err
	}
	for row := range slices.Chunk(rows, 1) {
		t, err := insertBatch(ctx, store, row)
		total.add(t)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}
