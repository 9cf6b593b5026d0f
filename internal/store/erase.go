package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wait"
)

const (
	// eraseBatch bounds a transaction: each call can cost the indexing of a few thousand.
	eraseBatch = 16
	// purgeWait is how long Purge waits for readers of SQLite's log.
	purgeWait = 30 * time.Second
)

// Workspaces returns those that have a trail.
func (s *Store) Workspaces(ctx context.Context) ([]string, error) {
	return fetch(ctx, s, func(t *tx) ([]string, error) { return listWorkspaces(ctx, t) })
}

// NoteErasure puts it in the trail. what must not name the record.
func (s *Store) NoteErasure(ctx context.Context, workspace, by, what string) error {
	return s.control(ctx, workspace, synced, func(t *tx) error {
		return appendEvents(ctx, t, workspace, audit.Event{Kind: audit.Erased, Actor: by, Subject: what})
	})
}

// Erase applies an erasure to the stored rows and both indexes, deletes those calls' sealed
// bodies, and voids their open approvals, which hold their inputs. Purge must follow.
func (s *Store) Erase(ctx context.Context, e calllog.Erasure) error {
	for page := (Page{Limit: eraseBatch}); ; {
		rows, err := s.Calls(ctx, e.Filter(), page)
		if err != nil {
			return err
		} else if len(rows) == 0 {
			return during("erase pruned calls from the index", s.write(ctx, synced, func(t *tx) error { return unindexPruned(ctx, t) }))
		}
		start := time.Now()
		if err := s.control(ctx, e.Workspace, synced, func(t *tx) error { return eraseRows(ctx, t, e, rows) }); err != nil {
			return during("erase calls", err)
		}
		page.Cursor = rows[len(rows)-1].ID
		wait.For(ctx, time.Since(start)) // SQLite has no queue for its write lock
	}
}

func eraseRows(ctx context.Context, t *tx, e calllog.Erasure, rows []*calllog.Row) error {
	if err := t.lock(ctx, callsLock); err != nil {
		return err
	}
	marks := map[int64]bool{}
	for _, row := range rows {
		ms, _ := idTime(row.ID) // a stored id has been checked
		terms := rowTerms(row, ms, nil)
		e.Apply(row)
		if _, err := t.ExecContext(ctx, `UPDATE calls SET fields = $2, arguments = NULL, result = NULL WHERE id = $1`, row.ID, packFields(nil, row)); err != nil {
			return err
		}
		if err := execWiping(ctx, t, `DELETE FROM sealed_bodies WHERE id = $1`, row.ID); err != nil {
			return err
		}
		if err := dropTerms(ctx, t, ms, terms); err != nil {
			return err
		}
		open, err := queryAll(ctx, t, scanApproval, selectApprovals+`workspace = $1 AND `+isOpen+` AND call_id = $2`, e.Workspace, row.ID)
		if err == nil {
			err = closeApprovals(ctx, t, e.Workspace, open, "voided: its call was erased", time.Now())
		}
		if err != nil {
			return err
		}
		covering, err := queryAll(ctx, t, scanOne[int64],
			`SELECT seq FROM call_grams WHERE seq >= (SELECT seq FROM calls WHERE id = $1) AND first_ms <= $2 AND last_ms >= $2`, row.ID, ms)
		if err != nil {
			return err
		}
		for _, mark := range covering {
			marks[mark] = true
		}
	}
	for _, mark := range slices.Sorted(maps.Keys(marks)) {
		if err := reindexText(ctx, t, mark); err != nil {
			return err
		}
	}
	return nil
}

// unindexPruned clears what pruning left in the parts and blocks that also hold a younger call.
func unindexPruned(ctx context.Context, t *tx) error {
	if err := t.lock(ctx, callsLock); err != nil {
		return err
	}
	ms, err := oldestTime(ctx, t)
	if err == nil {
		_, err = t.ExecContext(ctx, `DELETE FROM call_terms WHERE ms < $1 AND part IN (SELECT part FROM call_parts WHERE first_ms < $1)`, ms)
	}
	if err != nil {
		return err
	}
	marks, err := queryAll(ctx, t, scanOne[int64], `SELECT DISTINCT seq FROM call_grams WHERE first_ms < $1`, ms)
	for i := 0; i < len(marks) && err == nil; i++ {
		err = reindexText(ctx, t, marks[i])
	}
	return err
}

// dropTerms removes those of the terms that no call of that millisecond has any longer.
func dropTerms(ctx context.Context, t *tx, ms int64, terms []term) error {
	rows, err := countable(ctx, t, `SELECT fields FROM calls WHERE id >= $1 AND id < $2`, idsFrom(ms), idsFrom(ms+1))
	if err != nil {
		return err
	}
	used := map[term]bool{}
	for _, row := range rows {
		for _, term := range rowTerms(row, ms, nil) {
			used[term] = true
		}
	}
	for _, term := range terms {
		if used[term] {
			continue
		}
		_, err := t.ExecContext(ctx, `DELETE FROM call_terms WHERE term = $1 AND ms = $2
			AND part IN (SELECT part FROM call_parts WHERE first_ms <= $2 AND last_ms >= $2)`, int64(term), ms)
		if err != nil {
			return err
		}
	}
	return nil
}

// reindexText makes the blocks that end at a mark again, since nothing can be taken out of a Bloom filter.
func reindexText(ctx context.Context, t *tx, mark int64) error {
	var after int64
	if err := t.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM call_grams WHERE seq < $1`, mark).Scan(&after); err != nil {
		return err
	}
	if _, err := t.ExecContext(ctx, `DELETE FROM call_grams WHERE seq = $1`, mark); err != nil {
		return err
	}
	for {
		blocks, end, err := readBlocks(ctx, t, after, mark, indexChunk)
		if err != nil || blocks == nil {
			return err
		}
		if err := insertBlocks(ctx, t, blocks, mark); err != nil {
			return err
		}
		after = end
	}
}

// IsSQLite reports whether the store is a file.
func (s *Store) IsSQLite() bool { return s.dialect == sqlite }

// Purge gets rid of the old copies of all that was ever changed or deleted. SQLite
// leaves those in any page that it has split or freed, so its file is written
// afresh, which holds up other writers. PostgreSQL only frees their space.
func (s *Store) Purge(ctx context.Context) error {
	if s.dialect == postgres {
		var err error
		for _, table := range []string{"calls", "call_terms", "call_grams", "sealed_bodies", "approval_inputs"} {
			_, scrubErr := s.scrub(ctx, table)
			err = errors.Join(err, scrubErr)
		}
		return err
	}
	err := s.db.alone(ctx, func(db *sql.DB) error {
		if _, err := db.ExecContext(ctx, `VACUUM`); err != nil {
			return err
		}
		_, err := emptyLog(ctx, db) // under the same lock: see inspect
		return err
	})
	if err != nil {
		return during("rewrite "+s.id, err)
	}
	ctx, cancel := context.WithTimeout(ctx, purgeWait)
	defer cancel()
	for {
		if done, err := s.scrub(ctx, ""); done && err == nil {
			return nil
		} else if !wait.For(ctx, 100*time.Millisecond) {
			return errors.Join(errors.New("a long read, such as a backup, keeps the old pages in "+s.id), err)
		}
	}
}
