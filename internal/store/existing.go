package store

import (
	"context"
	"errors"
	"fmt"
)

// ErrNoStore means that nothing has ever been recorded at a store's location.
var ErrNoStore = errors.New("there is no store")

// Exists returns ErrNoStore where any other method would create the store. It
// creates nothing itself.
func (s *Store) Exists(ctx context.Context) error {
	found, err := s.exists(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("open the store %s: %w", s.id, err)
	case !found:
		return fmt.Errorf("%w at %s", ErrNoStore, s.id)
	}
	return nil
}

// IsMissingFile reports whether the store is a SQLite file that is not there.
func (s *Store) IsMissingFile() bool { return s.dialect == sqlite && isMissing(s.id) }

// WasRemoved reports whether it has been there, as the files beside it show.
func (s *Store) WasRemoved() bool {
	return (!isMissing(s.id+".lock") || !isMissing(s.id+"-wal")) && s.IsMissingFile()
}

func (s *Store) exists(ctx context.Context) (found bool, err error) {
	if s.IsMissingFile() {
		return false, nil
	}
	err = s.db.read(ctx, func(q querier) error {
		return q.QueryRowContext(ctx, s.dialect.pick(
			`SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = '`+versionTable+`')`,
			`SELECT to_regclass('`+versionTable+`') IS NOT NULL`)).Scan(&found)
	})
	return found, err
}
