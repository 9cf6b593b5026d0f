package store

import (
	"context"
	"time"
)

// TakeLease reports whether holder now has the named lease for term: because
// it was free, had run out, or was already its own. Time is the database's, so
// that the clocks of nodes need not agree.
func (s *Store) TakeLease(ctx context.Context, name, holder string, term time.Duration) (held bool, err error) {
	now := s.dialect.pick(
		`CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
		`CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)`)
	err = s.write(ctx, unsynced, func(tx *tx) error {
		changed, err := tx.affected(ctx, `
			INSERT INTO leases (name, holder, expires_ms) VALUES ($1, $2, `+now+` + $3)
			ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_ms = excluded.expires_ms
			WHERE leases.holder = excluded.holder OR leases.expires_ms <= `+now,
			name, holder, term.Milliseconds())
		held = changed == 1
		return err
	})
	return held && err == nil, during("take the "+name+" lease", err)
}

// ReleaseLease frees the named lease, if holder has it.
func (s *Store) ReleaseLease(ctx context.Context, name, holder string) error {
	return during("release the "+name+" lease", s.exec(ctx, unsynced, `DELETE FROM leases WHERE name = $1 AND holder = $2`, name, holder))
}
