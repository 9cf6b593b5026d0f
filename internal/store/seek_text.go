package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/decklog/decklog/internal/record/calllog"
)

// textSeeker finds the stretches of time whose rows may hold a filter's text.
type textSeeker struct {
	grep, client []byte
	loaded       bool
	stretches    []span // in the order in which the scan reaches them
}

// newTextSeeker returns nil if the filter asks for no text that is long enough.
func newTextSeeker(f calllog.Filter) *textSeeker {
	k := &textSeeker{grep: f.AppendGrep(nil)}
	if f.Client != "" && f.Client != calllog.None {
		k.client = appendClient(nil, f.Client)
	} else if len(k.grep) < gramBytes {
		return nil
	}
	return k
}

func (k *textSeeker) seek(ctx context.Context, tx *tx, s *span) (found bool, err error) {
	if !k.loaded {
		if err := k.load(ctx, tx, *s); err != nil {
			return false, err
		}
	}
	for ; len(k.stretches) > 0; k.stretches = k.stretches[1:] {
		if next := k.stretches[0]; next.last >= s.first && next.first <= s.last {
			s.skipTo(next.next())
			return true, nil
		}
	}
	return false, nil
}

// load reads the tail first, so that a row which is indexed meanwhile is not missed.
func (k *textSeeker) load(ctx context.Context, tx *tx, s span) error {
	t, err := readTail(ctx, tx)
	if err != nil {
		return err
	}
	k.loaded = true
	if t.rows == indexChunk { // it goes on past those
		err := tx.QueryRowContext(ctx, `SELECT coalesce(min(id), $2), coalesce(max(id), $2) FROM calls WHERE seq > $1`, t.after, t.firstID).
			Scan(&t.firstID, &t.lastID)
		if err != nil {
			return err
		}
	}
	if t.rows > 0 {
		first, _ := idTime(t.firstID) // a stored id has been checked
		last, _ := idTime(t.lastID)
		k.stretches = []span{{first, last, s.forward}}
	}
	var bitmap sql.RawBytes
	_, err = queryAll(ctx, tx, func(rows *sql.Rows) (none struct{}, err error) {
		stretch := span{forward: s.forward}
		if err = rows.Scan(&stretch.first, &stretch.last, &bitmap); err == nil && mayHold(bitmap, k.grep) && mayHold(bitmap, k.client) {
			k.stretches = append(k.stretches, stretch)
		}
		return none, err
	}, `SELECT first_ms, last_ms, bitmap FROM call_grams WHERE last_ms >= $1 AND first_ms <= $2`, s.first, s.last)
	slices.SortFunc(k.stretches, func(a, b span) int { return s.order(a.next(), b.next()) })
	return err
}
