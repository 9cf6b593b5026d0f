package store

import (
	"context"
	"database/sql"
	"errors"
)

// writerOptions: macOS syncs only with fullfsync; the log is folded into the
// file every 16 MiB, and cut back if a long read made it grow past that.
const writerOptions = "mode=rw&_pragma=fullfsync(1)&_pragma=temp_store(MEMORY)" +
	"&_pragma=wal_autocheckpoint(4096)&_pragma=journal_size_limit(33554432)"

const maxPrepared = 128

// sqliteWriter is the process's one writing connection. Statements ignore
// their context: once the lock is held nothing blocks, and watching a context
// costs more than most statements do.
type sqliteWriter struct {
	pool *sql.DB

	turn     turn      // guards the rest
	conn     *sql.Conn // nil before the first write and after a failed one
	level    string    // the connection's last synchronous pragma
	prepared map[string]*sql.Stmt
}

func (w *sqliteWriter) write(ctx context.Context, d durability, do func(querier) error) error {
	if err := w.turn.take(ctx); err != nil {
		return err
	}
	defer w.turn.release()
	if err := whileBusy(ctx, func() error { return w.begin(ctx, d) }); err != nil {
		w.disconnect()
		return err
	}
	committed := false
	defer func() {
		if !committed {
			w.rollback(ctx)
		}
	}()
	if err := do(w); err != nil {
		return err
	}
	_, err := w.ExecContext(ctx, `COMMIT`)
	committed = err == nil
	return err
}

func (w *sqliteWriter) begin(ctx context.Context, d durability) (err error) {
	if w.conn == nil {
		if w.conn, err = w.pool.Conn(ctx); err != nil {
			return err
		}
		w.level, w.prepared = "", map[string]*sql.Stmt{}
	}
	level := `PRAGMA synchronous = FULL`
	if d == unsynced {
		level = `PRAGMA synchronous = NORMAL`
	}
	if level != w.level { // it acts when it is compiled, so it cannot stay prepared
		if _, err := w.conn.ExecContext(context.WithoutCancel(ctx), level); err != nil {
			return err
		}
		w.level = level
	}
	_, err = w.ExecContext(ctx, `BEGIN IMMEDIATE`)
	return err
}

func (w *sqliteWriter) rollback(ctx context.Context) {
	if _, err := w.ExecContext(ctx, `ROLLBACK`); err != nil {
		w.disconnect()
	}
}

// disconnect makes the next write open the file afresh: a connection that
// found it read-only would stay so.
func (w *sqliteWriter) disconnect() {
	if w.conn == nil {
		return
	}
	for _, stmt := range w.prepared {
		stmt.Close()
	}
	w.pool.SetMaxIdleConns(0)
	w.conn.Close()
	w.conn, w.prepared = nil, nil
}

// statement returns query prepared, or nil if it has to be run as text, which
// also brings out any error.
func (w *sqliteWriter) statement(ctx context.Context, query string) *sql.Stmt {
	stmt := w.prepared[query]
	if stmt == nil && len(w.prepared) < maxPrepared {
		if stmt, _ = w.conn.PrepareContext(ctx, query); stmt != nil {
			w.prepared[query] = stmt
		}
	}
	return stmt
}

func (w *sqliteWriter) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	ctx = context.WithoutCancel(ctx)
	if stmt := w.statement(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return w.conn.ExecContext(ctx, query, args...)
}

func (w *sqliteWriter) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx = context.WithoutCancel(ctx)
	if stmt := w.statement(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return w.conn.QueryContext(ctx, query, args...)
}

func (w *sqliteWriter) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	ctx = context.WithoutCancel(ctx)
	if stmt := w.statement(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	return w.conn.QueryRowContext(ctx, query, args...)
}

func (w *sqliteWriter) close() error {
	err := w.turn.take(context.Background())
	defer w.turn.release()
	w.disconnect()
	return errors.Join(err, w.pool.Close())
}
