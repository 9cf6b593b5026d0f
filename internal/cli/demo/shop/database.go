package shop

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"github.com/decklog/decklog/examples"
)

// Open opens the shop's SQLite file, and fills it from seed.sql if it is new.
func Open(ctx context.Context, path string) (*sql.DB, error) {
	file := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	db, err := sql.Open("sqlite", "file:"+file.EscapedPath()+"?_txlock=immediate&_pragma=busy_timeout(10000)")
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db.SetMaxOpenConns(1) // concurrent calls queue here, not on SQLite's lock
	if err := seed(ctx, db); err != nil {
		db.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// seed is one transaction, so shops that start together fill the file once.
func seed(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var tables int
	if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil || tables > 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, examples.ShopSeed); err != nil {
		return err
	}
	return tx.Commit()
}
