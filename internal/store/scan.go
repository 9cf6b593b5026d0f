package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// How many rows a scan reads at a time.
const (
	minChunk = 16
	maxChunk = 1024
	// maxTextChunk is well below a block of text, so that little is read past the end of one.
	maxTextChunk = 64
)

// scan walks the calls in order of id. It asks the index where the next match
// can be, and reads a chunk of rows from there. Chunks grow while skipping
// gains little, so a common value costs a plain scan and a rare one a few rows
// for each match.
type scan struct {
	filter  selection
	bodies  bool
	seekers []seeker
	text    *textSeeker // or nil

	span   span
	cursor string // the last id read
	chunk  int
	reach  int64 // how many milliseconds the last chunk covered
	wanted int
	done   bool
}

func newScan(ctx context.Context, st *Store, f calllog.Filter, p Page) (*scan, error) {
	sel, err := st.selectionOf(ctx, f)
	if err != nil {
		return nil, err
	}
	s := &scan{
		filter: sel, bodies: p.Bodies, seekers: filterSeekers(sel),
		span:   span{first: 0, last: endOfTime, forward: p.OldestFirst},
		cursor: p.Cursor, chunk: minChunk, wanted: p.Limit,
	}
	if !st.asIs {
		s.text = newTextSeeker(f)
	}
	if p.Limit <= 0 {
		s.wanted = math.MaxInt
	}
	if !f.Since.IsZero() {
		s.span.first = max(s.span.first, f.Since.UnixMilli())
	}
	if !f.Until.IsZero() {
		s.span.last = min(s.span.last, f.Until.UnixMilli())
	}
	if p.Cursor != "" {
		ms, err := idTime(p.Cursor)
		if err != nil {
			return nil, ErrBadCursor
		}
		s.span.skipTo(ms)
	}
	return s, nil
}

// step returns the matches in the next chunk.
func (s *scan) step(ctx context.Context, tx *tx) ([]*calllog.Row, error) {
	from := s.span.next()
	found, err := s.seek(ctx, tx)
	if !found || err != nil {
		s.done = true
		return nil, err
	}
	var rows []*calllog.Row
	skipped := distance(from, s.span.next())
	if times := sparsestAhead(s.seekers, s.span); times != nil && tx.dialect == postgres && s.text == nil && s.reach > 0 && skipped > s.reach {
		rows, err = s.readTimes(ctx, tx, times)
	} else {
		rows, err = s.readChunk(ctx, tx, skipped)
	}
	if err != nil {
		return nil, err
	}
	if len(rows) > 0 {
		s.cursor = rows[len(rows)-1].ID
	}

	matches := rows[:0]
	for _, row := range rows {
		if len(matches) < s.wanted && s.filter.match(row) {
			matches = append(matches, keepBodies(row, s.bodies))
		}
	}
	s.wanted -= len(matches)
	s.done = s.done || s.wanted == 0
	return matches, nil
}

func (s *scan) seek(ctx context.Context, tx *tx) (found bool, err error) {
	if s.text != nil {
		if found, err := s.text.seek(ctx, tx, &s.span); !found || err != nil {
			return false, err
		}
	}
	return seekAll(ctx, tx, s.seekers, &s.span)
}

// keepBodies drops those that were read only to be searched.
func keepBodies(r *calllog.Row, keep bool) *calllog.Row {
	if !keep {
		r.Arguments, r.Result = redact.Body{}, redact.Body{}
	}
	return r
}

func (s *scan) readChunk(ctx context.Context, tx *tx, skipped int64) ([]*calllog.Row, error) {
	if skipped <= s.reach {
		s.chunk = min(s.chunk*2, maxChunk)
	} else if s.reach > 1 { // half as many still cover a millisecond
		s.chunk = max(s.chunk/2, minChunk)
	}
	if s.filter.Grep != "" {
		s.chunk = min(s.chunk, maxTextChunk)
	}
	rows, err := s.read(ctx, tx, `calls WHERE id > $1 AND id < $2`+s.first(s.chunk))
	if s.done = len(rows) < s.chunk; s.done {
		return rows, err
	}
	ms, err := idTime(rows[len(rows)-1].ID)
	s.reach = distance(s.span.next(), ms)
	s.span.skipTo(ms)
	return rows, err
}

// readTimes reads the rows of several milliseconds, where a round trip costs more than they do.
func (s *scan) readTimes(ctx context.Context, tx *tx, times []int64) ([]*calllog.Row, error) {
	var starts []string
	for _, ms := range slices.Compact(slices.Clone(times)) { // one may be in two parts
		starts = append(starts, idsFrom(ms))
	}
	rows, err := s.read(ctx, tx, `unnest($3::text[]) start, LATERAL (
		SELECT * FROM calls WHERE id > greatest($1, start COLLATE "C") AND id < least($2, start || '~' COLLATE "C")`+s.first(maxChunk)+`) calls`+s.first(maxChunk), starts)
	last := times[len(times)-1]
	next := span{last, last, s.span.forward}.pastEnd()
	if len(rows) == maxChunk {
		next, err = idTime(rows[maxChunk-1].ID)
	}
	s.span.skipTo(next)
	return rows, err
}

func (s *scan) first(rows int) string {
	return fmt.Sprintf(` ORDER BY id %s LIMIT %d`, s.span.direction(), rows)
}

// read gives from the ids between which the scan has yet to read, as $1 and $2.
func (s *scan) read(ctx context.Context, tx *tx, from string, more ...any) ([]*calllog.Row, error) {
	after, before := idsFrom(s.span.first), idsFrom(s.span.last+1)
	if s.span.forward {
		after = max(after, s.cursor)
	} else if s.cursor != "" {
		before = min(before, s.cursor)
	}
	return selectCalls(ctx, tx, s.bodies || s.filter.Grep != "", from, append([]any{after, before}, more...)...)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
