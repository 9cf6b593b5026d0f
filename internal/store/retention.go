package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/record/tally"
)

// Retention returns the settings in force, and when the log's size is next to be checked.
func (s *Store) Retention(ctx context.Context) (r retention.Settings, sizeDue time.Time, err error) {
	var dueMS int64
	err = s.read(ctx, func(tx *tx) error {
		return tx.QueryRowContext(ctx,
			`SELECT coalesce(age_ns, $1), coalesce(max_size, 0), coalesce(archive, ''), coalesce(sealed_ns, $2), size_due_ms FROM retention`,
			int64(retention.DefaultAge), int64(retention.DefaultSealedAge)).Scan(&r.Age, &r.MaxSize, &r.Archive, &r.SealedAge, &dueMS)
	})
	return r, time.UnixMilli(dueMS), during("read the retention", err)
}

// SetRetention remembers the fields of r that are not nil.
func (s *Store) SetRetention(ctx context.Context, r config.Retention) error {
	return during("set the retention", s.exec(ctx, synced, `
		UPDATE retention SET age_ns = coalesce($1, age_ns), max_size = coalesce($2, max_size),
			archive = coalesce($3, archive), sealed_ns = coalesce($4, sealed_ns), size_due_ms = 0`,
		(*int64)(r.Age), r.MaxSize, r.Archive, (*int64)(r.SealedAge)))
}

// SetSizeDue tells every process when the log's size is next to be checked.
func (s *Store) SetSizeDue(ctx context.Context, at time.Time) error {
	return during("schedule pruning", s.exec(ctx, unsynced, `UPDATE retention SET size_due_ms = $1`, at.UnixMilli()))
}

// arrivedBefore holds for the id of a call that really is from before a time, given as idsFrom(ms) and ms.
const arrivedBefore = `id < $1 AND NOT EXISTS (SELECT 1 FROM backdated WHERE first_id <= id AND id < last_id AND real_ms >= $2)`

// OldestCalls returns the oldest rows of all workspaces, with their bodies:
// those that really are from before a time, unless it is zero.
func (s *Store) OldestCalls(ctx context.Context, before time.Time, limit int) ([]*calllog.Row, error) {
	end := int64(endOfTime) + 1
	if !before.IsZero() {
		end = before.UnixMilli()
	}
	rows, err := fetch(ctx, s, func(tx *tx) ([]*calllog.Row, error) {
		return selectCalls(ctx, tx, true, `calls WHERE `+arrivedBefore+` ORDER BY id LIMIT $3`, idsFrom(end), end, limit)
	})
	return rows, during("read the oldest calls", err)
}

// DeleteCalls deletes exactly these rows: a range of ids could take with it a
// slow call that was stored since they were read, and archived by nobody.
func (s *Store) DeleteCalls(ctx context.Context, rows []*calllog.Row) error {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
		if !call.IsID(row.ID) {
			return fmt.Errorf("delete calls: %w", calllog.ErrBadRow)
		}
	}
	list := `["` + strings.Join(ids, `","`) + `"]`
	listed := ` WHERE id IN (SELECT value FROM ` + s.dialect.pick(`json_each`, `json_array_elements_text`) + `($1))`
	return during("delete calls", s.write(ctx, synced, func(tx *tx) error {
		if err := tx.lock(ctx, callsLock); err != nil {
			return err
		}
		counted, err := countable(ctx, tx, `SELECT fields FROM calls`+listed+` AND seq + 0 <= (SELECT seq FROM call_rollup_mark)`, list) // + 0: look up by id
		if err != nil {
			return err
		}
		if err := changeRollups(ctx, tx, counted, (*tally.Period).Subtract); err != nil {
			return err
		}
		if err := execWiping(ctx, tx, `DELETE FROM sealed_bodies`+listed, list); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM calls`+listed, list)
		return err
	}))
}

// TidyCalls frees a little of what deleted rows left behind, in short
// transactions, and reports whether it found anything to do.
func (s *Store) TidyCalls(ctx context.Context) (more bool, err error) {
	if more, err = s.trimIndex(ctx, partSpan); !more && err == nil {
		err = s.write(ctx, unsynced, func(t *tx) (err error) {
			more, err = shrinkFile(ctx, t)
			return err
		})
	}
	return more, during("tidy up after pruning", err)
}

// shrinkFile gives some of SQLite's free pages back to the disk. It leaves
// 2% of the file free, which new rows would only claim again.
func shrinkFile(ctx context.Context, tx *tx) (bool, error) {
	if tx.dialect != sqlite {
		return false, nil
	}
	var sparse bool
	err := tx.QueryRowContext(ctx, `
		SELECT auto_vacuum = 2 AND freelist_count > page_count / 50
		FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count`).Scan(&sparse)
	if err != nil || !sparse {
		return false, err
	}
	// It frees one page for each row that is read.
	freed, err := queryAll(ctx, tx, func(*sql.Rows) (bool, error) { return true, nil }, `PRAGMA incremental_vacuum(256)`)
	return len(freed) > 0, err
}

// The size of the call log, each with a bound that costs nothing to read.
const (
	sqliteBound = `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
	// The pages in use, less the pointer maps and the other tables, which are
	// mostly smaller than the log and so quicker to walk.
	sqliteSize = `
		SELECT (page_count - freelist_count - page_count / (page_size / 5)) * page_size - (
			SELECT sum((SELECT pgsize FROM dbstat WHERE name = other.name AND aggregate = TRUE))
			FROM sqlite_schema other WHERE rootpage > 0 AND tbl_name NOT IN ('calls', 'call_terms', 'call_parts', 'call_grams')
		) FROM pragma_page_count, pragma_freelist_count, pragma_page_size`

	postgresBound = `SELECT pg_total_relation_size('calls') + pg_total_relation_size('call_terms') + pg_total_relation_size('call_grams')`
	// Its files do not shrink, so count what is live, with headers and index entries.
	postgresSize = `
		SELECT (
			SELECT coalesce(sum(140 + pg_column_size(fields) + coalesce(pg_column_size(arguments), 0) + coalesce(pg_column_size(result), 0)), 0)
			FROM calls
		) + 90 * (SELECT count(*) FROM call_terms) + (SELECT coalesce(sum(length(bitmap)), 0) FROM call_grams)`
)

// CallBytesOver returns by how much the calls and their index are larger than
// size, or 0. The audit trail does not count, nor does space that awaits reuse.
// Nor does what TidyCalls left in the index: that goes now, lest calls go in its place.
func (s *Store) CallBytesOver(ctx context.Context, size int64) (over int64, err error) {
	for trimmed := true; trimmed && err == nil; {
		if over, err = s.bytesOver(ctx, size); over == 0 || err != nil {
			break
		}
		trimmed, err = s.trimIndex(ctx, 0)
	}
	return over, during("measure the call log", err)
}

func (s *Store) bytesOver(ctx context.Context, size int64) (int64, error) {
	var used int64
	err := s.read(ctx, func(tx *tx) error {
		if err := tx.QueryRowContext(ctx, tx.pick(sqliteBound, postgresBound)).Scan(&used); err != nil || used <= size {
			return err
		}
		return tx.QueryRowContext(ctx, tx.pick(sqliteSize, postgresSize)).Scan(&used)
	})
	return max(used-size, 0), err
}
