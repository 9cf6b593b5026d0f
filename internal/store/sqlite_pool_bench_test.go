//go:build unix

package store

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

// BenchmarkSQLitePool compares our pool with that of database/sql, which keeps
// statements prepared here too. No commit waits for the disk.
func BenchmarkSQLitePool(b *testing.B) {
	for _, work := range []struct {
		name string
		do   func(context.Context, *Store) error
	}{
		{"paused", func(ctx context.Context, s *Store) error {
			_, err := s.Paused(ctx, "default", "shop")
			return err
		}},
		{"audit", func(ctx context.Context, s *Store) error {
			return storetest.Append(ctx, s, "default", changeEvents(1)...)
		}},
		{"insert", func(ctx context.Context, s *Store) error {
			return s.InsertCalls(ctx, "default", []*calllog.Row{rowAt(epoch)})
		}},
	} {
		for _, pool := range []string{"ours", "library"} {
			b.Run(work.name+"/"+pool, func(b *testing.B) {
				s := open(b, storetest.SQLite(b))
				insert(b, s, rowAt(epoch))
				ours := s.db.(*sqliteDB)
				s.db = unsyncedDB{ours}
				if pool == "library" {
					db, err := ours.open(writerOptions + "&_pragma=synchronous(NORMAL)")
					if err != nil {
						b.Fatal(err)
					}
					defer db.Close()
					s.db = &libraryPool{database: ours, db: db, prepared: map[string]*sql.Stmt{}}
				}
				b.ReportAllocs()
				start := cpuTime()
				for b.Loop() {
					if err := work.do(b.Context(), s); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric((cpuTime()-start).Seconds()*1e6/float64(b.N), "cpu-µs/op")
			})
		}
	}
}

type unsyncedDB struct{ database }

func (u unsyncedDB) write(ctx context.Context, _ durability, do func(querier) error) error {
	return u.database.write(ctx, unsynced, do)
}

// libraryPool has one user at a time.
type libraryPool struct {
	database
	db       *sql.DB
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
}

func (p *libraryPool) read(ctx context.Context, do func(querier) error) error {
	return p.write(ctx, unsynced, do)
}

func (p *libraryPool) write(ctx context.Context, _ durability, do func(querier) error) (err error) {
	if p.tx, err = p.db.BeginTx(context.WithoutCancel(ctx), nil); err != nil {
		return err
	}
	return errors.Join(do(p), p.tx.Commit())
}

func (p *libraryPool) statement(query string) *sql.Stmt {
	if p.prepared[query] == nil {
		stmt, err := p.db.PrepareContext(context.Background(), query)
		if err != nil {
			panic(err)
		}
		p.prepared[query] = stmt
	}
	return p.tx.StmtContext(context.Background(), p.prepared[query])
}

func (p *libraryPool) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return p.statement(query).ExecContext(context.WithoutCancel(ctx), args...)
}

func (p *libraryPool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return p.statement(query).QueryContext(context.WithoutCancel(ctx), args...)
}

func (p *libraryPool) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return p.statement(query).QueryRowContext(context.WithoutCancel(ctx), args...)
}
