package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pressly/goose/v3"
)

// Migrations only ever add: an older binary may be using the same database.
//
//go:embed migrations
var migrations embed.FS

const versionTable = "decklog_migrations"

// migrate brings the schema up to date. When it already is, that costs one
// read and no lock.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations/"+string(s.dialect))
	if err != nil {
		return err
	}
	if applied, err := s.hasApplied(ctx, files); applied || isDamage(err) {
		return err
	}
	return s.db.alone(ctx, func(db *sql.DB) error {
		kind := goose.Dialect(s.dialect.pick(string(goose.DialectSQLite3), string(goose.DialectPostgres)))
		provider, err := goose.NewProvider(kind, db, files,
			goose.WithTableName(versionTable), goose.WithAllowOutofOrder(true), goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return err
		}
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate: %w", err)
		}
		return nil
	})
}

// hasApplied ignores versions that only a newer binary knows. A new database
// gives an error.
func (s *Store) hasApplied(ctx context.Context, files fs.FS) (bool, error) {
	var applied []int64
	err := s.db.read(ctx, func(q querier) (err error) {
		applied, err = queryAll(ctx, q, scanOne[int64], `SELECT version_id FROM `+versionTable)
		return err
	})
	if err != nil {
		return false, err
	}
	names, err := fs.Glob(files, "*.sql")
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		version, err := goose.NumericComponent(name)
		return err != nil || !slices.Contains(applied, version)
	}), err
}
