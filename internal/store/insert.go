package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// callsLock keeps the index's parts and the roll-ups in step, and makes seq the order of commits.
const callsLock = "calls"

var callsTable = bulkTable{target: "calls (id, fields, arguments, result)", types: []string{"text", "bytea", "bytea", "bytea"}, onConflict: skipTaken}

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
			inserted, err := callsTable.insert(ctx, tx, values)
			if err != nil {
				return err
			}
			fresh := rows
			if inserted < int64(len(rows)) {
				blocks = nil
				if fresh, err = selectCalls(ctx, tx, false, `calls WHERE seq > $1 ORDER BY seq`, mark.stored); err != nil {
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
	values = make([]any, 0, len(callsTable.types)*len(rows))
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
