//go:build !decklog_nopostgres

package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/decklog/decklog/internal/wait"
)

const (
	// headStart is how long an address is tried alone. One that hangs must not use up a call's time.
	headStart          = 300 * time.Millisecond
	tooManyConnections = "53300"
)

// Driver implements driver.Connector.
func (p *postgresDB) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

// Connect returns a connection to the primary or, so that reads go on, to a
// read-only node. If the server is full it waits for others to hang up.
func (p *postgresDB) Connect(ctx context.Context) (driver.Conn, error) {
	p.noteConnect()
	hosts := hostsOf(p.config)
	for start := time.Now(); ; {
		first := int(p.preferred.Load())
		c, winner, err := findPrimary(ctx, len(hosts), func(ctx context.Context, i int) (*postgresConn, error) {
			return p.connectHost(ctx, hosts[(first+i)%len(hosts)])
		})
		if err == nil {
			if !c.readOnly {
				p.preferred.Store(int64((first + winner) % len(hosts)))
			}
			return c, nil
		}
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || refusal.Code != tooManyConnections || time.Since(start) > p.config.ConnectTimeout || !wait.For(ctx, briefIdle/2+rand.N(briefIdle)) {
			return nil, err
		}
	}
}

// hostsOf splits a configuration into one for each host. A host's fallbacks are its other ways to use TLS.
func hostsOf(config *pgx.ConnConfig) (hosts []pgx.ConnConfig) {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	for _, f := range slices.Concat([]*pgconn.FallbackConfig{first}, config.Fallbacks) {
		if n := len(hosts) - 1; n >= 0 && hosts[n].Host == f.Host && hosts[n].Port == f.Port {
			hosts[n].Fallbacks = append(hosts[n].Fallbacks, f)
			continue
		}
		host := *config
		host.Host, host.Port, host.TLSConfig, host.Fallbacks = f.Host, f.Port, f.TLSConfig, nil
		hosts = append(hosts, host)
	}
	return hosts
}

// connectHost looks the name up each time, since it may have moved, or stand for several nodes.
func (p *postgresDB) connectHost(ctx context.Context, host pgx.ConnConfig) (*postgresConn, error) {
	if filepath.IsAbs(host.Host) { // a socket's folder
		return p.connectNode(ctx, host)
	}
	addresses, err := host.LookupFunc(ctx, host.Host)
	if err != nil {
		return nil, err
	}
	c, _, err := findPrimary(ctx, len(addresses), func(ctx context.Context, i int) (*postgresConn, error) {
		node := host
		node.LookupFunc = func(context.Context, string) ([]string, error) { return addresses[i : i+1], nil }
		return p.connectNode(ctx, node)
	})
	return c, err
}

func (p *postgresDB) connectNode(ctx context.Context, node pgx.ConnConfig) (*postgresConn, error) {
	conn, err := stdlib.GetConnector(node).Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &postgresConn{Conn: conn.(*stdlib.Conn), db: p}
	err = c.check(ctx)
	if err == nil && !c.pooled && len(p.settings) > 0 {
		if _, err = c.lastRow(ctx, p.settings.sql(false)); err == nil {
			err = c.check(ctx) // they may override the role's default_transaction_read_only
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// findPrimary makes n attempts, each when another has failed or had its head
// start. It returns the first connection that takes writes, or else any.
func findPrimary(ctx context.Context, n int, connect func(context.Context, int) (*postgresConn, error)) (best *postgresConn, index int, err error) {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var attempts sync.WaitGroup
	conns, errs, ended := make([]*postgresConn, n), make([]error, n), make(chan struct{}, n)
	for i := 0; i < n && (i == 0 || ctx.Err() == nil); i++ {
		attempts.Go(func() {
			if conns[i], errs[i] = connect(ctx, i); errs[i] == nil && !conns[i].readOnly {
				found()
			}
			ended <- struct{}{}
		})
		select {
		case <-ended:
		case <-time.After(headStart):
		}
	}
	attempts.Wait()
	for i, c := range conns {
		if c != nil && (best == nil || best.readOnly && !c.readOnly) {
			best, index, c = c, i, best
		}
		if c != nil {
			c.Close()
		}
	}
	if best == nil {
		return nil, 0, errors.Join(errs...)
	}
	return best, index, nil
}
