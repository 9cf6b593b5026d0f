package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/wait"
)

const (
	pollEvery = 500 * time.Millisecond
	maxBatch  = 512 << 10 // bytes of bodies; a request then fits a proxy's usual 1 MB

	// No batch outlasts the lease under which it began.
	leaseTerm    = 15 * time.Second
	batchTimeout = 10 * time.Second
	renewAfter   = 4 * time.Second

	// The longest pauses let the lease run out, so that a process with a better route or credential can try.
	maxPause     = 16 * time.Second
	maxAskedWait = 5 * time.Minute

	flushTimeout = 2 * time.Second
	storeWait    = time.Second // to release the lease, or to measure
)

// shipper runs one sink, so that a slow collector delays no other.
type shipper struct {
	config.Sink
	store  Store
	to     Sender
	log    *slog.Logger
	holder string

	flush, abort context.CancelFunc
	stopped      chan struct{}

	renewed   time.Time     // zero without the lease
	size      int           // of the next batch
	pause     time.Duration // after the last failure; 0 while all is well
	notBefore time.Time     // as the collector asked
	suspect   string        // the id of the last record that was refused alone
	refusals  int           // of that record
}

func (s *shipper) start() {
	ctx, abort := context.WithCancel(context.Background())
	open, flush := context.WithCancel(ctx)
	s.abort, s.flush, s.stopped = abort, flush, make(chan struct{})
	go func() {
		defer close(s.stopped)
		defer abort()
		defer s.to.Close()
		defer s.release()
		for open.Err() == nil {
			wait.For(open, s.round(ctx))
		}
		s.drain(ctx)
	}()
}

// round ships what it can, and returns the time until the next.
func (s *shipper) round(ctx context.Context) time.Duration {
	more, err := s.ship(ctx)
	switch {
	case ctx.Err() != nil:
		return 0
	case err != nil:
		if s.pause == 0 {
			s.log.Warn("records cannot be shipped for now, and wait in the store; calls go on", "error", err)
		}
		s.pause = min(max(2*s.pause, pollEvery), maxPause)
		return max(time.Until(s.notBefore), s.pause/2+rand.N(s.pause))
	case s.renewed.IsZero():
		retry := max(s.store.LeaseRetry(), 2*pollEvery)
		return retry + rand.N(retry)
	case s.pause != 0:
		s.pause = 0
		s.log.Info("records are shipped again")
	}
	if more {
		return 0
	}
	return pollEvery
}

// drain ends when nothing is left, or at the first failure. It waits for
// another holder, which may be leaving too, and may have seen none of our last rows.
func (s *shipper) drain(ctx context.Context) {
	for ctx.Err() == nil && time.Now().After(s.notBefore) {
		if behind, _ := s.store.CursorsBehind(ctx, s.Name); len(behind) == 0 {
			return
		}
		more, err := s.ship(ctx)
		switch {
		case err != nil:
			return
		case s.renewed.IsZero():
			wait.For(ctx, pollEvery/5)
		case !more:
			return
		}
	}
}

// ship sends one batch for each cursor that is behind, so that none starves
// the others. It does nothing while another process has the lease.
func (s *shipper) ship(ctx context.Context) (more bool, err error) {
	if held, err := s.hold(ctx); !held {
		return false, err
	}
	read, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	behind, err := s.store.CursorsBehind(read, s.Name)
	for _, c := range behind {
		if held, err := s.hold(ctx); !held {
			return false, err
		}
		left, err := s.shipBatch(ctx, c)
		if err != nil {
			return false, err
		}
		more = more || left
	}
	return more, err
}

func (s *shipper) shipBatch(ctx context.Context, c Cursor) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	records, err := s.store.RecordsAfter(ctx, c, s.size)
	if err != nil || len(records) == 0 {
		return false, err
	}
	err = s.to.Send(ctx, records)
	if len(records) == 1 {
		err = s.insist(ctx, records[0], err)
	}
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case err == nil:
		s.size = min(s.size+s.size/16+1, maxBatch)
	case !refused:
		return false, err
	case refusal.Partial:
		s.log.Warn("some records were refused for good, and are not sent again", "error", err, "first", records[0].ID, "last", records[len(records)-1].ID)
	case refusal.Smaller && len(records) > 1:
		s.size = 0
		for _, r := range records[:len(records)/2] {
			s.size += len(r.Body)
		}
		if ctx.Err() == nil {
			return true, nil
		}
		return false, err
	default:
		s.notBefore = time.Now().Add(min(refusal.After, maxAskedWait))
		return false, err
	}
	// A crash here sends the batch again.
	last := records[len(records)-1]
	c.Position, c.LastID = last.Position, last.ID
	return c.Position < c.End, s.store.SaveCursor(ctx, c)
}

// insist follows a try at a single record, so that one which can never pass does not
// hold up the rest. It gives a record up only if the collector takes a notice of that
// and then refuses the record again: one that refuses everything loses nothing.
func (s *shipper) insist(ctx context.Context, r Record, err error) error {
	if triesFor(err) == 0 {
		return err
	}
	if s.suspect != r.ID {
		s.suspect, s.refusals = r.ID, 1
		err = s.to.Send(ctx, []Record{r}) // at once, since a short run has no second round
	}
	s.refusals++
	if triesFor(err) == 0 || s.refusals < triesFor(err) {
		return err
	}
	notice := Record{Kind: Skipped, Workspace: r.Workspace, ID: "skipped-" + r.ID, Time: time.Now(),
		Body: fmt.Appendf(nil, `{"kind":%q,"uid":%q}`, r.Kind, r.ID)}
	if s.to.Send(ctx, []Record{notice}) != nil {
		return err
	}
	if err = s.to.Send(ctx, []Record{r}); triesFor(err) == 0 {
		return err
	}
	s.log.Warn("a record that the collector keeps refusing is skipped, and stays in the store", "error", err, "kind", r.Kind, "id", r.ID)
	return nil
}

func triesFor(err error) int {
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		return refusal.Tries
	}
	return 0
}

// hold takes the lease, or renews it.
func (s *shipper) hold(ctx context.Context) (held bool, err error) {
	if time.Since(s.renewed) < renewAfter {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	start := time.Now()
	if held, err = s.store.TakeLease(ctx, "sink "+s.Name, s.holder, leaseTerm); err != nil {
		return false, err
	}
	if !held {
		s.renewed = time.Time{}
		return false, nil
	}
	s.renewed = start
	err = s.store.NoteSinks(ctx, s.Sink)
	return err == nil, err
}

func (s *shipper) release() {
	if s.renewed.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	_ = s.store.ReleaseLease(ctx, "sink "+s.Name, s.holder) // or else it runs out
}
