package store

import (
	"context"
	"time"
)

// FormerKeyName returns the name that a key had at a time, if it has been renamed since, or else "".
func (s *Store) FormerKeyName(ctx context.Context, id string, at time.Time) (string, error) {
	return readOne[string](ctx, s, `SELECT coalesce((SELECT was FROM key_renames WHERE id = $1 AND renamed > $2 ORDER BY renamed LIMIT 1), '')`, id, millis(at))
}
