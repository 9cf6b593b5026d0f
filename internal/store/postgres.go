//go:build !decklog_nopostgres

package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/decklog/decklog/internal/guard/admission"
)

const (
	postgresConnections    = 8
	postgresConnectTimeout = 5 * time.Second
	// postgresLifetime bounds how long a name that has moved goes unnoticed.
	postgresLifetime = time.Minute

	// A server takes few connections, and wrappers are many and mostly idle. So
	// connections are closed briefIdle after their last use. A process that then
	// needs another within steadyIdle is at work, and keeps them for that long.
	briefIdle  = 250 * time.Millisecond
	steadyIdle = 3 * time.Second
)

type postgresDB struct {
	config    *pgx.ConnConfig
	settings  settings
	pool      *sql.DB
	preferred atomic.Int64 // the index of the host that last took writes

	mu      sync.Mutex // guards the rest
	lastUse time.Time
	steady  bool
	hangUp  *time.Timer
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
	id := "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User)
	p := &postgresDB{config: config, settings: takeSettings(config.RuntimeParams)}
	if schema := p.settings.value("search_path"); schema != "" {
		id += "?search_path=" + schema
	}
	p.pool = sql.OpenDB(p)
	p.pool.SetMaxOpenConns(postgresConnections)
	p.pool.SetMaxIdleConns(postgresConnections)
	p.pool.SetConnMaxIdleTime(steadyIdle)
	p.pool.SetConnMaxLifetime(postgresLifetime)
	p.hangUp = time.AfterFunc(briefIdle, func() {
		p.pool.SetMaxIdleConns(0)
		p.pool.SetMaxIdleConns(postgresConnections)
	})
	return p, id, nil
}

// noteConnect decides how long connections are kept, from how long we did without.
func (p *postgresDB) noteConnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := time.Since(p.lastUse); idle >= briefIdle {
		p.steady = idle < steadyIdle
	}
}

func (p *postgresDB) noteUse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastUse = time.Now()
	if !p.steady {
		p.hangUp.Reset(briefIdle)
	}
}

// read needs a transaction only to carry the URL's settings through a pooler.
func (p *postgresDB) read(ctx context.Context, do func(querier) error) error {
	if len(p.settings) == 0 {
		return do(p.pool)
	}
	conn, err := p.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var pooled bool
	err = conn.Raw(func(c any) error {
		pooled = c.(*postgresConn).pooled
		return nil
	})
	if err != nil {
		return err
	}
	if !pooled {
		return do(conn)
	}
	return transact(ctx, conn.BeginTx, &sql.TxOptions{ReadOnly: true}, do)
}

func (p *postgresDB) write(ctx context.Context, _ durability, do func(querier) error) error {
	const undefinedTable = "42P01"
	err := transact(ctx, p.pool.BeginTx, nil, do)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable {
		return &admission.Halt{
			Cause:  fmt.Errorf("the store's tables were dropped, or its database replaced, while in use: %w", err),
			Remedy: "Stop every decklog process that used it, restore it if you can, and start again; otherwise a new store begins",
		}
	}
	return err
}

// alone excludes nobody: a lock that outlasts a transaction would leak through a pooler.
func (p *postgresDB) alone(_ context.Context, do func(*sql.DB) error) error { return do(p.pool) }

func (p *postgresDB) close() error {
	p.hangUp.Stop()
	return p.pool.Close()
}
