package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// streamRoom is how much may wait for a caller before only answers are added.
const streamRoom = 4 << 20

var (
	errBehind = errors.New("the caller does not read its stream")
	errNoRoom = fmt.Errorf("%w: there is no room for the answers to a batch", guard.ErrTooLarge)
)

// stream holds what a child has sent for one HTTP response. Adding never
// waits, so a slow caller holds up nobody else while there is Room.
type stream struct {
	events bool // the caller accepts SSE
	wake   chan struct{}

	// These belong to the reader.
	unread []byte
	leave  func()

	mu       sync.Mutex // guards the rest
	queue    []wire.Frame
	size     int
	answered int64 // bytes
	owed     int   // answers; the stream ends with the last
	room     share // of the answers, until Close
	err      error // why nothing more will come, which is io.EOF if all is well
}

func newStream(events bool, owed int) *stream {
	return &stream{events: events, owed: owed, wake: make(chan struct{}, 1)}
}

// offer adds a message that is not an answer, and reports whether it could.
func (s *stream) offer(f wire.Frame) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.events || s.err != nil || s.size > streamRoom {
		return false
	}
	s.add(f)
	return true
}

// answer adds one, and takes over its room. A batch cannot wait for room between
// its answers, since batches would wait for each other. It fails, and holds no calls.
func (s *stream) answer(f wire.Frame, room *share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return
	}
	first := s.answered == 0
	s.answered += int64(len(f.Raw))
	s.room.absorb(room)
	switch s.owed--; {
	case !first && s.answered > wire.MaxFrame: // a batch is one message too
		s.fail(guard.ErrTooLarge)
	case s.owed == 0:
		s.err, s.room.overdraws, room.overdraws = io.EOF, room.overdraws, false
		s.add(f)
	case s.room.grow(s.answered) && s.room.withinRoom():
		s.add(f)
	default:
		s.fail(errNoRoom)
	}
}

func (s *stream) fail(err error) {
	s.queue, s.err = nil, err
	s.room.release()
	s.signal()
}

func (s *stream) add(f wire.Frame) {
	s.queue, s.size = append(s.queue, f), s.size+len(f.Raw)
	s.signal()
}

// end lets the caller read what is queued, and then gives it err.
func (s *stream) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.signal()
}

func (s *stream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// await returns the queue once ready likes it or the stream has ended.
func (s *stream) await(ready func([]wire.Frame) bool) ([]wire.Frame, error) {
	for ; ; <-s.wake {
		s.mu.Lock()
		queue, err := s.queue, s.err
		if err != nil || ready(queue) {
			s.queue, s.size = nil, 0
			s.mu.Unlock()
			return queue, err
		}
		s.mu.Unlock()
	}
}

// attach ties the stream to its caller. left runs once, when the caller is done or gone.
func (s *stream) attach(ctx context.Context, left func()) {
	once := sync.OnceFunc(left)
	release := context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)); once() })
	s.leave = func() { release(); s.end(io.ErrClosedPipe); once() }
}

func isNotAnswer(f wire.Frame) bool { return !f.IsResponse() }

// respond waits until it is known whether answers are all that the child sends.
// If so the response is JSON, and comes with its first answer. Otherwise it is SSE.
func (s *stream) respond(batch bool) (first wire.Frame, response *http.Response, err error) {
	mixed := func(queue []wire.Frame) bool { return slices.ContainsFunc(queue, isNotAnswer) }
	queue, err := s.await(mixed)
	if mixed(queue) || len(queue) == 0 && errors.Is(err, io.EOF) {
		s.encode(queue)
		return first, eventResponse(s), nil
	}
	if s.leave(); !errors.Is(err, io.EOF) {
		s.Close()
		return first, nil, err
	}
	if s.unread = queue[0].Raw; batch {
		answers := make([][]byte, len(queue))
		for i, answer := range queue {
			answers[i] = answer.Raw
		}
		s.unread = wire.Batch(answers)
	}
	return queue[0], newResponse(http.StatusOK, typeJSON, s, len(s.unread)), nil
}

func (s *stream) encode(queue []wire.Frame) {
	for _, f := range queue {
		s.unread = wire.AppendEvent(s.unread, f.Raw)
	}
}

func (s *stream) Read(b []byte) (int, error) {
	if len(s.unread) == 0 {
		queue, err := s.await(func(queue []wire.Frame) bool { return len(queue) > 0 })
		if len(queue) == 0 {
			return 0, err
		}
		s.encode(queue)
	}
	n := copy(b, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		s.unread = nil // or it would hold what has been read
	}
	return n, nil
}

func (s *stream) Close() error {
	s.leave()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room.release()
	return nil
}
