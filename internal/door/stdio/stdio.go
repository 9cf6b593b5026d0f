// Package stdio is the door for a client that writes and reads a frame a line.
package stdio

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// After the client's input has ended, requests other than calls, which have
	// no timeout of their own, are awaited for this long.
	lastAnswersWait = 10 * time.Second
	// After the server has ended, requests that are on their way in still get an answer.
	lastRequestsWait = 100 * time.Millisecond
)

// Stdio describes a connection between a stdio client and its server.
type Stdio struct {
	Guard  *guard.Guard
	Server guard.Upstream
	Dial   upstream.Dial
	Caller guard.Caller

	In  io.Reader // from the client
	Out io.Writer // to the client
	Log *slog.Logger
}

// door is one such connection. A goroutine reads the client, one writes to it, and
// the queue runs its messages in the order they came.
type door struct {
	Stdio
	relay     *relay.Relay
	session   *relay.Session
	toClient  *wire.Outlet
	inputDone chan struct{}

	intake sync.Mutex // held while a client's frame is taken in; guards closed
	closed bool
	queue  *queue
}

// Run relays until the client, the server or ctx ends. When it returns the
// server is gone and every call has its row.
func (s Stdio) Run(ctx context.Context) {
	s.Server.Wrapped = s.Caller.Run != nil
	d := &door{Stdio: s, toClient: wire.NewOutlet(afterRows{s.Guard.Recorder, s.Out}), inputDone: make(chan struct{}), queue: newQueue()}
	d.relay = relay.New(relay.Options{Guard: s.Guard, Log: s.Log, Dial: s.Dial, Client: d, Flushes: true})
	d.session = d.relay.NewSession(relay.SessionOptions{Server: s.Server})
	defer context.AfterFunc(ctx, d.toClient.StopBlocking)()
	go d.read() // a read of stdin cannot always be interrupted, so nobody waits for this one

	select {
	case <-d.inputDone:
		d.drain(ctx)
	case <-d.relay.Life().Done():
		select {
		case <-d.inputDone:
		case <-time.After(lastRequestsWait):
		}
	case <-d.toClient.Done():
	case <-ctx.Done():
	}
	d.shutDown(ctx)
}

// afterRows writes nothing to the client before the rows that have been staged.
// The answers that share a write so share one to the journal too.
type afterRows struct {
	recorder *calllog.Recorder
	client   io.Writer
}

func (w afterRows) Write(answers []byte) (int, error) {
	w.recorder.Flush()
	return w.client.Write(answers)
}

func (d *door) read() {
	defer close(d.inputDone)
	for lines := wire.NewLineReader(d.In); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		f, fault := line.ParseClient()
		t := &task{Exchange: relay.Exchange{Client: d, Arrived: time.Now(), Caller: d.Caller}}
		d.intake.Lock()
		if !d.closed && d.session.Open(&t.Exchange, f, fault) {
			d.queue.add(t, f)
		}
		d.intake.Unlock()
	}
}

// Deliver reports a request of the server's as lost once nobody can answer it.
func (d *door) Deliver(out relay.Delivery) bool {
	if out.Raw != nil {
		d.toClient.Send(out.Notification, out.Raw)
	}
	select {
	case <-d.inputDone:
		return !out.IsRequest()
	default:
		return true
	}
}

func (*door) Status(*guard.Flight, int) int { return 0 }
func (*door) Close()                        {}

// drain waits for the answers that a client is owed after its input has ended.
func (d *door) drain(ctx context.Context) {
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for lastCall := time.Now(); !hungUp(d.Out); {
		calls, others := d.session.Owed()
		if calls > 0 {
			lastCall = time.Now()
		} else if others+len(d.queue.tasks) == 0 || time.Since(lastCall) > lastAnswersWait {
			return
		}
		select {
		case <-tick.C:
		case <-d.relay.Life().Done():
			return
		case <-d.toClient.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (d *door) shutDown(ctx context.Context) {
	d.relay.Stop()
	d.intake.Lock()
	d.closed = true
	d.intake.Unlock()
	d.queue.close()
	d.relay.Close(ctx)
	d.Guard.Recorder.Flush()

	d.toClient.Close()
	select {
	case <-d.toClient.Done():
	case <-ctx.Done():
		select {
		case <-d.toClient.Done():
		case <-time.After(lastRequestsWait): // the client has stopped reading
		}
	}
}
