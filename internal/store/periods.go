package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

// maxRecounted is how many rows PeriodsSince may read.
const maxRecounted = 100_000

// PeriodsSince is Periods for the calls from a moment on, which is the Start of
// the first period. If that period has too many rows to read, it stays whole.
func (s *Store) PeriodsSince(ctx context.Context, workspace string, width time.Duration, since, now time.Time) ([]*tally.Period, error) {
	periods, err := s.Periods(ctx, workspace, width, int(now.Sub(since.Truncate(width))/width)+1, now)
	if err != nil {
		return nil, err
	}
	left := int64(maxRecounted)
	recount := func(p *tally.Period, from time.Time) error {
		calls := p.Total().Calls
		if calls > left {
			return nil
		}
		f := calllog.Filter{Workspace: workspace, Since: from, Until: p.Start.Add(width)}
		*p, left = *tally.NewPeriod(from), left-calls
		if calls == 0 {
			return nil
		}
		for row, err := range s.EachCall(ctx, f, Page{OldestFirst: true}) {
			if err != nil {
				return err
			}
			p.Add(row)
		}
		return nil
	}
	err = recount(periods[0], since)
	for _, p := range slices.Backward(periods[1:]) {
		if err == nil && lacksDurations(p) {
			err = recount(p, p.Start)
		}
	}
	return periods, err
}

// lacksDurations holds for a period that an older binary has written.
func lacksDurations(p *tally.Period) bool {
	for _, c := range p.Tools {
		if c.Took.Calls.Total() != c.Calls {
			return true
		}
	}
	return false
}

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
