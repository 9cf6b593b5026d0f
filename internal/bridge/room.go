package bridge

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

const (
	// Messages from servers past smallResult share RoomSize, until the client has them.
	smallResult = 256 << 10
	RoomSize    = 128 << 20
	roomPoll    = 10 * time.Millisecond
)

// Room bounds the large messages on their way to clients. When it is full a
// message waits at its server, since its tool has run and must not be failed.
type Room struct {
	used atomic.Int64
	// One message may go past the bound, or those that are half read would wait for each other.
	overdrawn atomic.Bool
}

// Use takes more bytes, or gives them back, and says how the room then stands.
func (r *Room) Use(more int64) (used int64, overdrawn bool) {
	return r.used.Add(more), r.overdrawn.Load()
}

// share is the room that one message has taken.
type share struct {
	room      *Room
	bytes     int64
	overdraws bool
}

// move hands the share to a new owner.
func (s *share) move() (moved share) {
	moved, *s = *s, share{room: s.room}
	return moved
}

func (s *share) release() {
	held := s.move()
	if held.bytes > 0 {
		held.room.Use(-held.bytes)
	}
	if held.overdraws {
		held.room.overdrawn.Store(false)
	}
}

// Meter reads a server's messages, each as far as there is room for it.
type Meter struct {
	ctx    context.Context
	source io.Reader

	size  int64 // of the message being read
	share share
}

// Meter returns a reader that waits for room until ctx ends. With a nil room it never waits.
func (r *Room) Meter(ctx context.Context, source io.Reader) *Meter {
	return &Meter{ctx: ctx, source: source, share: share{room: r}}
}

func (m *Meter) Read(p []byte) (int, error) {
	if err := m.reserve(m.size); err != nil {
		return 0, err
	}
	n, err := m.source.Read(p)
	m.size += int64(n)
	return n, err
}

// Whole reads a reply that is not a stream.
func (m *Meter) Whole(length int64) ([]byte, error) {
	if length <= wire.MaxFrame { // a longer one is refused unread
		if err := m.reserve(length); err != nil {
			return nil, err
		}
	}
	return ReadFrame(m, length)
}

func (m *Meter) reserve(size int64) error {
	s := &m.share
	// What is past MaxFrame is read only to be dropped.
	for more := min(size, wire.MaxFrame) - smallResult - s.bytes; more > 0 && s.room != nil && !s.overdraws; {
		if used, _ := s.room.Use(more); used <= RoomSize {
			s.bytes += more
			break
		}
		s.room.Use(-more)
		if s.overdraws = s.room.overdrawn.CompareAndSwap(false, true); !s.overdraws {
			select {
			case <-time.After(roomPoll):
			case <-m.ctx.Done():
				return context.Cause(m.ctx)
			}
		}
	}
	return nil
}

// Release follows each message.
func (m *Meter) Release() {
	m.size = 0
	m.share.release()
}
