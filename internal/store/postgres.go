package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConnections    = 8
	postgresConnectTimeout = 5 * time.Second
)

type postgresDB struct {
	config *pgx.ConnConfig
	pool   *sql.DB
	claim  atomic.Pointer[keyClaim]
}

func openPostgres(url string) (database, string, error) {
	// Otherwise a part of the password would be taken for the host, and be shown and looked up.
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndexByte(rest, '@'); strings.ContainsAny(rest[:max(at, 0)], "@/?#") {
		return nil, "", errors.New("the postgres:// URL has an @ after its host: inside a name or password, write @ / ? # as %40 %2F %3F %23")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil { // its text may hold the password
		return nil, "", errors.New("the postgres:// URL is malformed, or names a file that cannot be read")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, postgresConnectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "decklog")
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)

	id := "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User)
	if schema := config.RuntimeParams["search_path"]; schema != "" {
		id += "?search_path=" + schema
	}
	return &postgresDB{config: config, pool: pool}, id, nil
}

func (p *postgresDB) read(_ context.Context, do func(querier) error) error { return do(p.pool) }

// writeSettings makes every commit wait for the disk, whatever the server's
// default: one that did not could be lost in a crash of the server alone, after
// its journal was dropped. It also ends a frozen node's hold on its locks.
const writeSettings = `SELECT set_config('idle_in_transaction_session_timeout', '15s', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

func (p *postgresDB) write(ctx context.Context, _ durability, do func(querier) error) error {
	t, err := p.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer t.Rollback() //nolint:errcheck // there is nothing to undo after a commit
	if _, err := t.ExecContext(ctx, writeSettings); err != nil {
		return err
	}
	if err := do(t); err != nil {
		return err
	}
	return t.Commit()
}

func (p *postgresDB) alone(ctx context.Context, do func(*sql.DB) error) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // which releases the lock
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended('decklog schema', 0))`); err != nil {
		return err
	}
	return do(p.pool)
}

func (p *postgresDB) close() error { return p.pool.Close() }
