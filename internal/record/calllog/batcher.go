package calllog

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	batchDelay = 50 * time.Millisecond // a row waits this long for others
	stallAfter = time.Second           // a store that takes longer over one batch is not working
	firstRetry = 100 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// batch moves rows to the store until Close, and then moves the rest.
func (r *Recorder) batch(ctx context.Context) {
	retry := firstRetry
	for r.closing.Err() == nil {
		select {
		case <-r.arrived:
			r.pause(batchDelay, r.filled)
		case <-r.closing.Done():
			continue
		}
		err := r.flush(ctx)
		r.report(reportEvery)
		if r.Stats().Queued > 0 {
			signal(r.arrived)
		}
		if err == nil {
			retry = firstRetry
			continue
		}
		r.pause(retry, nil)
		retry = min(2*retry, lastRetry)
	}
	for r.Stats().Queued > 0 && ctx.Err() == nil && r.flush(ctx) == nil {
	}
}

func (r *Recorder) pause(d time.Duration, orUntil <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-orUntil:
	case <-r.closing.Done():
	}
}

// flush is one round of storing. After an error nothing has been dropped that
// was not committed.
func (r *Recorder) flush(ctx context.Context) error {
	select {
	case <-r.filled: // this round takes those rows
	default:
	}
	store := watchedStore{r.options.Store, r.queue.storeDown}
	for _, w := range r.queue.next() {
		var t tally
		var err error
		if w.rows != nil {
			t, err = insertRows(ctx, store, w.rows)
		} else {
			t, err = insertSegment(ctx, store, w.segment.path)
			signal(r.filled) // there may be more of the backlog
		}
		if errors.Is(err, errSegmentGone) {
			t.cause, err = err, nil
		}
		r.trouble.noteStore(err)
		if err != nil {
			r.queue.storeDown()
			return err
		}
		r.trouble.cause = cmp.Or(t.cause, r.trouble.cause)
		r.queue.done(w, t.stored)
	}
	return nil
}

// watchedStore tells of a batch that is taking too long, and lets it go on.
type watchedStore struct {
	Store
	stalled func()
}

func (s watchedStore) InsertCalls(ctx context.Context, workspace string, rows []*Row) error {
	defer time.AfterFunc(stallAfter, s.stalled).Stop()
	return s.Store.InsertCalls(ctx, workspace, rows)
}
