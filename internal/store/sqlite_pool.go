package store

import (
	"context"
	"database/sql"
	"sync"

	"golang.org/x/sync/semaphore"
)

// sqlitePool lends out a fixed number of connections, to waiters in order.
// With the pool and transactions of database/sql, a small read takes twice the
// CPU time and a small write 1.3 to 1.7 times: see BenchmarkSQLitePool.
type sqlitePool struct {
	db   *sql.DB
	free *semaphore.Weighted

	mu     sync.Mutex // guards the rest
	closed bool
	idle   []*sqliteConn
}

func newSQLitePool(db *sql.DB, n int64) *sqlitePool {
	db.SetMaxIdleConns(0)
	return &sqlitePool{db: db, free: semaphore.NewWeighted(n)}
}

func (p *sqlitePool) with(ctx context.Context, do func(*sqliteConn) error) error {
	if err := p.free.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.free.Release(1)
	c := p.pop()
	defer p.push(c)
	return do(c)
}

// pop prefers the one used last, so that a lone user only ever opens one.
func (p *sqlitePool) pop() *sqliteConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return &sqliteConn{db: p.db}
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return c
}

func (p *sqlitePool) push(c *sqliteConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.disconnect()
	}
	p.idle = append(p.idle, c)
}

// close does not wait: a connection that is in use closes when it comes back.
func (p *sqlitePool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, c := range p.idle {
		c.disconnect()
	}
	return p.db.Close()
}
