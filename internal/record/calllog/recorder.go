package calllog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	closeTimeout     = 5 * time.Second
	closeTimeoutDown = time.Second // when the store was already down
	maxStaged        = 64          // rows
	stagedWait       = 10 * time.Millisecond
)

// Options says where a Recorder writes.
type Options struct {
	Journals string // the folder
	StoreID  string // tells this store's journals from others'
	Store    Store
	JSONL    string       // a file that also gets every row; optional
	Log      *slog.Logger // hears of trouble; optional
	Brief    bool         // somebody waits for this process to end, so Close waits little for the store
}

// Stats counts one Recorder's rows.
type Stats struct {
	Queued       int   // recorded, and not yet stored
	JournalBytes int64 // the size of those
	Stored       int64
	Lost         int64 // neither the journal nor the store could hold them
	JSONLMissed  int64 // the jsonl file could not take them
	SealedLost   int64 // the journal had no room for their sealed bodies
	StoreDown    bool
}

// Recorder takes rows through this process's journal into the store.
type Recorder struct {
	options Options
	queue   queue
	jsonl   *jsonlFile // nil without one
	trouble trouble

	staging  sync.Mutex // guards staged
	staged   []*Row
	flushing sync.Mutex // held until flushed is written
	flushed  []*Row
	overdue  *time.Timer

	arrived chan struct{} // there is a row
	filled  chan struct{} // there is a whole batch
	closing context.Context
	close   func() error
}

// Open starts a recorder. It does not touch the store, and fails only if the
// jsonl file cannot be opened.
func Open(o Options) (*Recorder, error) { return open(o, defaultLimits) }

func open(o Options, l limits) (*Recorder, error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Store = timedStore{o.Store, backgroundTimeout}
	r := &Recorder{
		options: o,
		queue:   queue{limits: l, journal: journal{dir: o.Journals, prefix: storePrefix(o.Journals, o.StoreID)}},
		trouble: trouble{log: o.Log},
		arrived: make(chan struct{}, 1),
		filled:  make(chan struct{}, 1),
	}
	r.queue.notFull.L = &r.queue.mu
	r.overdue = time.AfterFunc(stagedWait, r.Flush)
	if o.JSONL != "" {
		r.jsonl = &jsonlFile{path: o.JSONL}
		if err := r.jsonl.open(); err != nil {
			return nil, fmt.Errorf("open the jsonl file: %w", err)
		}
	}

	storing, abort := context.WithCancel(context.Background())
	closing, beginClose := context.WithCancel(storing)
	r.closing = closing
	var wg sync.WaitGroup
	wg.Go(func() { r.batch(storing) })
	wg.Go(func() { r.adopt(closing) })
	r.close = sync.OnceValue(func() error {
		defer abort()
		defer time.AfterFunc(r.patience(), abort).Stop()
		r.Flush()
		beginClose()
		r.overdue.Stop()
		wg.Wait()
		return r.finish()
	})
	return r, nil
}

var lines = sync.Pool{New: func() any { return new([]byte) }}

// Record returns once the row is in the journal and the jsonl file, where the
// death of this process cannot take it. It waits only while a working store is
// 5,000 rows behind. It never fails: a row that nothing can hold is counted
// and logged. The caller must not change the row afterwards.
func (r *Recorder) Record(row *Row) { r.write(row) }

// Stage is Record for a caller that calls Flush before the row's answer leaves,
// so that answers which leave together share one write. A row whose answer
// cannot leave is written after stagedWait.
func (r *Recorder) Stage(row *Row) {
	if row.Sealed != nil { // too large to gain by it
		r.Flush()
		r.write(row)
		return
	}
	r.staging.Lock()
	r.staged = append(r.staged, row)
	staged := len(r.staged)
	r.staging.Unlock()
	if staged >= maxStaged {
		r.Flush()
	} else if staged == 1 {
		r.overdue.Reset(stagedWait)
	}
}

// Flush returns once every row that was staged before it is recorded.
func (r *Recorder) Flush() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.staging.Lock()
	r.staged, r.flushed = r.flushed[:0], r.staged
	r.staging.Unlock()
	if len(r.flushed) > 0 {
		r.write(r.flushed...)
		clear(r.flushed)
	}
}

// write takes a row with sealed bodies only by itself.
func (r *Recorder) write(rows ...*Row) {
	text := lines.Get().(*[]byte)
	defer lines.Put(text)
	*text = (*text)[:0]
	for _, row := range rows {
		*text = row.appendLine(*text)
	}
	held := r.queue.push(rows, *text)
	if r.jsonl != nil {
		r.jsonl.append(*text, len(rows))
	}
	signal(r.arrived)
	if held >= batchRows {
		signal(r.filled)
	}
}

func (r *Row) appendLine(b []byte) []byte { return append(r.AppendJSON(b, true), '\n') }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Full reports that the store is down and no more rows can be kept, so no call may start.
func (r *Recorder) Full() bool { return r.queue.full.Load() }

// Stats returns the present counts.
func (r *Recorder) Stats() Stats {
	stats := r.queue.snapshot()
	if r.jsonl != nil {
		stats.JSONLMissed = r.jsonl.missed.Load()
	}
	return stats
}

// Close stores what is waiting, for five seconds at most. What it cannot store
// stays in the journal for the next process, which is logged and is no error.
// It fails if any row was ever lost.
func (r *Recorder) Close() error { return r.close() }

func (r *Recorder) patience() time.Duration {
	if r.options.Brief || r.Stats().StoreDown {
		return closeTimeoutDown
	}
	return closeTimeout
}

func (r *Recorder) finish() (err error) {
	r.queue.close()
	if r.jsonl != nil {
		err = r.jsonl.close()
	}
	r.report(0)
	stats := r.Stats()
	if stats.Queued > 0 {
		r.options.Log.Warn("rows stay in the journal until the next decklog command can store them", "rows", stats.Queued)
	}
	if stats.Lost > 0 {
		err = errors.Join(err, fmt.Errorf("%d rows of the call log were lost", stats.Lost))
	}
	return err
}
