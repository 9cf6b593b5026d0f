package store

import (
	"context"
	"fmt"
	"math/bits"
	"strings"
	"sync"
)

// bulkTable inserts many rows with each statement.
type bulkTable struct {
	target string
	// types has each column's type, if PostgreSQL is to take the columns as arrays,
	// in one round trip. Otherwise it has as many empty names.
	types      []string
	onConflict string   // a clause, skipTaken, or nothing if a key that is taken is an error
	statements sync.Map // bulkShape to its SQL
}

type bulkShape struct {
	dialect dialect
	rows    int // 0 for arrays
}

const (
	skipTaken   = "ON CONFLICT DO NOTHING"
	maxBulkRows = 128
)

// insert takes the rows' values one after another.
func (b *bulkTable) insert(ctx context.Context, tx *tx, values []any) (inserted int64, err error) {
	for _, s := range b.inserts(tx.dialect, values) {
		n, err := tx.affected(ctx, s.sql, s.args...)
		if err != nil {
			return 0, err
		}
		inserted += n
	}
	return inserted, nil
}

func (b *bulkTable) inserts(d dialect, values []any) (statements []statement) {
	if d == postgres && b.types[0] != "" && len(values) > 0 {
		return []statement{stmt(b.sql(bulkShape{d, 0}), b.arrays(values)...)}
	}
	for width := len(b.types); len(values) > 0; {
		// A power of two, so that a few prepared statements serve every batch.
		rows := min(maxBulkRows, 1<<(bits.Len(uint(len(values)/width))-1))
		statements, values = append(statements, stmt(b.sql(bulkShape{d, rows}), values[:rows*width]...)), values[rows*width:]
	}
	return statements
}

func (b *bulkTable) arrays(values []any) (arrays []any) {
	for i, name := range b.types {
		switch name {
		case "bigint":
			arrays = append(arrays, everyNth[int64](values[i:], len(b.types)))
		case "text":
			arrays = append(arrays, everyNth[string](values[i:], len(b.types)))
		case "bytea":
			arrays = append(arrays, everyNth[[]byte](values[i:], len(b.types)))
		}
	}
	return arrays
}

func everyNth[T any](values []any, n int) []T {
	picked := make([]T, (len(values)+n-1)/n)
	for i := range picked {
		if v := values[i*n]; v != nil {
			picked[i] = v.(T)
		}
	}
	return picked
}

// sql spells it SQLite's own way there: numbered arguments are looked up
// one by one, and without an OR it keeps a journal for the statement.
func (b *bulkTable) sql(shape bulkShape) string {
	if query, ok := b.statements.Load(shape); ok {
		return query.(string)
	}
	rows, marks := make([]string, max(shape.rows, 1)), make([]string, len(b.types))
	for i := range rows {
		for j, name := range b.types {
			marks[j] = shape.dialect.pick("?", fmt.Sprint("$", i*len(marks)+j+1))
			if shape.rows == 0 {
				marks[j] += "::" + name + "[]"
			}
		}
		rows[i] = "(" + strings.Join(marks, ",") + ")"
	}
	into := "INTO " + b.target + " VALUES " + strings.Join(rows, ",")
	if shape.rows == 0 {
		into = "INTO " + b.target + " SELECT * FROM unnest" + rows[0]
	}
	query := "INSERT " + into + " " + b.onConflict
	switch b.onConflict {
	case "":
		query = shape.dialect.pick("INSERT OR FAIL "+into, query)
	case skipTaken:
		query = shape.dialect.pick("INSERT OR IGNORE "+into, query)
	}
	b.statements.Store(shape, query)
	return query
}
