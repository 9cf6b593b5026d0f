package audit

import (
	"context"
	"iter"
)

// Store holds the chains of all workspaces.
type Store interface {
	ChainHead(ctx context.Context, workspace string) (Head, error)
	Entries(ctx context.Context, workspace string, q Query) iter.Seq2[Record, error]
}

// Query picks entries. The zero value is all of them, oldest first.
type Query struct {
	Call        string // only this call's
	NewestFirst bool
	From        int64 // the index to start at; 0 is the first in that order
	Limit       int   // 0 is no limit
}

// Trail is one workspace's chain in a store.
type Trail struct {
	Store     Store
	Workspace string
}
