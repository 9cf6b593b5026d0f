package gateway

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// Messages from servers past smallResult share largeResults, until the client has them.
	smallResult  = 256 << 10
	largeResults = 128 << 20
	roomPoll     = 10 * time.Millisecond
)

// resultRoom bounds the large messages on their way to clients. When it is full
// a message waits at its server, since its tool has run and must not be failed.
type resultRoom struct {
	used atomic.Int64
	// One message may go past the bound, or those that are half read would wait for each other.
	overdrawn atomic.Bool
}

// meteredReply reads a server's messages, each as far as there is room for it.
type meteredReply struct {
	ctx  context.Context
	body io.Reader
	room *resultRoom

	size, charged int64 // of the message being read
	overdraws     bool
}

func (m *meteredReply) Read(p []byte) (int, error) {
	if err := m.reserve(m.size); err != nil {
		return 0, err
	}
	n, err := m.body.Read(p)
	m.size += int64(n)
	return n, err
}

// whole reads a reply that is not a stream.
func (m *meteredReply) whole(length int64) ([]byte, error) {
	if length <= wire.MaxFrame { // a longer one is refused unread
		if err := m.reserve(length); err != nil {
			return nil, err
		}
	}
	return bridge.ReadFrame(m, length)
}

func (m *meteredReply) reserve(size int64) error {
	for more := size - smallResult - m.charged; more > 0 && !m.overdraws; {
		if m.room.used.Add(more) <= largeResults {
			m.charged += more
			break
		}
		m.room.used.Add(-more)
		if m.overdraws = m.room.overdrawn.CompareAndSwap(false, true); !m.overdraws {
			select {
			case <-time.After(roomPoll):
			case <-m.ctx.Done():
				return context.Cause(m.ctx)
			}
		}
	}
	return nil
}

// release follows each message.
func (m *meteredReply) release() {
	if m.charged > 0 {
		m.room.used.Add(-m.charged)
	}
	if m.overdraws {
		m.room.overdrawn.Store(false)
	}
	m.size, m.charged, m.overdraws = 0, 0, false
}
