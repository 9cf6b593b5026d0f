package store

import (
	"context"
	"database/sql"
)

// wiping has SQLite zero the space that write frees. Every write to a table of
// encrypted bodies needs that, since an insert moves other rows too.
func (t *tx) wiping(ctx context.Context, write func() error) error {
	if t.dialect == sqlite {
		if _, err := t.ExecContext(ctx, `PRAGMA secure_delete = ON`); err != nil {
			return err
		}
		defer t.ExecContext(ctx, `PRAGMA secure_delete = OFF`) //nolint:errcheck // left on, it only costs time
	}
	return write()
}

func execWiping(ctx context.Context, t *tx, query string, args ...any) error {
	return t.wiping(ctx, func() error {
		_, err := t.ExecContext(ctx, query, args...)
		return err
	})
}

// scrub gets rid of the older copies of what was removed from a table: in SQLite's
// write-ahead log, or in PostgreSQL's dead rows. Other processes can be in its way.
func (s *Store) scrub(ctx context.Context, table string) (done bool, err error) {
	err = s.db.alone(ctx, func(db *sql.DB) (err error) {
		if s.dialect == postgres {
			done, err = true, s.vacuum(ctx, db, table)
		} else {
			done, err = emptyLog(ctx, db)
		}
		return err
	})
	return done, err
}

// emptyLog folds SQLite's write-ahead log into the file and cuts it to nothing.
// It holds up writers meanwhile, so it waits only briefly for readers.
func emptyLog(ctx context.Context, db *sql.DB) (done bool, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `PRAGMA busy_timeout = 100`); err != nil {
		return false, err
	}
	var busy, frames, moved int
	err = conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	return busy == 0, err
}

// vacuum names the table's schema, since it cannot run in a transaction, where the URL's search_path holds.
func (s *Store) vacuum(ctx context.Context, db *sql.DB, table string) error {
	name, err := readOne[string](ctx, s, `SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = to_regclass($1)`, table)
	if err == nil {
		_, err = db.ExecContext(ctx, `VACUUM (SKIP_LOCKED) `+name)
	}
	return err
}
