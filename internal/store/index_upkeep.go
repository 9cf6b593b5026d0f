package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/wait"
)

// Each run of mergedParts is merged into its first, once none of them is written any
// more. That part is large, so it is filled and trimmed by slices of the terms' range.
const (
	mergedParts = 64
	termSlices  = 64
	sliceWidth  = 1 << 48 / termSlices
	lowestTerm  = -1 << 47

	minMergeStep = 1024 // entries
	largePart    = 4 * partEntries
)

// mergeParts moves about so many entries, if any are due. Each is in exactly one
// part at every commit, so a merge may stop anywhere. It needs callsLock.
func mergeParts(ctx context.Context, tx *tx, newest int64, budget int) error {
	var into, last int64
	err := tx.QueryRowContext(ctx, `
		SELECT coalesce(min(first), 0), coalesce(min(last), 0) FROM (
			SELECT min(part) AS first, max(part) AS last FROM call_parts WHERE part < $1 GROUP BY part / $2 HAVING count(*) > 1
		) runs`, newest-newest%mergedParts, mergedParts).Scan(&into, &last)
	if err != nil || last == 0 {
		return err
	}
	type source struct{ part, slice int64 }
	sources, err := queryAll(ctx, tx, func(rows *sql.Rows) (s source, err error) {
		err = rows.Scan(&s.part, &s.slice)
		return s, err
	}, `
		SELECT part, coalesce(((SELECT min(term) FROM call_terms t WHERE t.part = p.part) - $3) / $4, $5) AS slice
		FROM call_parts p WHERE part > $1 AND part <= $2 ORDER BY slice, part`, into, last, int64(lowestTerm), int64(sliceWidth), termSlices)
	if err != nil {
		return err
	}
	if sources[0].slice == termSlices { // all are empty
		_, err := tx.ExecContext(ctx, `DELETE FROM call_parts WHERE part > $1 AND part <= $2`, into, last)
		return err
	}
	var moved int64
	for i := 0; i < len(sources) && moved < int64(budget) && sources[i].slice < termSlices; i++ {
		from, end := sources[i].part, lowestTerm+(sources[i].slice+1)*sliceWidth
		const rest = ` INTO call_terms (part, term, ms) SELECT $1, term, ms FROM call_terms WHERE part = $2 AND term < $3 `
		if _, err := tx.ExecContext(ctx, tx.pick(`INSERT OR IGNORE`+rest, `INSERT`+rest+skipTaken), into, from, end); err != nil {
			return err
		}
		n, err := tx.affected(ctx, `DELETE FROM call_terms WHERE part = $1 AND term < $2`, from, end)
		if err != nil {
			return err
		}
		moved += n
	}
	_, err = tx.ExecContext(ctx, `
		UPDATE call_parts SET entries = entries + $3,
			(first_ms, last_ms) = (SELECT min(first_ms), max(last_ms) FROM call_parts WHERE part BETWEEN $1 AND $2)
		WHERE part = $1`, into, last, moved)
	return err
}

// trimIndex drops the entries that are older than every call from one part of
// the index, and the part too if that empties it. It reports whether there was
// such a part; whoever deletes calls repeats it until there is none. A large
// part is rewritten for it, so that waits until it has over slack milliseconds to lose.
func (s *Store) trimIndex(ctx context.Context, slack int64) (trimmed bool, err error) {
	for slice, more := int64(0), true; more && err == nil; slice++ {
		start := time.Now()
		err = s.write(ctx, unsynced, func(t *tx) (err error) {
			trimmed, more, err = trimSlice(ctx, t, slice, slack)
			return err
		})
		if more {
			wait.For(ctx, time.Since(start)) // SQLite has no queue for its write lock
		}
	}
	return trimmed, err
}

// trimSlice trims a small part whole. With no part due, it drops the old blocks of text and runs.
func trimSlice(ctx context.Context, tx *tx, slice, slack int64) (due, more bool, err error) {
	if err := tx.lock(ctx, callsLock); err != nil {
		return false, false, err
	}
	oldest, err := oldestTime(ctx, tx)
	if err != nil {
		return false, false, err
	}
	var part, entries int64
	err = tx.QueryRowContext(ctx, `SELECT part, entries FROM call_parts
		WHERE first_ms < $1 AND (entries < $2 OR last_ms < $1 OR first_ms < $3) ORDER BY part LIMIT 1`,
		oldest, largePart, oldest-slack).Scan(&part, &entries)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return false, false, tx.run(ctx, stmt(`DELETE FROM call_grams WHERE last_ms < $1`, oldest), stmt(`DELETE FROM call_runs WHERE ended_ms < $1`, oldest))
	case err != nil:
		return false, false, err
	case entries >= largePart && slice < termSlices:
		first := lowestTerm + slice*sliceWidth
		_, err := tx.ExecContext(ctx, `DELETE FROM call_terms WHERE part = $1 AND term >= $2 AND term < $3 AND ms < $4`, part, first, first+sliceWidth, oldest)
		return true, true, err
	}
	return true, false, tx.run(ctx,
		stmt(`DELETE FROM call_terms WHERE part = $1 AND ms < $2`, part, oldest),
		stmt(`DELETE FROM call_parts WHERE part = $1 AND last_ms < $2`, part, oldest),
		stmt(`UPDATE call_parts SET first_ms = $2 WHERE part = $1`, part, oldest))
}

// oldestTime is that of the oldest call, or endOfTime.
func oldestTime(ctx context.Context, tx *tx) (ms int64, err error) {
	var id sql.NullString
	if err := tx.QueryRowContext(ctx, `SELECT min(id) FROM calls`).Scan(&id); err != nil || !id.Valid {
		return endOfTime, err
	}
	return idTime(id.String)
}
