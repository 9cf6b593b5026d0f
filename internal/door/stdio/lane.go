package stdio

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// placeWait is how long a message waits for a change ahead of it to be synced.
// Past that the store is in trouble, and reads go first.
const placeWait = time.Second

// The lane decides the client's messages one at a time, and they reach the
// server in the order they came. Most never wait, and cost no goroutine. One that
// must wait keeps the goroutine it is on and starts another to carry on the
// lane, which is how concurrent changes come to share a commit.
type laneState struct {
	// last is closed when the newest message that stood aside has been sent or
	// refused. Only the goroutine that carries the lane touches it.
	last    chan struct{}
	running sync.WaitGroup
	// room bounds the bytes of queued messages that are not open requests, which
	// have a bound of their own.
	room *semaphore.Weighted
}

// enqueue waits only while the lane is stuck behind a full queue.
func (r *relay) enqueue(m *message) {
	if m.key == "" {
		_ = r.lane.room.Acquire(context.Background(), int64(len(m.Raw))) // only a context can fail it
	}
	r.queue <- m
}

// turn is one message's place in the lane.
type turn struct {
	relay       *relay
	stoodAside  bool
	ahead, mine chan struct{}
}

func (r *relay) runLane() {
	for m := range r.queue {
		if m.key == "" {
			r.lane.room.Release(int64(len(m.Raw)))
		}
		t := &turn{relay: r, ahead: r.lane.last}
		if m.call != nil {
			r.passCall(m, t)
		} else {
			r.pass(m, t)
		}
		if t.mine != nil {
			close(t.mine)
		}
		if t.stoodAside {
			return
		}
	}
}

// standAside lets the lane move on to the next message.
func (t *turn) standAside(reason guard.Wait) {
	if t.stoodAside {
		return
	}
	t.stoodAside = true
	if reason == guard.ForCommit {
		t.mine = make(chan struct{})
		t.relay.lane.last = t.mine
	}
	t.relay.lane.running.Go(t.relay.runLane)
}

// wait returns once the messages ahead have left.
func (t *turn) wait() {
	if t.ahead == nil {
		return
	}
	select {
	case <-t.ahead:
		return
	default:
	}
	t.standAside(guard.ForCommit)
	select {
	case <-t.ahead:
	case <-time.After(placeWait):
	}
}

func (r *relay) passCall(m *message, t *turn) {
	r.peer.awaitHandshake(m.ctx)
	call := r.describe(m)
	call.Waiting = t.standAside
	m.flight = r.Guard.Admit(m.ctx, call)
	t.wait()
	if answer, refused := m.flight.Refused(); refused {
		r.answer(m, answer)
		return
	}
	err := r.requests.send(m, func(frame []byte) bool {
		if !r.toServer.Offer(frame) {
			return false
		}
		m.timer = time.AfterFunc(m.flight.Forward(), func() { r.timeOut(m) })
		return true
	})
	if err != nil {
		r.fail(m, err)
	}
}

func (r *relay) describe(m *message) guard.Call {
	c := guard.Call{ToolCall: *m.call, Arrived: m.arrived, Server: r.server, Session: r.session, Caller: r.Caller}
	c.Caller.Client, c.Revision, c.LogLevel = r.peer.describe()
	return c
}

func (r *relay) timeOut(m *message) {
	if r.requests.abandon(m, func() { r.timeouts.Add(1) }) {
		defer r.timeouts.Done()
		r.toServer.Offer(wire.Cancellation(m.sentID, "timeout").Raw)
		r.fail(m, guard.ErrTimeout)
	}
}

// pass sends on a message that is not a call.
func (r *relay) pass(m *message, t *turn) {
	if m.key != "" && r.peer.request(m) {
		r.answer(m, guard.Answer{Response: wire.AnswerSetLevel(m.Frame)})
		return
	}
	t.wait()
	switch {
	case m.IsBatch():
		r.passBatch(m)
	case m.key == "":
		r.toServer.Offer(m.Raw)
	default:
		if err := r.requests.send(m, r.toServer.Offer); err != nil {
			r.fail(m, err)
		}
	}
}

func (r *relay) passBatch(batch *message) {
	var frames [][]byte
	for _, m := range batch.parts {
		collect := func(frame []byte) bool { frames = append(frames, frame); return true }
		if m.key == "" {
			collect(m.Raw)
		} else if err := r.requests.send(m, collect); err != nil {
			r.fail(m, err)
		}
	}
	if len(frames) > 0 {
		r.toServer.Offer(batch.Rebatch(frames))
	}
}
