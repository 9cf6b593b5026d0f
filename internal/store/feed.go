package store

import (
	"context"
	"fmt"

	"github.com/decklog/decklog/internal/record/calllog"
)

// LastPosition returns the point after every call stored so far, in the order of
// storing. That is not the order of ids: a slow call is stored long after it got its id.
func (s *Store) LastPosition(ctx context.Context) (int64, error) {
	last, err := readOne[int64](ctx, s, `SELECT coalesce(max(seq), 0) FROM calls`)
	return last, during("read calls", err)
}

// CallsAfter returns the matches, without bodies, among a bounded number of
// calls stored after a point, and the point to go on from. That is the same
// point only when there is nothing more. Going on misses and repeats no call.
func (s *Store) CallsAfter(ctx context.Context, f calllog.Filter, after int64) (rows []*calllog.Row, next int64, err error) {
	sel, err := s.selectionOf(ctx, f)
	if err != nil {
		return nil, after, err
	}
	all, next, err := s.callsAfter(ctx, after, f.Grep != "")
	if len(all) > 0 { // the run may have begun with these, and only now have an id
		if sel.Run, err = s.ResolveRun(ctx, f); err != nil {
			return nil, after, err
		}
	}
	for _, row := range all {
		if sel.match(row) {
			rows = append(rows, keepBodies(row, false))
		}
	}
	return rows, next, err
}

// AllCallsAfter is CallsAfter for every call of every workspace.
func (s *Store) AllCallsAfter(ctx context.Context, after int64) (rows []*calllog.Row, next int64, err error) {
	return s.callsAfter(ctx, after, false)
}

func (s *Store) callsAfter(ctx context.Context, after int64, bodies bool) (rows []*calllog.Row, next int64, err error) {
	err = s.read(ctx, func(tx *tx) error {
		err := tx.QueryRowContext(ctx, `
			SELECT coalesce(max(seq), $1) FROM (SELECT seq FROM calls WHERE seq > $1 ORDER BY seq LIMIT $2) chunk`,
			after, maxChunk).Scan(&next)
		if err == nil && next != after {
			rows, err = selectCalls(ctx, tx, bodies, `calls WHERE seq > $1 AND seq <= $2 ORDER BY seq`, after, next)
		}
		return err
	})
	if err != nil {
		return nil, after, fmt.Errorf("read calls: %w", err)
	}
	return rows, next, nil
}
