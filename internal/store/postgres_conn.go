//go:build !decklog_nopostgres

package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// recheckAfter is how long we take a node's word on whether it is the primary.
const recheckAfter = time.Second

var errReadOnly = errors.New("PostgreSQL is read-only: no host in the URL is a primary that takes writes")

// postgresConn is pgx's connection, and what we know of its other end.
type postgresConn struct {
	*stdlib.Conn
	db *postgresDB

	// pooled means that each transaction may get another session, as behind
	// PgBouncer. Nothing may then outlast one: no setting, no prepared statement.
	pooled   bool
	readOnly bool
	checked  time.Time
	reused   bool
}

// lastRow runs statements in one round trip, and returns the row that the last gives.
func (c *postgresConn) lastRow(ctx context.Context, statements string) ([][]byte, error) {
	results, err := c.Conn.Conn().PgConn().Exec(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) != 1 {
		return nil, errors.New("the server does not answer as PostgreSQL does")
	}
	return results[len(results)-1].Rows[0], nil
}

// check finds out what is at the other end. A pooler makes up the process id
// that it gives at start-up, since it has no one session to name.
func (c *postgresConn) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.db.config.ConnectTimeout)
	defer cancel()
	row, err := c.lastRow(ctx, `SELECT pg_backend_pid(), current_setting('transaction_read_only')`)
	if err != nil {
		return err
	}
	c.pooled = c.pooled || string(row[0]) != strconv.FormatUint(uint64(c.Conn.Conn().PgConn().PID()), 10)
	c.readOnly, c.checked = string(row[1]) == "on", time.Now()
	return nil
}

// ResetSession gives up a read-only node, so that the next connection looks for the primary again.
func (c *postgresConn) ResetSession(ctx context.Context) error {
	c.reused = true
	if time.Since(c.checked) >= recheckAfter && (c.readOnly || c.check(ctx) != nil || c.readOnly) {
		return driver.ErrBadConn
	}
	return nil
}

// IsValid is asked after each use.
func (c *postgresConn) IsValid() bool {
	c.db.noteUse()
	conn := c.Conn.Conn().PgConn()
	return !conn.IsClosed() && conn.TxStatus() == 'I'
}

// writeSettings makes every commit wait for the disk, whatever the server's
// default: one that did not could be lost in a crash of the server alone, after
// its journal was dropped. It also ends a frozen node's hold on its locks.
const writeSettings = `SELECT current_setting('transaction_read_only'), set_config('idle_in_transaction_session_timeout', '15s', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// BeginTx starts a READ COMMITTED transaction, or a snapshot. A write fails here on a read-only node.
func (c *postgresConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin := `BEGIN ISOLATION LEVEL READ COMMITTED;`
	if sql.IsolationLevel(options.Isolation) == sql.LevelRepeatableRead {
		begin = `BEGIN ISOLATION LEVEL REPEATABLE READ;`
	}
	if c.pooled {
		begin += c.db.settings.sql(true)
	}
	row, err := c.lastRow(ctx, begin+writeSettings)
	if err == nil && string(row[0]) == "on" && !options.ReadOnly {
		err = errReadOnly
	}
	switch {
	case err == nil:
		return postgresTx{ctx, c.Conn.Conn()}, nil
	case c.reused && !options.ReadOnly && ctx.Err() == nil: // nothing is done yet, so database/sql may try another
		return nil, driver.ErrBadConn
	}
	return nil, err
}

func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 1 {
		if statements, ok := args[0].Value.(pipeline); ok {
			return driver.ResultNoRows, c.send(ctx, statements)
		}
	}
	return c.Conn.ExecContext(ctx, query, c.withMode(args))
}

// send goes one by one through a pooler, since pgx would prepare a batch's statements.
func (c *postgresConn) send(ctx context.Context, statements pipeline) error {
	conn := c.Conn.Conn()
	if c.mustNotPrepare() {
		for _, s := range statements {
			if err := s.scan(conn.QueryRow(ctx, s.sql, append([]any{pgx.QueryExecModeCacheDescribe}, s.args...)...)); err != nil {
				return err
			}
		}
		return nil
	}
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(s.sql, s.args...).QueryRow(s.scan)
	}
	return conn.SendBatch(ctx, &batch).Close()
}

func (s statement) scan(row pgx.Row) error {
	if err := row.Scan(s.into...); s.into != nil || !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	return nil
}

func (c *postgresConn) mustNotPrepare() bool {
	return c.pooled && c.db.config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
}

func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.QueryContext(ctx, query, c.withMode(args))
}

// withMode has pgx prepare nothing on a pooler's sessions, and still encode arguments in the same way.
func (c *postgresConn) withMode(args []driver.NamedValue) []driver.NamedValue {
	if !c.mustNotPrepare() {
		return args
	}
	return append([]driver.NamedValue{{Value: pgx.QueryExecModeCacheDescribe}}, args...)
}

// postgresTx leaves a transaction that it cannot end to IsValid, which has the connection closed.
type postgresTx struct {
	ctx  context.Context
	conn *pgx.Conn
}

func (t postgresTx) Commit() error {
	tag, err := t.conn.Exec(t.ctx, `COMMIT`)
	if err == nil && tag.String() == "ROLLBACK" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

func (t postgresTx) Rollback() error {
	_, err := t.conn.Exec(t.ctx, `ROLLBACK`)
	return err
}
