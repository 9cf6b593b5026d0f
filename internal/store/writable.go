package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"
)

// Writable returns nil if an intent could be committed now. It writes one
// page, unsynced, and leaves nothing: only a write finds a disk full.
func (s *Store) Writable(ctx context.Context) error {
	name := "probe " + rand.Text()
	return s.control(ctx, name, unsynced, func(t *tx) error {
		if _, err := t.ExecContext(ctx, `INSERT INTO leases (name, holder, expires_ms) VALUES ($1, '', 0)`, name); err != nil {
			return err
		}
		_, err := t.ExecContext(ctx, `DELETE FROM leases WHERE name = $1`, name)
		return err
	})
}

// LimitLockWait bounds each wait for another process's lock on a SQLite file.
// Call it before any other method. On PostgreSQL, which itself ends a frozen node's
// hold, the wait goes on; see Blocker.
func (s *Store) LimitLockWait(limit time.Duration) {
	if db, ok := s.db.(*sqliteDB); ok {
		db.lockWait = limit
	}
}

// Blocker describes a session of PostgreSQL's that has kept one of ours waiting
// for a lock for that long. It is empty if none can be found.
func (s *Store) Blocker(ctx context.Context, waited time.Duration) (blocker string) {
	if s.dialect != postgres {
		return ""
	}
	_ = s.db.read(ctx, func(q querier) error {
		var pid int
		var name string
		err := q.QueryRowContext(ctx, `
			SELECT holder.pid, coalesce(holder.application_name, '') FROM pg_stat_activity ours, pg_stat_activity holder
			WHERE ours.datname = current_database() AND ours.application_name = current_setting('application_name')
				AND ours.query_start < now() - make_interval(secs => $1) AND holder.pid = ANY (pg_blocking_pids(ours.pid))
			ORDER BY cardinality(pg_blocking_pids(holder.pid)) LIMIT 1`, waited.Seconds()).Scan(&pid, &name)
		if err == nil {
			blocker = fmt.Sprintf("PostgreSQL's process %d (%s) holds a lock. Wait for it, or end it with `SELECT pg_terminate_backend(%[1]d)`", pid, name)
		}
		return err
	})
	return blocker
}
