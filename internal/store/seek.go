package store

import (
	"cmp"
	"context"
	"fmt"
)

// span is the milliseconds that a scan has yet to cover, ends included.
type span struct {
	first, last int64
	forward     bool
}

func (s span) empty() bool { return s.first > s.last }

// next is the millisecond that the scan reads next.
func (s span) next() int64 {
	if s.forward {
		return s.first
	}
	return s.last
}

// order compares two milliseconds by when the scan reaches them.
func (s span) order(a, b int64) int {
	if s.forward {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

// skipTo never goes back.
func (s *span) skipTo(ms int64) {
	if s.forward {
		s.first = max(s.first, ms)
	} else {
		s.last = min(s.last, ms)
	}
}

const (
	// seekBatch is how many of a term's milliseconds one statement reads.
	seekBatch = 64
	// maxRest bounds how many seeks in a row a common term sits out.
	maxRest = 15
)

// seeker finds the milliseconds in which any of its terms occurs.
type seeker []*postings

// postings reads ahead of a scan where one term occurs. It holds nothing
// about parts, so those may be merged meanwhile.
type postings struct {
	term  term
	ahead []int64 // in the scan's order; all that there are, up to unread
	// unread is the span that has yet to be read. It is nil before the first read.
	unread *span
	window int64 // how many milliseconds the next read covers, which keeps it to the nearby parts

	// A batch that the scan outruns was not worth a statement, so the next is put off.
	seeks, rest, resting int
}

// seekAll moves the span to the next millisecond that may have every seeker's term.
// It gives up early, at no loss but of speed, where the terms keep missing each other.
func seekAll(ctx context.Context, tx *tx, seekers []seeker, s *span) (found bool, err error) {
	for round, agreed := 0, 0; round < 4*seekBatch && agreed < len(seekers); round++ {
		from := s.next()
		nearest := s.pastEnd()
		for _, p := range seekers[round%len(seekers)] {
			ms, err := p.seek(ctx, tx, *s)
			if err != nil {
				return false, err
			}
			if s.order(ms, nearest) < 0 {
				nearest = ms
			}
		}
		if s.skipTo(nearest); s.empty() {
			return false, nil
		}
		if agreed++; nearest != from {
			agreed = 1
		}
	}
	return true, nil
}

// sparsestAhead returns the next few milliseconds of the rarest term that every match must have, as far as they have been read.
func sparsestAhead(seekers []seeker, s span) (times []int64) {
	for _, k := range seekers {
		ahead := k[0].ahead[:min(len(k[0].ahead), seekBatch/4)]
		if len(k) == 1 && len(ahead) > 1 && ahead[0] == s.next() && (times == nil || s.order(ahead[len(ahead)-1], times[len(times)-1]) > 0) {
			times = ahead
		}
	}
	return times
}

// seek returns a millisecond before which the span does not have the term.
func (p *postings) seek(ctx context.Context, tx *tx, s span) (ms int64, err error) {
	if p.unread == nil {
		p.unread, p.window, p.seeks = new(s), endOfTime, seekBatch
	}
	p.unread.skipTo(s.next())
	for {
		for len(p.ahead) > 0 && s.order(p.ahead[0], s.next()) < 0 {
			p.ahead = p.ahead[1:]
		}
		switch {
		case len(p.ahead) > 0:
			p.seeks++
			return p.ahead[0], nil
		case p.unread.empty():
			return s.pastEnd(), nil
		case p.seeks < seekBatch/8 && p.resting < p.rest:
			p.resting++
			return s.next(), nil
		}
		if p.rest = min(2*p.rest+1, maxRest); p.seeks >= seekBatch/8 {
			p.rest = 0
		}
		p.seeks, p.resting = 0, 0
		for len(p.ahead) == 0 && !p.unread.empty() {
			if err := p.read(ctx, tx); err != nil {
				return 0, err
			}
		}
	}
}

func (p *postings) read(ctx context.Context, tx *tx) (err error) {
	s := *p.unread
	if s.forward {
		s.last = min(s.last, s.first+p.window)
	} else {
		s.first = max(s.first, s.last-p.window)
	}
	const parts = `SELECT part FROM call_parts WHERE last_ms >= $2 AND first_ms <= $3`
	nearest := fmt.Sprintf(` ORDER BY ms %s LIMIT %d`, s.direction(), seekBatch)
	wanted := ` AND term = $1 AND ms BETWEEN $2 AND $3` + nearest
	p.ahead, err = queryAll(ctx, tx, scanOne[int64], tx.pick( // either leaves each part after a batch at most
		`SELECT ms FROM call_terms WHERE part IN (`+parts+`)`+wanted,
		`SELECT ms FROM (`+parts+`) p, LATERAL (SELECT ms FROM call_terms WHERE part = p.part`+wanted+`) t`+nearest,
	), int64(p.term), s.first, s.last)
	if len(p.ahead) == seekBatch {
		end := p.ahead[seekBatch-1]
		s.first, s.last, p.window = end, end, 4*distance(p.ahead[0], end)+seekBatch
	} else {
		p.window = min(16*p.window, endOfTime)
	}
	p.unread.skipTo(s.pastEnd())
	return err
}

// pastEnd is the millisecond after the last that the scan reaches.
func (s span) pastEnd() int64 {
	if s.forward {
		return s.last + 1
	}
	return s.first - 1
}

func (s span) direction() string {
	if s.forward {
		return "ASC"
	}
	return "DESC"
}
