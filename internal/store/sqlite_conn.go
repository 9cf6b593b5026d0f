package store

import (
	"context"
	"database/sql"
	"time"
)

const maxPrepared = 128

// sqliteConn is a connection that keeps its statements prepared, since
// compiling one costs more than running it. It connects on first use, and has
// one user at a time.
type sqliteConn struct {
	db *sql.DB // keeps no idle connection

	conn     *sql.Conn
	pragma   string // the last that begin ran
	prepared map[string]*sql.Stmt
	watch    *sqliteWatch // that counts this connection
}

// begin runs a pragma, unless it is in force, and then the statements that
// start a transaction. Only these can find the database busy.
func (c *sqliteConn) begin(ctx context.Context, lockWait time.Duration, pragma string, statements ...string) error {
	err := whileBusy(ctx, lockWait, func() (err error) {
		if c.conn == nil {
			if c.conn, err = c.db.Conn(ctx); err != nil {
				return err
			}
			c.pragma, c.prepared = "", map[string]*sql.Stmt{}
		}
		if pragma != c.pragma { // it acts when it is compiled, so it cannot stay prepared
			if _, err := c.conn.ExecContext(context.WithoutCancel(ctx), pragma); err != nil {
				return err
			}
			c.pragma = pragma
		}
		for i, statement := range statements {
			if _, err := c.ExecContext(ctx, statement); err != nil {
				if i > 0 {
					c.rollback()
				}
				return err
			}
		}
		return nil
	})
	if err != nil {
		c.disconnect()
	}
	return err
}

// rollback disconnects if it must: the transaction has ended either way.
func (c *sqliteConn) rollback() {
	if c.conn == nil {
		return
	}
	if _, err := c.ExecContext(context.Background(), `ROLLBACK`); err != nil {
		c.disconnect()
	}
}

// disconnect makes the next use open the file afresh: a connection that found
// it read-only would stay so.
func (c *sqliteConn) disconnect() {
	if c.conn == nil {
		return
	}
	if c.watch != nil {
		c.watch.leave()
		c.watch = nil
	}
	for _, stmt := range c.prepared {
		stmt.Close()
	}
	c.conn.Close()
	c.conn, c.prepared = nil, nil
}

// statement returns query prepared, or nil if it has to be run as text, which
// also brings out any error.
func (c *sqliteConn) statement(ctx context.Context, query string) *sql.Stmt {
	stmt := c.prepared[query]
	if stmt == nil && len(c.prepared) < maxPrepared {
		stmt, _ = c.conn.PrepareContext(ctx, query)
		if stmt != nil {
			c.prepared[query] = stmt
		}
	}
	return stmt
}

// Statements run to their end whatever becomes of ctx. None of them waits for
// anything, and watching a context costs more than most of them do.

func (c *sqliteConn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	ctx = context.WithoutCancel(ctx)
	if stmt := c.statement(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return c.conn.ExecContext(ctx, query, args...)
}

func (c *sqliteConn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx = context.WithoutCancel(ctx)
	if stmt := c.statement(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return c.conn.QueryContext(ctx, query, args...)
}

func (c *sqliteConn) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	ctx = context.WithoutCancel(ctx)
	if stmt := c.statement(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	return c.conn.QueryRowContext(ctx, query, args...)
}
