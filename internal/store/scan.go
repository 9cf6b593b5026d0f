package store

import (
	"context"
	"fmt"
	"math"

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
	if skipped := distance(from, s.span.next()); skipped > s.reach {
		s.chunk = max(s.chunk/2, minChunk)
	} else {
		s.chunk = min(s.chunk*2, maxChunk)
	}
	if s.filter.Grep != "" {
		s.chunk = min(s.chunk, maxTextChunk)
	}

	rows, err := s.readChunk(ctx, tx)
	if err != nil {
		return nil, err
	}
	s.done = len(rows) < s.chunk
	if !s.done {
		s.cursor = rows[len(rows)-1].ID
		ms, err := idTime(s.cursor)
		if err != nil {
			return nil, err
		}
		s.reach = distance(s.span.next(), ms)
		s.span.skipTo(ms)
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

func (s *scan) readChunk(ctx context.Context, tx *tx) ([]*calllog.Row, error) {
	after, before := idsFrom(s.span.first), idsFrom(s.span.last+1)
	if s.span.forward {
		after = max(after, s.cursor)
	} else if s.cursor != "" {
		before = min(before, s.cursor)
	}
	return selectCalls(ctx, tx, s.bodies || s.filter.Grep != "",
		fmt.Sprintf(`WHERE id > $1 AND id < $2 ORDER BY id %s LIMIT %d`, s.span.direction(), s.chunk), after, before)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
