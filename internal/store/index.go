package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"
)

// The index is cut into parts, and only the newest is written. Record ids
// arrive in no order, so in one tree each would dirty a page of its own; a
// part is a few dozen pages however large the log. A search for a rare term
// probes every part, so older ones are merged.
const (
	partEntries = 16 << 10
	partSpan    = int64(24 * time.Hour / time.Millisecond) // so that retention can drop a quiet log's parts
)

var termsTable = bulkTable{target: "call_terms (part, term, ms)", types: []string{"bigint", "bigint", "bigint"}, onConflict: skipTaken}

// entry says that a term occurs in a millisecond.
type entry struct {
	term term
	ms   int64
}

// entries is the index of one batch of rows.
type entries struct {
	list        []entry
	first, last int64
}

// add takes rows in the order of their times.
func (e *entries) add(ms int64, terms, termsBefore []term) {
	if len(e.list) == 0 {
		e.first = ms
	} else if ms != e.last {
		termsBefore = nil
	}
	e.last = ms
	for _, t := range terms {
		if !slices.Contains(termsBefore, t) { // most repeats end here
			e.list = append(e.list, entry{t, ms})
		}
	}
}

func (e *entries) sort() {
	slices.SortFunc(e.list, func(a, b entry) int {
		if a.term != b.term {
			return cmp.Compare(a.term, b.term)
		}
		return cmp.Compare(a.ms, b.ms)
	})
	e.list = slices.Compact(e.list)
}

// insert needs callsLock.
func (e *entries) insert(ctx context.Context, tx *tx) error {
	var part, count, first, last int64
	err := tx.QueryRowContext(ctx, `SELECT part, entries, first_ms, last_ms FROM call_parts ORDER BY part DESC LIMIT 1`).
		Scan(&part, &count, &first, &last)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	first, last = min(first, e.first), max(last, e.last)
	if err != nil || count >= partEntries || last-first > partSpan {
		part, count, first, last = part+1, 0, e.first, e.last
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO call_parts (part, entries, first_ms, last_ms) VALUES ($1, $2, $3, $4)
		ON CONFLICT (part) DO UPDATE SET entries = $2, first_ms = $3, last_ms = $4`,
		part, count+int64(len(e.list)), first, last)
	if err != nil {
		return err
	}
	values, boxedPart := make([]any, 0, 3*len(e.list)), any(part)
	for _, entry := range e.list {
		values = append(values, boxedPart, int64(entry.term), entry.ms)
	}
	if _, err = termsTable.insert(ctx, tx, values); err != nil || part < mergedParts {
		return err
	}
	return mergeParts(ctx, tx, part, max(minMergeStep, 2*len(e.list))) // so that it gains on a backlog
}
