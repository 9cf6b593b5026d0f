package store

import "context"

// DisplayName returns the present name of the key or person that a row, an approval
// or an audit entry knows by this id, or "" if there is none.
func (s *Store) DisplayName(ctx context.Context, workspace, id string) (string, error) {
	return readOne[string](ctx, s, `SELECT coalesce(
		(SELECT name FROM api_keys WHERE workspace = $1 AND id = $2),
		(SELECT name FROM people WHERE workspace = $1 AND subject = $2), '')`, workspace, id)
}
