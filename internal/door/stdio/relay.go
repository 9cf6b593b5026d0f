// Package stdio relays MCP between a client and a server, byte for byte, and
// takes every tool call through the guard on the way.
package stdio

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// After the client's input has ended, requests other than calls, which have
	// no timeout of their own, are awaited for this long.
	lastAnswersWait = 10 * time.Second
	// After the server has ended, requests that are on their way in still get an answer.
	lastRequestsWait = 100 * time.Millisecond
)

// Upstream is a server that reads and writes a frame a line.
type Upstream interface {
	io.ReadWriter
	// Stop ends the server, sooner once ctx has ended, and returns its exit
	// status. Reads and writes fail after it.
	Stop(ctx context.Context) int
}

// Remote is an Upstream that can fail one request and go on serving others.
type Remote interface {
	Upstream
	// OnFailure is called before the first write. The function that it is given
	// ends a request, with a cause that wraps one of the guard's errors.
	OnFailure(func(id wire.ID, cause error))
}

// Stdio describes a connection between a stdio client and its server.
type Stdio struct {
	Guard    *guard.Guard
	Server   guard.Upstream // the relay supplies List
	Caller   guard.Caller
	Upstream Upstream

	In     io.Reader // from the client
	Out    io.Writer // to the client
	Stderr io.Writer // for what the server prints on stdout that is not protocol
	Log    *slog.Logger
}

// relay is one such connection. A goroutine reads each side, one writes each
// side, and the lane decides the client's messages in the order they came.
type relay struct {
	Stdio
	server   *guard.Server
	session  *guard.Session
	toClient *wire.Outlet
	toServer *wire.Outlet
	requests *requests
	peer     peer

	intake sync.Mutex // held while a client's frame is taken in; guards closed
	closed bool
	queue  chan *message
	lane   laneState

	clientDone, serverDone chan struct{}
	timeouts               sync.WaitGroup // those that have fired and are being answered
}

// Run relays until the client, the server or ctx ends. When it returns the
// server is gone and every call has its row. It returns the server's exit status.
func (s Stdio) Run(ctx context.Context) int {
	r := &relay{
		Stdio: s, session: guard.NewSession(), requests: newRequests(),
		toClient: wire.NewOutlet(s.Out), toServer: wire.NewOutlet(s.Upstream),
		queue: make(chan *message, maxInFlight), lane: laneState{room: semaphore.NewWeighted(maxInFlightBytes)},
		clientDone: make(chan struct{}), serverDone: make(chan struct{}),
	}
	if remote, ok := s.Upstream.(Remote); ok {
		remote.OnFailure(r.undelivered)
	}
	s.Server.List = r.listTools
	r.server = s.Guard.NewServer(s.Server)
	defer context.AfterFunc(ctx, r.toClient.StopBlocking)()

	go r.readClient() // a read of stdin cannot always be interrupted, so nobody waits for this one
	go r.readServer()
	r.lane.running.Go(r.runLane)

	select {
	case <-r.clientDone:
		r.drain(ctx)
	case <-r.serverDone:
		select {
		case <-r.clientDone:
		case <-time.After(lastRequestsWait):
		}
	case <-r.toClient.Done():
	case <-ctx.Done():
	}
	return r.shutDown(ctx)
}

// drain waits for the answers that a client is owed after its input has ended.
func (r *relay) drain(ctx context.Context) {
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for lastCall := time.Now(); !hungUp(r.Out); {
		calls, others := r.requests.owed()
		if others += len(r.queue); calls > 0 {
			lastCall = time.Now()
		} else if others == 0 || time.Since(lastCall) > lastAnswersWait {
			return
		}
		select {
		case <-tick.C:
		case <-r.serverDone:
			return
		case <-r.toClient.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (r *relay) shutDown(ctx context.Context) int {
	r.requests.refuseNew()
	r.intake.Lock()
	r.closed = true
	close(r.queue)
	r.intake.Unlock()
	r.lane.running.Wait()

	// What is queued for the server gets a moment to be read, and the server
	// may answer calls for as long as it takes to stop.
	r.toServer.Close()
	select {
	case <-r.toServer.Done():
	case <-time.After(lastRequestsWait):
	}
	status := r.Upstream.Stop(ctx)
	<-r.serverDone
	<-r.toServer.Done()
	r.timeouts.Wait()

	r.toClient.Close()
	select {
	case <-r.toClient.Done():
	case <-ctx.Done():
		select {
		case <-r.toClient.Done():
		case <-time.After(lastRequestsWait): // the client has stopped reading
		}
	}
	return status
}

// answer sends the client what it is owed for a request, and forgets the request.
func (r *relay) answer(m *message, a guard.Answer) {
	r.requests.settle(m)
	r.toClient.Send(a.Notification, a.Response.Raw)
}

// fail ends a request that will get no response from the server.
func (r *relay) fail(m *message, cause error) {
	if m.Method == wire.MethodInitialize {
		r.peer.agreed(nil, false) // calls behind it need wait no longer
	}
	switch {
	case m.reply != nil:
		m.reply <- reply{err: cause}
	case m.flight != nil:
		r.answer(m, m.flight.Fail(cause))
	case errors.Is(cause, context.Canceled):
		r.requests.settle(m)
	default:
		r.answer(m, guard.Answer{Response: wire.Error(m.ID, wire.CodeInternalError, "decklog: "+cause.Error())})
	}
}
