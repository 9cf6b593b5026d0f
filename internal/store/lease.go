package store

import (
	"context"
	"fmt"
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
		result, err := tx.ExecContext(ctx, `
			INSERT INTO leases (name, holder, expires_ms) VALUES ($1, $2, `+now+` + $3)
			ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_ms = excluded.expires_ms
			WHERE leases.holder = excluded.holder OR leases.expires_ms <= `+now,
			name, holder, term.Milliseconds())
		if err != nil {
			return err
		}
		changed, err := result.RowsAffected()
		held = changed == 1
		return err
	})
	if err != nil {
		return false, fmt.Errorf("take the %s lease: %w", name, err)
	}
	return held, nil
}

// ReleaseLease frees the named lease, if holder has it.
func (s *Store) ReleaseLease(ctx context.Context, name, holder string) error {
	if err := s.exec(ctx, unsynced, `DELETE FROM leases WHERE name = $1 AND holder = $2`, name, holder); err != nil {
		return fmt.Errorf("release the %s lease: %w", name, err)
	}
	return nil
}
