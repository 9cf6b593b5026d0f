package store

import (
	"context"
	"time"
)

// leaseSlack covers the term of an older binary, which does not note it.
const leaseSlack = 30 * time.Second

// LeaseRetry is the least time for which a process that was refused a lease
// should not ask again: on PostgreSQL, asking takes one of few connections.
func (s *Store) LeaseRetry() time.Duration {
	if s.dialect == postgres {
		return 15 * time.Second
	}
	return 0
}

// TakeLease reports whether holder now has the named lease for term: because
// it was free, had run out, or was already its own. Time is the database's, so
// that the clocks of nodes need not agree. A lease with more than its term to go
// was taken before that clock jumped back, and has run out too.
func (s *Store) TakeLease(ctx context.Context, name, holder string, term time.Duration) (held bool, err error) {
	now := s.dialect.pick(
		`CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
		`CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)`)
	err = s.write(ctx, unsynced, func(tx *tx) error {
		changed, err := tx.affected(ctx, `
			INSERT INTO leases (name, holder, expires_ms, term_ms) VALUES ($1, $2, `+now+` + $3, $3)
			ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_ms = excluded.expires_ms, term_ms = excluded.term_ms
			WHERE leases.holder = excluded.holder OR leases.expires_ms <= `+now+` OR leases.expires_ms > `+now+` + leases.term_ms + $4`,
			name, holder, term.Milliseconds(), leaseSlack.Milliseconds())
		held = changed == 1
		return err
	})
	return held && err == nil, during("take the "+name+" lease", err)
}

// ReleaseLease frees the named lease, if holder has it.
func (s *Store) ReleaseLease(ctx context.Context, name, holder string) error {
	return during("release the "+name+" lease", s.exec(ctx, unsynced, `DELETE FROM leases WHERE name = $1 AND holder = $2`, name, holder))
}
