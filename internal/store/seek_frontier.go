package store

import (
	"context"
	"database/sql"
)

// A seeker probes this many parts at first, and as many times more at each
// later go. So a common term costs the same however many parts there are.
const frontierStride = 4

// frontier is the run of parts that a seeker has yet to probe. It gives them up
// from the end where the scan begins.
type frontier struct {
	firstPart, lastPart int64
	soonest             int64 // the scan meets none of their entries before this millisecond
	stride              int64 // zero until the first survey
}

func (f *frontier) empty() bool { return f.firstPart > f.lastPart }

// survey narrows the run to the parts that reach into the span.
func (f *frontier) survey(ctx context.Context, tx *tx, s span) error {
	if f.stride == 0 {
		f.lastPart, f.stride = endOfTime, frontierStride
	}
	if f.empty() {
		return nil
	}
	var firstPart, lastPart, first, last sql.NullInt64
	err := tx.QueryRowContext(ctx, `
		SELECT min(part), max(part), min(first_ms), max(last_ms) FROM call_parts
		WHERE last_ms >= $1 AND first_ms <= $2 AND part BETWEEN $3 AND $4`,
		s.first, s.last, f.firstPart, f.lastPart).Scan(&firstPart, &lastPart, &first, &last)
	f.firstPart, f.lastPart = firstPart.Int64, lastPart.Int64
	if !lastPart.Valid {
		f.lastPart = noPart
	}
	f.soonest = span{first.Int64, last.Int64, s.forward}.next()
	return err
}

// take removes the next parts from the run. A survey must follow.
func (f *frontier) take(s span) (firstPart, lastPart int64) {
	firstPart, lastPart = f.firstPart, f.lastPart
	if s.forward {
		lastPart = min(lastPart, firstPart+f.stride-1)
		f.firstPart = lastPart + 1
	} else {
		firstPart = max(firstPart, lastPart-f.stride+1)
		f.lastPart = firstPart - 1
	}
	f.stride *= frontierStride
	return firstPart, lastPart
}
