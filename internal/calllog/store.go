package calllog

import (
	"context"
	"errors"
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
