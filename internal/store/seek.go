package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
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

// seeker finds the milliseconds in which any of its terms occurs.
type seeker struct {
	terms    []term
	heads    []head // one for each term in each probed part that still has it
	unprobed frontier
}

// head is the term's next occurrence in one part, unless the scan has passed it.
type head struct{ part, ms int64 }

// noPart marks an occurrence that is known without the index.
const noPart = -1

// seekAll moves the span to the next millisecond that has every seeker's term.
// It gives up early, at no loss but of speed, where the terms keep missing each
// other: reading rows is then the quicker way on.
func seekAll(ctx context.Context, tx *tx, seekers []*seeker, s *span) (found bool, err error) {
	const rounds = 4
	for range rounds {
		start := s.next()
		for _, k := range seekers {
			if found, err := k.seek(ctx, tx, s); !found || err != nil {
				return false, err
			}
		}
		if s.next() == start {
			break
		}
	}
	return true, nil
}

func (k *seeker) seek(ctx context.Context, tx *tx, s *span) (found bool, err error) {
	if err = k.renew(ctx, tx, *s); err == nil && k.unprobed.stride == 0 {
		err = k.unprobed.survey(ctx, tx, *s)
	}
	for err == nil && !k.unprobed.empty() && (len(k.heads) == 0 || s.order(k.unprobed.soonest, k.nearest(*s)) < 0) {
		firstPart, lastPart := k.unprobed.take(*s)
		if err = k.probe(ctx, tx, *s, firstPart, lastPart); err == nil {
			err = k.unprobed.survey(ctx, tx, *s)
		}
	}
	if err != nil || len(k.heads) == 0 {
		return false, err
	}
	s.skipTo(k.nearest(*s))
	return !s.empty(), nil
}

func (k *seeker) nearest(s span) int64 {
	return slices.MinFunc(k.heads, func(a, b head) int { return s.order(a.ms, b.ms) }).ms
}

func (s span) passed(h head) bool { return s.order(h.ms, s.next()) < 0 }

// renew replaces the heads that the scan has passed.
func (k *seeker) renew(ctx context.Context, tx *tx, s span) error {
	firstPart, lastPart := int64(endOfTime), int64(noPart)
	for _, h := range k.heads {
		if h.part != noPart && s.passed(h) {
			firstPart, lastPart = min(firstPart, h.part), max(lastPart, h.part)
		}
	}
	k.heads = slices.DeleteFunc(k.heads, func(h head) bool { return s.passed(h) || firstPart <= h.part && h.part <= lastPart })
	if firstPart > lastPart {
		return nil
	}
	return k.probe(ctx, tx, s, firstPart, lastPart)
}

// probe adds the heads of a range of parts.
func (k *seeker) probe(ctx context.Context, tx *tx, s span, firstPart, lastPart int64) error {
	for _, t := range k.terms {
		if err := k.probeTerm(ctx, tx, s, t, firstPart, lastPart); err != nil {
			return err
		}
	}
	return nil
}

func (k *seeker) probeTerm(ctx context.Context, tx *tx, s span, t term, firstPart, lastPart int64) error {
	rows, err := tx.QueryContext(ctx, `
		SELECT part, (
			SELECT ms FROM call_terms t WHERE t.part = p.part AND term = $1 AND ms BETWEEN $2 AND $3
			ORDER BY ms `+s.direction()+` LIMIT 1
		) FROM call_parts p WHERE last_ms >= $2 AND first_ms <= $3 AND part BETWEEN $4 AND $5`,
		int64(t), s.first, s.last, firstPart, lastPart)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var part int64
		var ms sql.NullInt64
		if err := rows.Scan(&part, &ms); err != nil {
			return err
		}
		if ms.Valid {
			k.heads = append(k.heads, head{part, ms.Int64})
		}
	}
	return rows.Err()
}

func (s span) direction() string {
	if s.forward {
		return "ASC"
	}
	return "DESC"
}
