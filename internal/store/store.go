// Package store holds all of decklog's SQL, for SQLite and PostgreSQL.
//
// A statement is written once, with $1, $2… for its arguments, which both
// databases understand. Where they differ, dialect.pick chooses.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// ErrNotFound means that the workspace has nothing with that id.
var ErrNotFound = errors.New("not found")

// Store is one database. It is safe for concurrent use, also by many processes.
type Store struct {
	db      database
	dialect dialect
	id      string
	local   localCounts
	anchors anchors
	key     *requiredKey // nil without RequireKey

	preparing *semaphore.Weighted // held while the schema is checked or migrated
	ready     atomic.Bool
	asIs      bool // see ReadAsIs
}

// database is what differs between SQLite and PostgreSQL, apart from SQL.
type database interface {
	read(ctx context.Context, do func(querier) error) error
	write(ctx context.Context, d durability, do func(querier) error) error
	// alone runs do while no other process is in alone, on a database that exists.
	alone(ctx context.Context, do func(*sql.DB) error) error
	close() error
}

// Open returns the store at a path or a postgres:// URL. It fails only on a
// malformed location: the database is first reached, created and migrated by
// the first method that needs it, and by the next if that fails.
func Open(location string) (*Store, error) {
	s := &Store{preparing: semaphore.NewWeighted(1)}
	var err error
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case scheme == "postgres" && isURL, scheme == "postgresql" && isURL:
		s.dialect = postgres
		s.db, s.id, err = openPostgres(location)
	case isURL, location == "":
		err = errors.New("a store is a file's path or a postgres:// URL")
	default:
		s.dialect = sqlite
		s.db, s.id, err = openSQLite(location)
	}
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	return s, nil
}

// ID names the database: an absolute path, or a URL with no credentials.
func (s *Store) ID() string { return s.id }

// Ready returns nil once the database has been reached and has our schema.
func (s *Store) Ready(ctx context.Context) error {
	if s.ready.Load() {
		return nil
	}
	err := s.preparing.Acquire(ctx, 1)
	if err == nil {
		defer s.preparing.Release(1)
		if !s.ready.Load() {
			err = s.migrate(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("open the store %s: %w", s.id, err)
	}
	s.ready.Store(true)
	return nil
}

// ReadAsIs lets a store that could not be migrated, such as a read-only backup,
// be read with the schema that it has. It reports whether that holds calls. A
// read of anything newer fails. Nothing else may be using the store yet.
func (s *Store) ReadAsIs(ctx context.Context) bool {
	s.asIs = true
	_, err := s.LastPosition(ctx)
	s.asIs = err == nil
	return s.asIs
}

// Close has the home note the end of each chain that was left unsigned, and releases the connections.
func (s *Store) Close() error {
	s.noteHeads(s.TakeUnsigned()...)
	return s.db.close()
}
