package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

// Roll-ups count the calls up to a mark in the order of storing, and a reader
// counts the few after it. A repeated row gets no place in that order and a late
// one gets a new place, so each is counted once. All writes need callsLock.
const (
	rollUpAfter = 256  // rows past the mark; a busy recorder's batches are larger, so it reads none back
	rollUpChunk = 4000 // the most that one transaction reads back
)

// level is one width of period. Each width divides the next.
type level struct {
	width time.Duration
	kept  time.Duration // 0 is as long as the calls
}

var levels = [...]level{
	{5 * time.Second, 15 * time.Minute},
	{time.Minute, 3 * time.Hour},
	{30 * time.Minute, 3 * 24 * time.Hour},
	{6 * time.Hour, 0},
}

// mark is how far the calls have been counted, and how far stored.
type mark struct{ counted, stored int64 }

func readMark(ctx context.Context, tx *tx) (m mark, err error) {
	err = tx.QueryRowContext(ctx, `SELECT seq, coalesce((SELECT max(seq) FROM calls), 0) FROM call_rollup_mark`).Scan(&m.counted, &m.stored)
	m.stored = max(m.stored, m.counted)
	return m, err
}

// rollUp moves the mark on, once that is worth the writes. Fresh is every row
// stored since m was read, or nil: those need not be read back.
func rollUp(ctx context.Context, tx *tx, m mark, fresh []*calllog.Row) error {
	if m.stored-m.counted+int64(len(fresh)) < rollUpAfter {
		return nil
	}
	var rows []*calllog.Row
	var err error
	if m.stored > m.counted {
		if rows, m.counted, err = uncounted(ctx, tx, m); err != nil {
			return err
		}
	}
	if m.counted == m.stored && fresh != nil {
		if m, err = readMark(ctx, tx); err != nil {
			return err
		}
		rows, m.counted = append(rows, fresh...), m.stored
	}
	if err := changeRollups(ctx, tx, rows, (*tally.Period).Merge); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE call_rollup_mark SET seq = $1`, m.counted)
	return err
}

// uncounted returns a chunk of the rows after the mark, and the seq that it reaches.
func uncounted(ctx context.Context, tx *tx, m mark) (rows []*calllog.Row, end int64, err error) {
	// Deleted rows leave gaps, so the chunk starts at the first that is there.
	err = tx.QueryRowContext(ctx, `SELECT coalesce(min(seq), $1) FROM calls WHERE seq > $1`, m.counted).Scan(&end)
	if err != nil {
		return nil, 0, err
	} else if end == m.counted {
		return nil, m.stored, nil
	}
	end = min(end+rollUpChunk, m.stored)
	rows, err = countable(ctx, tx, `SELECT fields FROM calls WHERE seq > $1 AND seq <= $2 ORDER BY seq`, m.counted, end)
	return rows, end, err
}

// countable reads a column of fields. It leaves out a damaged row, which must
// not stop new ones from being stored.
func countable(ctx context.Context, tx *tx, query string, args ...any) (whole []*calllog.Row, err error) {
	var fields sql.RawBytes
	_, err = queryAll(ctx, tx, func(rows *sql.Rows) (none struct{}, err error) {
		var row calllog.Row
		if err = rows.Scan(&fields); err == nil && unpackFields(fields, &row) == nil {
			whole = append(whole, &row)
		}
		return none, err
	}, query, args...)
	return whole, err
}

type periodKey struct {
	workspace string
	start     int64
}

// changeRollups merges rows into every period that holds them, or subtracts them.
func changeRollups(ctx context.Context, tx *tx, rows []*calllog.Row, change func(stored, rows *tally.Period)) error {
	c, err := clockNow(ctx, tx)
	if err != nil {
		return err
	}
	periods, newest := finestPeriods(rows, c.Certain(c.Last.Wall))
	for _, l := range levels {
		periods = widen(periods, l.width)
		var horizon time.Time
		if l.kept > 0 {
			horizon = newest.Add(-l.kept - l.width)
		}
		workspaces := map[string]bool{}
		for key, p := range periods {
			if p.Start.Before(horizon) {
				continue
			}
			if err := changePeriod(ctx, tx, key, l.width, func(stored *tally.Period) { change(stored, p) }); err != nil {
				return err
			}
			workspaces[key.workspace] = true
		}
		for workspace := range workspaces {
			_, err := tx.ExecContext(ctx, `DELETE FROM call_rollups WHERE workspace = $1 AND width_ms = $2 AND start_ms < $3`,
				workspace, l.width.Milliseconds(), horizon.UnixMilli())
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// finestPeriods counts rows. The newest time is never in the future, so that a
// row from a wrong clock cannot expire the present.
func finestPeriods(rows []*calllog.Row, now time.Time) (periods map[periodKey]*tally.Period, newest time.Time) {
	periods = map[periodKey]*tally.Period{}
	for _, r := range rows {
		start := r.Time.Truncate(levels[0].width)
		periodAt(periods, r.Workspace, start).Add(r)
		if start.After(newest) && start.Before(now) {
			newest = start
		}
	}
	return periods, newest
}

func widen(narrow map[periodKey]*tally.Period, width time.Duration) map[periodKey]*tally.Period {
	if width == levels[0].width {
		return narrow
	}
	wide := map[periodKey]*tally.Period{}
	for key, p := range narrow {
		periodAt(wide, key.workspace, p.Start.Truncate(width)).Merge(p)
	}
	return wide
}

func periodAt(periods map[periodKey]*tally.Period, workspace string, start time.Time) *tally.Period {
	key := periodKey{workspace, start.UnixMilli()}
	p := periods[key]
	if p == nil {
		p = tally.NewPeriod(start)
		periods[key] = p
	}
	return p
}

func changePeriod(ctx context.Context, tx *tx, key periodKey, width time.Duration, change func(*tally.Period)) error {
	const where = ` WHERE workspace = $1 AND width_ms = $2 AND start_ms = $3`
	args := []any{key.workspace, width.Milliseconds(), key.start}
	var packed []byte
	err := tx.QueryRowContext(ctx, `SELECT counts FROM call_rollups`+where, args...).Scan(&packed)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	p := unpackPeriod(key.start, packed)
	change(p)
	if len(p.Tools) == 0 {
		_, err = tx.ExecContext(ctx, `DELETE FROM call_rollups`+where, args...)
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO call_rollups (workspace, width_ms, start_ms, counts) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace, width_ms, start_ms) DO UPDATE SET counts = excluded.counts`, append(args, packPeriod(packed[:0], p))...)
	return err
}
