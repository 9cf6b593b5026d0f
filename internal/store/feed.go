package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/decklog/decklog/internal/record/calllog"
)

// Position is a point in the order in which calls were stored. That is not the
// order of their ids: a slow call is stored long after it got its id.
type Position int64

// LastPosition returns the point after every call stored so far.
func (s *Store) LastPosition(ctx context.Context) (last Position, err error) {
	err = s.read(ctx, func(tx *tx) error {
		return tx.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM calls`).Scan(&last)
	})
	if err != nil {
		return 0, fmt.Errorf("read calls: %w", err)
	}
	return last, nil
}

// CallsAfter returns the matches, without bodies, among a bounded number of
// calls stored after a point, and the point to go on from. That is the same
// point only when there is nothing more. Going on misses and repeats no call.
func (s *Store) CallsAfter(ctx context.Context, f calllog.Filter, after Position) (rows []*calllog.Row, next Position, err error) {
	if f.Workspace == "" {
		return nil, after, errNoWorkspace
	}
	err = s.read(ctx, func(tx *tx) error {
		err := tx.QueryRowContext(ctx, `
			SELECT coalesce(max(seq), $1) FROM (SELECT seq FROM calls WHERE seq > $1 ORDER BY seq LIMIT $2) chunk`,
			int64(after), maxChunk).Scan(&next)
		if err == nil && next != after {
			rows, err = selectCalls(ctx, tx, false, `WHERE seq > $1 AND seq <= $2 ORDER BY seq`, int64(after), int64(next))
		}
		return err
	})
	if err != nil {
		return nil, after, fmt.Errorf("read calls: %w", err)
	}
	return slices.DeleteFunc(rows, func(r *calllog.Row) bool { return !f.Match(r) }), next, nil
}
