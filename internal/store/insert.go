package store

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// callsLock keeps the index's parts and the roll-ups in step, and makes seq the order of commits.
const callsLock = "calls"

// InsertCalls stores rows of one workspace, all or none. A row whose id is
// already stored is left as it was, so a repeat is harmless. When the fault is
// in a row, the error wraps calllog.ErrBadRow.
func (s *Store) InsertCalls(ctx context.Context, workspace string, rows []*calllog.Row) error {
	if len(rows) == 0 {
		return nil
	}
	values, index, err := prepareCalls(workspace, rows)
	var blocks []block
	if err == nil && len(rows) >= indexAfter {
		blocks = makeBlocks(rows)
	}
	if err == nil {
		err = s.writeKeyless(ctx, unsynced, func(tx *tx) error {
			if err := tx.lock(ctx, callsLock); err != nil {
				return err
			}
			mark, err := readMark(ctx, tx)
			if err != nil {
				return err
			}
			inserted, err := callsTable.insertNew(ctx, tx, values)
			if err != nil {
				return err
			}
			fresh := rows
			if inserted < int64(len(rows)) {
				blocks = nil
				if fresh, err = selectCalls(ctx, tx, false, `WHERE seq > $1 ORDER BY seq`, mark.stored); err != nil {
					return err
				}
			}
			if err := rollUp(ctx, tx, mark, fresh); err != nil {
				return err
			}
			if err := countRuns(ctx, tx, workspace, fresh); err != nil {
				return err
			}
			if err := indexText(ctx, tx, mark.stored, len(rows), blocks); err != nil {
				return err
			}
			if err := insertSealed(ctx, tx, rows); err != nil {
				return err
			}
			return index.insert(ctx, tx)
		})
	}
	return during("store calls", err)
}

// prepareCalls does all the work that needs no lock.
func prepareCalls(workspace string, rows []*calllog.Row) (values []any, index entries, err error) {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b *calllog.Row) int { return strings.Compare(a.ID, b.ID) })
	values = make([]any, 0, callsTable.width*len(rows))
	packed := make([]byte, 0, 192*len(rows))
	var terms, termsBefore []term
	for _, r := range rows {
		ms, err := idTime(r.ID)
		if err != nil || r.Workspace != workspace {
			return nil, index, fmt.Errorf("%w: it needs a ULID and the batch's workspace", calllog.ErrBadRow)
		}
		start := len(packed)
		packed = packFields(packed, r)
		values = append(values, r.ID, packed[start:], bodyValue(r.Arguments), bodyValue(r.Result))
		terms, termsBefore = rowTerms(r, ms, termsBefore), terms
		index.add(ms, terms, termsBefore)
	}
	index.sort()
	return values, index, nil
}

func bodyValue(b redact.Body) any {
	if json := b.JSON(); string(json) != "null" {
		return json
	}
	return nil
}

// bulkTable inserts many rows with each statement. Their number is a power of
// two, so that a few prepared statements serve every batch.
type bulkTable struct {
	target     string
	width      int
	merge      string   // the ON CONFLICT clause, if a row whose key is taken is not to be skipped
	statements sync.Map // bulkShape to its SQL
}

type bulkShape struct {
	dialect dialect
	rows    int
}

const maxBulkRows = 128

var (
	callsTable = bulkTable{target: "calls (id, fields, arguments, result)", width: 4}
	termsTable = bulkTable{target: "call_terms (part, term, ms)", width: 3}
	gramsTable = bulkTable{target: "call_grams (seq, first_ms, last_ms, bitmap)", width: 4}
)

// insertNew skips or merges the rows whose key is taken.
func (b *bulkTable) insertNew(ctx context.Context, tx *tx, values []any) (inserted int64, err error) {
	for len(values) > 0 {
		rows := min(maxBulkRows, 1<<(bits.Len(uint(len(values)/b.width))-1))
		n, err := tx.affected(ctx, b.statement(bulkShape{tx.dialect, rows}), values[:rows*b.width]...)
		if err != nil {
			return 0, err
		}
		inserted, values = inserted+n, values[rows*b.width:]
	}
	return inserted, nil
}

// statement spells it SQLite's own way there: numbered arguments are looked up
// one by one, and ON CONFLICT makes it keep a journal for the statement.
func (b *bulkTable) statement(shape bulkShape) string {
	if query, ok := b.statements.Load(shape); ok {
		return query.(string)
	}
	rows, marks := make([]string, shape.rows), make([]string, b.width)
	for i := range rows {
		for j := range marks {
			marks[j] = shape.dialect.pick("?", fmt.Sprint("$", i*b.width+j+1))
		}
		rows[i] = "(" + strings.Join(marks, ",") + ")"
	}
	into := "INTO " + b.target + " VALUES " + strings.Join(rows, ",")
	query := shape.dialect.pick("INSERT OR IGNORE "+into, "INSERT "+into+" ON CONFLICT DO NOTHING")
	if b.merge != "" {
		query = "INSERT " + into + " " + b.merge
	}
	b.statements.Store(shape, query)
	return query
}
