package calllog

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// limits bound a recorder's memory and disk.
type limits struct {
	waiting int   // rows in memory
	segment int64 // bytes in one file
	journal int64 // bytes in all
}

var defaultLimits = limits{waiting: 5000, segment: 4 << 20, journal: 1 << 30}

// queue holds the rows that are recorded and not yet stored.
type queue struct {
	limits  limits
	journal journal
	full    atomic.Bool // see noteFull

	mu      sync.Mutex // guards the rest
	notFull sync.Cond  // signalled when held falls or the store goes down

	open   *segment   // nil until a row needs one
	sealed []*segment // oldest first
	loose  []*Row     // rows that the journal could not take
	held   int        // the weight of the rows in memory: copies and loose ones
	down   bool       // the store failed or stalled, and has not worked since
	closed bool

	stats      Stats
	journalErr error // why the latest loose or lost row is not in the journal
}

// push journals rows, and returns how many are in memory now.
func (q *queue) push(rows []*Row, lines []byte) (held int) {
	withSealed := rows[0].withSealed(lines)
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.held >= q.limits.waiting && !q.down && !q.closed {
		q.notFull.Wait()
	}
	switch err := q.appendRows(rows, lines, withSealed); {
	case err == nil:
		if !q.down && len(q.open.rows) == q.open.count-len(rows) {
			q.open.rows = append(q.open.rows, rows...)
			q.held += weigh(rows...)
		}
		q.stats.Queued += len(rows)
	case q.mayHold(rows):
		q.journalErr = err
		q.loose = append(q.loose, rows...)
		q.held += len(rows)
		q.stats.Queued += len(rows)
	default:
		q.journalErr = err
		q.stats.Lost += int64(len(rows))
	}
	if q.down {
		q.noteFull()
	}
	if q.closed { // a straggler, for the next process to take in
		q.seal()
		q.journal.release()
	}
	return q.held
}

// noteFull stops calls while there is still room for the rows of those in flight.
func (q *queue) noteFull() {
	q.full.Store(q.down && (len(q.loose) >= q.limits.waiting || q.stats.JournalBytes >= q.limits.journal/32*31))
}

// mayHold keeps memory past the limit for calls that have run, of which no more are let through.
func (q *queue) mayHold(rows []*Row) bool {
	ran := slices.ContainsFunc(rows, func(r *Row) bool { return r.Run > 0 })
	return !q.closed && (q.held < q.limits.waiting || ran && q.held < 8*q.limits.waiting)
}

// weigh counts rows, and sealed bodies as the rows that would fit in their memory.
func weigh(rows ...*Row) (weight int) {
	const rowBytes = 8 << 10
	for _, row := range rows {
		weight += 1 + len(row.Sealed)/rowBytes
	}
	return weight
}

// appendRows gives up a row's sealed bodies once the journal is half full, so that they cost no row its place.
func (q *queue) appendRows(rows []*Row, lines, withSealed []byte) error {
	if withSealed != nil {
		if q.stats.JournalBytes < q.limits.journal/2 && q.append(withSealed, 1) == nil {
			return nil
		}
		rows[0].Sealed = nil
		q.stats.SealedLost++
	}
	return q.append(lines, len(rows))
}

func (q *queue) append(lines []byte, rows int) (err error) {
	if q.stats.JournalBytes+int64(len(lines)) > q.limits.journal {
		return fmt.Errorf("the journal has reached its limit of %d MiB", q.limits.journal>>20)
	}
	if q.open != nil && q.open.size >= q.limits.segment {
		q.seal()
	}
	if q.open == nil {
		if q.open, err = q.journal.newSegment(); err != nil {
			return err
		}
	}
	if err := q.open.append(lines, rows); err != nil {
		return err
	}
	q.stats.JournalBytes += int64(len(lines))
	return nil
}

func (q *queue) seal() {
	if q.open == nil {
		return
	}
	if q.open.isGone() {
		q.journalErr = cmp.Or(q.journal.rescue(q.open), q.journalErr)
	}
	q.open.seal()
	if q.open.count > 0 {
		q.sealed = append(q.sealed, q.open)
	} else {
		os.Remove(q.open.path)
	}
	q.open = nil
}

// cut ends the open segment, so that its rows can be stored. It makes the next
// one itself, to keep that off the path of a call. With the store down it cuts
// only to have something to try, or each try would leave a small file.
func (q *queue) cut() {
	q.mu.Lock()
	due := q.open != nil && q.open.count > 0 && (!q.down || len(q.sealed) == 0 || q.open.isGone())
	q.mu.Unlock()
	if !due {
		return
	}
	next, _ := q.journal.newSegment() // push tries again, and keeps the error
	q.mu.Lock()
	defer q.mu.Unlock()
	q.seal()
	q.open = next
}

// work is rows to store: those of a segment, or with none, the oldest loose ones.
type work struct {
	segment *segment
	rows    []*Row // nil when they must be read from the segment
}

// next returns all that is in memory and one segment that is not. So new rows
// do not wait behind a backlog, and the backlog shrinks whatever the load.
func (q *queue) next() []work {
	q.cut()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.down {
		q.spill()
	}
	var all []work
	// A batch at a time, so that a failure does not count stored rows as lost.
	for rows := range slices.Chunk(slices.Clone(q.loose), batchRows) {
		all = append(all, work{rows: rows})
	}
	for _, s := range q.sealed {
		if s.inMemory() {
			all = append(all, work{s, s.rows})
		}
	}
	if i := slices.IndexFunc(q.sealed, func(s *segment) bool { return !s.inMemory() }); i >= 0 {
		all = append(all, work{segment: q.sealed[i]})
	}
	return all
}

// spill moves loose rows to a journal that has room again.
func (q *queue) spill() {
	for len(q.loose) > 0 && q.append(q.loose[0].appendLine(nil), 1) == nil {
		q.loose = q.loose[1:]
		q.held--
	}
	q.noteFull()
}

// done drops work that is committed, but for any rows that never could be.
func (q *queue) done(w work, stored int) {
	count := len(w.rows)
	if w.segment != nil {
		os.Remove(w.segment.path) // if it stays, its rows are only offered again
		count = w.segment.count
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.segment != nil {
		q.sealed = slices.DeleteFunc(q.sealed, func(s *segment) bool { return s == w.segment })
		q.held -= weigh(w.segment.rows...)
		q.stats.JournalBytes -= w.segment.size
	} else {
		q.loose = slices.Delete(q.loose, 0, count)
		q.held -= count
	}
	q.stats.Queued -= count
	q.stats.Stored += int64(stored)
	q.stats.Lost += int64(count - stored)
	q.down = false
	q.noteFull()
	q.notFull.Broadcast()
}

// storeDown stops calls from waiting, and frees the rows that the journal has.
func (q *queue) storeDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.sealed {
		s.rows = nil
	}
	if q.open != nil {
		q.open.rows = nil
	}
	q.down, q.held = true, len(q.loose)
	q.noteFull()
	q.notFull.Broadcast()
}

// close gives the journal up, after offering it the loose rows once more.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, row := range q.loose {
		if err := q.append(row.appendLine(nil), 1); err != nil {
			q.journalErr = err
			q.stats.Queued--
			q.stats.Lost++
		}
	}
	q.seal()
	q.journal.release()
	q.loose, q.closed = nil, true
	q.notFull.Broadcast()
}

func (q *queue) snapshot() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := q.stats
	stats.StoreDown = q.down
	return stats
}

// takeJournalErr returns the journal's latest failure, once.
func (q *queue) takeJournalErr() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.journalErr
	q.journalErr = nil
	return err
}
