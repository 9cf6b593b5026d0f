package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/record/tally"
)

// Periods counts a workspace's calls in n periods of one width, oldest first, of
// which the last holds now. The widths, and how far back each reaches, are 5
// seconds for 15 minutes, a minute for 3 hours, 30 minutes for 3 days, and 6 hours.
func (s *Store) Periods(ctx context.Context, workspace string, width time.Duration, n int, now time.Time) ([]*tally.Period, error) {
	if !slices.ContainsFunc(levels[:], func(l level) bool {
		return l.width == width && (l.kept == 0 || time.Duration(n)*width <= l.kept)
	}) {
		return nil, fmt.Errorf("count calls: %d periods of %v are not kept", n, width)
	}
	first := now.Truncate(width).Add(-time.Duration(n-1) * width)
	periods := make([]*tally.Period, n)
	for i := range periods {
		periods[i] = tally.NewPeriod(first.Add(time.Duration(i) * width))
	}
	err := s.read(ctx, func(tx *tx) error { return fillPeriods(ctx, tx, workspace, width, periods) })
	return periods, during("count calls", err)
}

func fillPeriods(ctx context.Context, tx *tx, workspace string, width time.Duration, periods []*tally.Period) error {
	first, last := periods[0].Start, periods[len(periods)-1].Start
	// One statement, since only that is one moment on PostgreSQL.
	var counted int64
	_, err := queryAll(ctx, tx, func(rows *sql.Rows) (none struct{}, err error) {
		var start sql.NullInt64
		var packed sql.RawBytes
		if err = rows.Scan(&counted, &start, &packed); err == nil && start.Valid {
			periods[(start.Int64-first.UnixMilli())/width.Milliseconds()] = unpackPeriod(start.Int64, packed)
		}
		return none, err
	}, `SELECT seq, start_ms, counts FROM call_rollup_mark
		LEFT JOIN call_rollups ON workspace = $1 AND width_ms = $2 AND start_ms BETWEEN $3 AND $4`,
		workspace, width.Milliseconds(), first.UnixMilli(), last.UnixMilli())
	if err != nil {
		return err
	}
	rows, err := countable(ctx, tx, `SELECT fields FROM calls WHERE seq > $1 ORDER BY seq`, counted)
	for _, r := range rows {
		if r.Workspace == workspace && !r.Time.Before(first) && r.Time.Before(last.Add(width)) {
			periods[r.Time.Sub(first)/width].Add(r)
		}
	}
	return err
}
