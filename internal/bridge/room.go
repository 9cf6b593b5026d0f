package bridge

import (
	"context"
	"errors"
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
	stallWait   = 10 * time.Second
)

var errStalled = errors.New("the server stopped in the middle of a message that others were waiting for")

// Room bounds one server's large messages on their way to clients. When it is full
// a message waits at the server, since its tool has run and must not be failed.
type Room struct {
	used *atomic.Int64 // by all servers
	// One message may go past the bound, or those that are half read would wait
	// for each other. Each server has its own, so that a slow one holds up no other.
	overdrawn atomic.Bool
	stallWait time.Duration // how long the server may be silent within that message
}

// NewRoom returns a server's way into the room whose bytes used counts.
func NewRoom(used *atomic.Int64) *Room { return &Room{used: used, stallWait: stallWait} }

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

// absorb takes over the bytes of another share.
func (s *share) absorb(other *share) {
	s.room, s.bytes, other.bytes = other.room, s.bytes+other.bytes, 0
}

// lacks is how much more room a message of this size needs.
func (s *share) lacks(size int64) int64 {
	if s.room == nil {
		return 0
	}
	// What is past MaxFrame is read only to be dropped.
	return max(0, min(size, wire.MaxFrame)-smallResult-s.bytes)
}

// grow covers a message of this size, if the room allows or the share overdraws.
func (s *share) grow(size int64) bool {
	more := s.lacks(size)
	if more == 0 {
		return true
	}
	if used, _ := s.room.Use(more); used > RoomSize && !s.overdraws {
		s.room.Use(-more)
		return false
	}
	s.bytes += more
	return true
}

// withinRoom reports whether the share has no part in a room that is past its bound.
func (s *share) withinRoom() bool { return s.bytes == 0 || s.room.used.Load() <= RoomSize }

func (s *share) release() {
	if s.bytes > 0 {
		s.room.Use(-s.bytes)
	}
	if s.overdraws {
		s.room.overdrawn.Store(false)
	}
	*s = share{room: s.room}
}

// Meter reads a server's messages, each as far as there is room for it.
type Meter struct {
	ctx    context.Context
	source io.Reader
	cut    func() // makes a Read of source return

	size  int64 // of the message being read
	share share
	err   error // why the message was given up; nothing more is read
}

// Meter returns a reader that waits for room until ctx ends. With a nil room it never waits.
func (r *Room) Meter(ctx context.Context, source io.Reader, cut func()) *Meter {
	return &Meter{ctx: ctx, source: source, cut: cut, share: share{room: r}}
}

func (m *Meter) Read(p []byte) (int, error) {
	if err := m.reserve(m.size); err != nil {
		return 0, err
	}
	var stall *time.Timer
	if m.share.overdraws {
		stall = time.AfterFunc(m.share.room.stallWait, m.cut)
	}
	n, err := m.source.Read(p)
	if stall != nil && !stall.Stop() {
		m.err = errStalled
		return 0, m.err
	}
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
	for s := &m.share; m.err == nil && !s.grow(size); {
		if s.overdraws = s.room.overdrawn.CompareAndSwap(false, true); !s.overdraws {
			select {
			case <-time.After(roomPoll):
			case <-m.ctx.Done():
				m.err = context.Cause(m.ctx)
			}
		}
	}
	return m.err
}

// Release follows each message.
func (m *Meter) Release() {
	m.size = 0
	m.share.release()
}
