package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream/process"
	"github.com/decklog/decklog/internal/wire"
)

// maxPending is the most requests that one child is given at once.
const maxPending = 4096

var (
	errExited = fmt.Errorf("%w: its process has ended", guard.ErrServerGone)
	errJammed = fmt.Errorf("%w: it has too many requests to answer", guard.ErrUnreached)
)

// pending is a request that a child has not answered.
type pending struct {
	serial    int64   // the id that the child knows
	id, token wire.ID // the caller's
	method    string
	level     wire.Level
	stream    *stream // nil once the caller has gone
	cancelled bool
}

func (p *pending) sentID() wire.ID { return strconv.AppendInt(nil, p.serial, 10) }

// A tenant is what a child is for: one legacy session, or all modern calls.
type tenant interface {
	// route takes a request or notification from the child, under the link's lock.
	route(wire.Frame)
	// exited is called under the Children's lock, before callers hear of it.
	exited()
}

// link is one child. Each request gets an id of ours on the way in and its own
// back on the way out, so that callers who use the same id never cross.
type link struct {
	toChild *wire.Outlet
	stop    context.CancelFunc

	mu      sync.Mutex // guards the rest, and the tenant's state
	pending map[int64]*pending
	serial  int64
	gone    bool
}

// start runs a child. The caller holds c.mu.
func (c *Children) start(l *link, t tenant) error {
	if c.closed {
		return errClosed
	}
	running, err := process.Start(c.options.Command, c.options.Env, c.options.Stderr)
	if err != nil {
		reason := redact.Text(err.Error())
		c.options.Log.Warn("the server could not be started", "error", reason)
		return fmt.Errorf("%w: %s", guard.ErrUnreached, reason)
	}
	wanted, stop := context.WithCancel(context.Background())
	l.toChild, l.stop, l.pending = wire.NewOutlet(running), stop, make(map[int64]*pending)
	c.links[l] = struct{}{}

	read := make(chan bool, 1)
	c.running.Go(func() {
		defer stop()
		c.read(l, t, c.options.Room.Meter(wanted, running, stop))
		read <- wanted.Err() == nil
		c.mu.Lock()
		t.exited()
		c.mu.Unlock()
		l.failAll()
	})
	c.running.Go(func() {
		select {
		case <-wanted.Done():
		case <-l.toChild.Done(): // it has closed its stdin
		}
		l.toChild.Close()
		status := running.Stop(c.hurry)
		if unasked := <-read; unasked {
			c.options.Log.Warn("the server's process ended", "status", status)
		}
		<-l.toChild.Done()
		running.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.links, l)
	})
	return nil
}

func (c *Children) read(l *link, t tenant, from *Meter) {
	defer from.Release()
	for lines := wire.NewLineReader(from); ; from.Release() {
		line, err := lines.Next()
		if from.err != nil { // the line is a piece of a result, and so is what follows
			if from.Release(); errors.Is(from.err, errStalled) {
				c.options.Log.Warn("the server's process was stopped", "error", from.err)
			}
			_, _ = io.Copy(io.Discard, from.source)
			return
		}
		if err != nil {
			return
		}
		switch f, ok := wire.ParseServer(line.Data); {
		case line.Oversize:
			c.options.Log.Warn(fmt.Sprintf("the server sent a message larger than %d MiB, which was dropped", wire.MaxFrame>>20))
			l.failAnswered(f, guard.ErrTooLarge)
		case ok:
			for _, message := range f.Messages() {
				l.receive(message, t, &from.share)
			}
		case !l.failAnswered(f, guard.ErrBadReply):
			process.ShowStray(c.options.Stderr, c.options.Log, line.Data)
		}
	}
}

func (l *link) receive(f wire.Frame, t tenant, room *share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.Method != "" {
		t.route(f)
		return
	}
	switch p := l.take(f.ID); {
	case p == nil || p.stream == nil:
	case !f.IsResponse():
		p.stream.end(guard.ErrBadReply)
	case p.method == wire.MethodListen && subscriptionID(f.Result) != nil:
		p.stream.answer(f.With("result", setMeta(f.Result, metaSubscription, p.id)).With("id", p.id), room)
	default:
		p.stream.answer(f.With("id", p.id), room)
	}
}

// failAnswered ends whatever waits on a frame that cannot be passed on, and
// reports whether a caller did.
func (l *link) failAnswered(f wire.Frame, cause error) bool {
	if f.IsRequest() && wire.Get(f.Raw, "jsonrpc") != nil {
		l.decline(f, "decklog could not relay the request")
	}
	if !f.IsResponse() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.take(f.ID)
	if p != nil && p.stream != nil {
		p.stream.end(cause)
	}
	return p != nil
}

// decline answers a child's request that no client will see.
func (l *link) decline(f wire.Frame, reason string) {
	if f.ID.Valid() {
		l.toChild.Offer(wire.Error(f.ID, wire.CodeInternalError, reason).Raw)
	}
}

func (l *link) failAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gone = true
	for _, p := range l.pending {
		if p.stream != nil {
			p.stream.end(errExited)
		}
	}
	clear(l.pending)
}

// The methods below need l.mu.

func (l *link) find(id wire.ID) *pending {
	serial, _ := strconv.ParseInt(string(id), 10, 64)
	return l.pending[serial]
}

func (l *link) take(id wire.ID) *pending {
	p := l.find(id)
	if p != nil {
		delete(l.pending, p.serial)
	}
	return p
}

// number notes a request whose answer goes to s. It has yet to be sent.
func (l *link) number(f wire.Frame, s *stream) *pending {
	meta := wire.ParseMeta(wire.Get(f.Params, "_meta"))
	l.serial++
	// The copies let go of the request's body.
	p := &pending{serial: l.serial, id: slices.Clone(f.ID), token: slices.Clone(meta.ProgressToken), method: f.Method, level: meta.LogLevel, stream: s}
	l.pending[p.serial] = p
	return p
}

// send writes a frame, or forgets the requests that it holds.
func (l *link) send(frame []byte, requests ...*pending) (err error) {
	if len(l.pending) > maxPending {
		maps.DeleteFunc(l.pending, func(_ int64, p *pending) bool { return p.stream == nil })
	}
	switch {
	case l.gone:
		err = guard.ErrUnreached
	case len(requests) > 0 && len(l.pending) > maxPending, !l.toChild.Offer(wire.OneLine(frame)):
		err = errJammed
	default:
		return nil
	}
	for _, p := range requests {
		delete(l.pending, p.serial)
	}
	return err
}
