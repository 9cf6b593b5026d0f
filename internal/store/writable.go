package store

import (
	"context"
	"crypto/rand"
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
// Call it before any other method. PostgreSQL itself ends a frozen node's hold.
func (s *Store) LimitLockWait(limit time.Duration) {
	if db, ok := s.db.(*sqliteDB); ok {
		db.lockWait = limit
	}
}
