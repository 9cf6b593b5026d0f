package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
)

// A task is forgotten at this age, or when its owner has started this many more.
const (
	taskLifetime     = 30 * 24 * time.Hour
	maxTasksPerOwner = 10_000
)

// KeepTask stores a task, in place of any that had its key, and forgets a few old ones.
func (s *Store) KeepTask(ctx context.Context, workspace string, key audit.Digest, task admission.Task, now time.Time) error {
	return during("keep a task", s.write(ctx, unsynced, func(t *tx) error {
		_, err := t.ExecContext(ctx, `
			INSERT INTO tasks (task, workspace, owner, call_id, tool, effects, mask, audited, started) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (task) DO UPDATE SET owner = $3, call_id = $4, tool = $5, effects = $6, mask = $7, audited = $8, started = $9`,
			string(key), workspace, task.Owner, task.Call, task.Tool, int64(task.Effects), int64(task.Mask), task.Audited, now.UnixMilli())
		if err != nil {
			return err
		}
		_, err = t.ExecContext(ctx, `
			DELETE FROM tasks WHERE task IN (
				SELECT task FROM (SELECT task FROM tasks WHERE started < $1 ORDER BY started LIMIT 4) AS old UNION ALL
				SELECT task FROM (SELECT task FROM tasks WHERE workspace = $2 AND owner = $3 ORDER BY started DESC LIMIT 4 OFFSET $4) AS surplus)`,
			now.Add(-taskLifetime).UnixMilli(), workspace, task.Owner, int64(maxTasksPerOwner))
		return err
	}))
}

// Task returns the task that has a key.
func (s *Store) Task(ctx context.Context, key audit.Digest) (task admission.Task, found bool, err error) {
	scan := func(rows *sql.Rows) (t admission.Task, err error) {
		err = rows.Scan(&t.Owner, &t.Call, &t.Tool, &t.Effects, &t.Mask, &t.Audited)
		return t, err
	}
	all, err := readAll(ctx, s, scan, `SELECT owner, call_id, tool, effects, mask, audited FROM tasks WHERE task = $1`, string(key))
	if len(all) == 0 {
		return task, false, during("find a task", err)
	}
	return all[0], true, nil
}
