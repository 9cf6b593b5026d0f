// Package sink ships a store's rows, audit entries and checkpoints to
// collectors, at least once. It reads only the store, so no call waits for it.
package sink

import (
	"context"
	"crypto/rand"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Kind is what a record is.
type Kind string

// The kinds.
const (
	Call       Kind = "call"
	Entry      Kind = "entry"
	Checkpoint Kind = "checkpoint"
	Skipped    Kind = "skipped" // stands in for a record that the collector will not take
)

// Record is one thing to ship.
type Record struct {
	Kind      Kind
	Workspace string
	Position  int64  // in the order of storing
	ID        string // the same on every delivery, from any copy of the store
	Time      time.Time
	Body      []byte
	Row       *calllog.Row // of a Call
}

// Cursor is how far a sink has come through the calls, or through one
// workspace's entries or checkpoints.
type Cursor struct {
	Sink      string
	Kind      Kind
	Workspace string
	Position  int64  // of the last record delivered
	LastID    string // of the same
	End       int64  // the newest position when the cursor was read
}

// Store is what sinks read, in every workspace, and where they keep their cursors.
type Store interface {
	TakeLease(ctx context.Context, name, holder string, term time.Duration) (bool, error)
	ReleaseLease(ctx context.Context, name, holder string) error
	// LeaseRetry is the least time between two tries at a lease that another has.
	LeaseRetry() time.Duration

	// NoteSinks has retention wait for these sinks.
	NoteSinks(ctx context.Context, sinks ...config.Sink) error
	// CursorsBehind returns those of a sink's cursors that are not at their end.
	CursorsBehind(ctx context.Context, sink string) ([]Cursor, error)
	// RecordsAfter returns the next records, up to the one that brings their bodies to size bytes.
	RecordsAfter(ctx context.Context, c Cursor, size int) ([]Record, error)
	SaveCursor(ctx context.Context, c Cursor) error
	// SinkLag returns the age of the oldest record that a sink lacks, or 0.
	SinkLag(ctx context.Context, sink string) (time.Duration, error)
}

// Sender reaches one collector.
type Sender interface {
	// Send makes one try. Its error holds no credential, and may be a *Refusal.
	Send(ctx context.Context, records []Record) error
	Close()
}

// Refusal is a failure with advice on what to do next.
type Refusal struct {
	Cause   error
	After   time.Duration // the least wait that the collector asks for
	Smaller bool          // a smaller batch may pass
	Tries   int           // so many of these show that a record will never pass; 0 if they show nothing
	Partial bool          // the rest was accepted, and the batch must not be sent again
}

func (r *Refusal) Error() string { return r.Cause.Error() }

// Shippers runs the sinks of the configuration in force. With none it runs nothing.
type Shippers struct {
	store Store
	dial  func(config.Sink) Sender
	log   *slog.Logger

	mu       sync.Mutex // guards the rest
	running  []*shipper
	lags     map[string]time.Duration
	measured time.Time
}

// New returns Shippers with no sink yet.
func New(s Store, dial func(config.Sink) Sender, log *slog.Logger) *Shippers {
	return &Shippers{store: s, dial: dial, log: log}
}

// Configure stops the sinks that were changed or dropped, and starts the new ones.
func (ss *Shippers) Configure(sinks []config.Sink) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.running = slices.DeleteFunc(ss.running, func(s *shipper) bool {
		if slices.ContainsFunc(sinks, s.is) {
			return false
		}
		s.abort()
		<-s.stopped
		return true
	})
	for _, c := range sinks {
		if !slices.ContainsFunc(ss.running, func(s *shipper) bool { return s.is(c) }) {
			s := &shipper{Sink: c, store: ss.store, to: ss.dial(c), log: ss.log.With("sink", c.Name), holder: rand.Text(), size: maxBatch}
			s.start()
			ss.running = append(ss.running, s)
		}
	}
}

func (s *shipper) is(c config.Sink) bool { return reflect.DeepEqual(s.Sink, c) }

// Close ships what is left, for flushTimeout at most. A later process sends the rest.
func (ss *Shippers) Close() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.running {
		s.flush()
		defer time.AfterFunc(flushTimeout, s.abort).Stop()
	}
	for _, s := range ss.running {
		<-s.stopped
	}
	ss.running = nil
}

// Lags returns each sink's lag, whichever process ships it, unless the store
// cannot say. Anyone may scrape, so the store is asked at most once in pollEvery.
func (ss *Shippers) Lags() map[string]time.Duration {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if time.Since(ss.measured) < pollEvery {
		return ss.lags
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	ss.lags = map[string]time.Duration{}
	for _, s := range ss.running {
		if lag, err := ss.store.SinkLag(ctx, s.Name); err == nil {
			ss.lags[s.Name] = lag
		}
	}
	ss.measured = time.Now()
	return ss.lags
}
