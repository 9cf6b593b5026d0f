package stdio

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/wire"
)

const (
	maxQueuedBytes = 256 << 20
	// orderWait is how long a message waits for a change ahead of it to be synced.
	// Past that the store is in trouble, and reads go first.
	orderWait = time.Second
	maxIdle   = 64 // workers
)

// queue runs the client's messages one at a time, so they reach the server in the
// order they came. Most never wait, and cost no goroutine. One that must wait keeps
// the worker that it is on and starts another, which is how concurrent changes come
// to share a commit.
type queue struct {
	tasks   chan *task
	bytes   *semaphore.Weighted
	workers sync.WaitGroup
	idle    atomic.Int32
	turn    chan struct{} // wakes an idle worker, whose stack has already grown
	closed  chan struct{}
	// last is closed when the newest task that waits for a commit has been sent or
	// refused. Only the current worker touches it.
	last chan struct{}
}

// task is an exchange and its place in the queue.
type task struct {
	relay.Exchange
	queue       *queue
	size        int64
	handedOver  bool // another worker runs the tasks behind it
	ahead, done chan struct{}
}

func newQueue() *queue {
	q := &queue{tasks: make(chan *task, relay.MaxOpen), bytes: semaphore.NewWeighted(maxQueuedBytes), turn: make(chan struct{}), closed: make(chan struct{})}
	q.workers.Go(q.work)
	return q
}

// add waits only while the worker is stuck behind a full queue.
func (q *queue) add(t *task, f wire.Frame) {
	t.queue = q
	if !f.IsRequest() { // the relay bounds those
		t.size = int64(len(f.Raw))
		_ = q.bytes.Acquire(context.Background(), t.size) // only a context can fail it
	}
	q.tasks <- t
}

func (q *queue) close() {
	close(q.tasks)
	close(q.closed)
	q.workers.Wait()
}

func (q *queue) work() {
	for t := range q.tasks {
		if t.size > 0 {
			q.bytes.Release(t.size)
		}
		t.ahead, t.Waiting, t.Ordered = q.last, t.handOver, t.awaitThoseAhead
		t.Run()
		if t.done != nil {
			close(t.done)
		}
		if t.handedOver && !q.awaitTurn() {
			return
		}
	}
}

// awaitTurn reports whether a worker that has handed the queue over has it again.
func (q *queue) awaitTurn() bool {
	defer q.idle.Add(-1)
	if q.idle.Add(1) > maxIdle {
		return false
	}
	select {
	case <-q.turn:
		return true
	case <-q.closed:
		return false
	}
}

// handOver lets the queue move on. A task that waits for a commit keeps its place.
func (t *task) handOver(reason guard.Wait) {
	if t.handedOver {
		return
	}
	t.handedOver = true
	if reason == guard.ForCommit {
		t.done = make(chan struct{})
		t.queue.last = t.done
	}
	select {
	case t.queue.turn <- struct{}{}:
	default:
		t.queue.workers.Go(t.queue.work)
	}
}

func (t *task) awaitThoseAhead() {
	if t.ahead == nil {
		return
	}
	select {
	case <-t.ahead:
		return
	default:
	}
	t.handOver(guard.ForCommit)
	select {
	case <-t.ahead:
	case <-time.After(orderWait):
	}
}
