package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
)

// dialect names a kind of database, and its folder of migrations.
type dialect string

const (
	sqlite   dialect = "sqlite"
	postgres dialect = "postgres"
)

// pick returns the SQL for this dialect.
func (d dialect) pick(forSQLite, forPostgres string) string {
	if d == sqlite {
		return forSQLite
	}
	return forPostgres
}

// durability says what a commit survives.
type durability int

const (
	synced   durability = iota // a loss of power
	unsynced                   // the death of any process, the database's too
)

// querier runs statements. On SQLite each distinct text stays
// prepared, so values belong in arguments, and rows must be closed before the
// same text runs again.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// tx is the connection that a read or a write was given.
type tx struct {
	querier
	dialect
	chain *chain // the last that it locked
}

// write runs do in one transaction, and commits it if do returns nil. Waiting
// for other writers ends with ctx. SQLite has one writer at a time, so do must
// be short and must not call write; PostgreSQL runs it as READ COMMITTED, so
// do must lock what it reads in order to change.
func (s *Store) write(ctx context.Context, d durability, do func(*tx) error) error {
	if err := s.Usable(ctx); err != nil {
		return err
	}
	return s.db.write(ctx, d, func(q querier) error { return do(&tx{querier: q, dialect: s.dialect}) })
}

// read runs do, which waits for no writer. Each statement sees at least what
// was committed before read was called. It holds a connection and SQLite's
// log, so do must not wait for its caller: fetch a page, then hand it out.
func (s *Store) read(ctx context.Context, do func(*tx) error) error {
	if !s.asIs {
		if err := s.Usable(ctx); err != nil {
			return err
		}
	}
	return s.db.read(ctx, func(q querier) error { return do(&tx{querier: q, dialect: s.dialect}) })
}

// transact runs do in a transaction of database/sql, and commits it if do returns nil.
func transact(ctx context.Context, begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), options *sql.TxOptions, do func(querier) error) error {
	t, err := begin(ctx, options)
	if err != nil {
		return err
	}
	defer t.Rollback() //nolint:errcheck // there is nothing to undo after a commit
	if err := do(t); err != nil {
		return err
	}
	return t.Commit()
}

// fetch is read for work that has a result.
func fetch[T any](ctx context.Context, s *Store, do func(*tx) (T, error)) (result T, err error) {
	err = s.read(ctx, func(t *tx) error {
		result, err = do(t)
		return err
	})
	return result, err
}

// readAll is queryAll as a read of its own.
func readAll[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	return fetch(ctx, s, func(t *tx) ([]T, error) { return queryAll(ctx, t, scan, query, args...) })
}

// readOne reads a single value, or fails with sql.ErrNoRows.
func readOne[T any](ctx context.Context, s *Store, query string, args ...any) (T, error) {
	return fetch(ctx, s, func(t *tx) (T, error) { return queryFirst(ctx, t, scanOne[T], sql.ErrNoRows, query, args...) })
}

// exec runs one statement as a transaction.
func (s *Store) exec(ctx context.Context, d durability, statement string, args ...any) error {
	return s.write(ctx, d, func(tx *tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

// affected runs a statement and returns how many rows it changed.
func (t *tx) affected(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := t.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// statement is SQL with its arguments, and where its one row goes if it has one.
type statement struct {
	sql        string
	args, into []any
}

func stmt(sql string, args ...any) statement { return statement{sql: sql, args: args} }

// pipeline passes through database/sql as the one argument of an empty statement.
type pipeline []statement

// run runs statements in order, until one fails. PostgreSQL gets them in one round trip.
func (t *tx) run(ctx context.Context, statements ...statement) (err error) {
	if t.dialect == postgres {
		_, err = t.ExecContext(ctx, "", pipeline(statements))
		return err
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		if s := statements[i]; s.into != nil {
			err = t.QueryRowContext(ctx, s.sql, s.args...).Scan(s.into...)
		} else {
			_, err = t.ExecContext(ctx, s.sql, s.args...)
		}
	}
	return err
}

// lock makes every other write that locks the same name wait for this one's end. Then it runs the statements.
func (t *tx) lock(ctx context.Context, name string, then ...statement) error {
	if t.dialect == postgres { // on SQLite a write already excludes all others
		then = append([]statement{stmt(`SELECT FROM pg_advisory_xact_lock(hashtextextended($1, 0))`, "decklog "+name)}, then...)
	}
	return t.run(ctx, then...)
}

// queryAll returns what scan makes of each row of a query.
func queryAll[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// queryFirst is queryAll for one row. With none, the error is missing.
func queryFirst[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), missing error, query string, args ...any) (none T, err error) {
	all, err := queryAll(ctx, q, scan, query, args...)
	if err != nil || len(all) == 0 {
		return none, cmp.Or(err, missing)
	}
	return all[0], nil
}

// scanOne is queryAll's scan for a single column.
func scanOne[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}

// during names the step in which an error, if any, happened.
func during(step string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}
