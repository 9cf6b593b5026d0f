package upstream

import (
	"bytes"
	"context"
	"io"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// LargeMessage is the size past which a server's message counts against a bound on memory.
const LargeMessage = 256 << 10

// Throttle waits until one more large message may be read. Meanwhile the message
// stays at its server, since its tool has run and must not be failed. Nil never waits.
type Throttle func(context.Context) (release func(), err error)

// throttled reads messages one after another, each large one under the throttle.
type throttled struct {
	source   io.Reader
	ctx      context.Context
	throttle Throttle

	size    int64 // of the message being read
	release func()
}

func (t *throttled) Read(p []byte) (int, error) {
	if err := t.admit(t.size); err != nil {
		return 0, err
	}
	n, err := t.source.Read(p)
	t.size += int64(n)
	return n, err
}

func (t *throttled) admit(size int64) (err error) {
	if size > LargeMessage && t.release == nil && t.throttle != nil {
		t.release, err = t.throttle(t.ctx)
	}
	return err
}

// delivered follows each message.
func (t *throttled) delivered() {
	if t.release != nil {
		t.release()
	}
	t.size, t.release = 0, nil
}

// readAll reads a body that is one frame, whose length is -1 if it is not known.
func (t *throttled) readAll(length int64) (frame []byte, err error) {
	if length > wire.MaxFrame {
		return nil, guard.ErrTooLarge
	}
	if err := t.admit(length); err != nil {
		return nil, err
	}
	if length > 0 {
		frame = make([]byte, length)
		_, err = io.ReadFull(t, frame)
	} else {
		frame, err = io.ReadAll(io.LimitReader(t, wire.MaxFrame+1))
	}
	if len(frame) > wire.MaxFrame {
		return nil, guard.ErrTooLarge
	}
	return bytes.TrimPrefix(frame, []byte("\xef\xbb\xbf")), err
}
