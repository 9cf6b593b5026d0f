package upstream

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream/process"
	"github.com/decklog/decklog/internal/wire"
)

// flushWait is how long a server that is to stop has to read what is queued for it.
const flushWait = 100 * time.Millisecond

var errNotReading = &guard.Unreached{Reason: "its process does not read its input"}

// Process is a running server that reads and writes a frame a line.
type Process interface {
	io.ReadWriteCloser
	// Stop ends the server, sooner once ctx has ended, and returns its exit status.
	Stop(ctx context.Context) int
}

// Stdio says how to talk to a process.
type Stdio struct {
	Stderr   io.Writer // for what it prints on stdout that is not protocol
	Log      *slog.Logger
	Throttle Throttle
}

// Pipe is a Conn to one process, and ends with it.
type Pipe struct {
	options Stdio
	input   *wire.Outlet

	wanted, patient context.Context
	stop, hurry     context.CancelFunc
	stopped         chan struct{}
	status          int // set before stopped is closed
}

// Connect takes over a process.
func (o Stdio) Connect(server Process, to Receiver) *Pipe {
	p := &Pipe{options: o, input: wire.NewOutlet(server), stopped: make(chan struct{})}
	p.wanted, p.stop = context.WithCancel(context.Background())
	p.patient, p.hurry = context.WithCancel(context.Background())
	silent := make(chan struct{})
	go func() {
		defer close(silent)
		p.read(server, to)
		p.input.Close()
		to.End(ErrEnded)
	}()
	go func() {
		defer close(p.stopped)
		select {
		case <-p.wanted.Done():
		case <-p.input.Done():
		}
		p.input.Close()
		select {
		case <-p.input.Done():
		case <-time.After(flushWait):
		}
		// The server may answer calls for as long as it takes to stop.
		p.status = server.Stop(p.patient)
		<-silent
		<-p.input.Done()
		server.Close()
	}()
	return p
}

// Send queues a line. What an HTTP client sent is first made fit for a pipe:
// one line for each message, since few stdio servers read batches.
func (p *Pipe) Send(m *Message) {
	queued := true
	switch {
	case m.Listen:
	case m.Header == nil:
		queued = p.input.Offer(m.Raw)
	default:
		for _, part := range m.Messages() {
			queued = queued && p.input.Offer(wire.OneLine(part.Raw))
		}
	}
	if queued {
		m.Response.End(ErrAccepted)
	} else {
		m.Response.End(errNotReading)
	}
}

// SessionID is empty: a process has no name for its one client.
func (p *Pipe) SessionID() string { return "" }

// Close returns once the process is gone.
func (p *Pipe) Close(ctx context.Context) {
	defer p.hurry()
	defer context.AfterFunc(ctx, p.hurry)()
	p.stop()
	<-p.stopped
}

// Status is the exit status, after Close.
func (p *Pipe) Status() int { return p.status }

// read hands over each line before it reads the next, so the client gets
// everything in the order that the server wrote it.
func (p *Pipe) read(server Process, to Receiver) {
	output := &throttled{source: server, ctx: p.wanted, throttle: p.options.Throttle}
	defer output.delivered()
	lines := wire.NewLineReader(output)
	for first := true; ; output.delivered() {
		line, err := lines.Next()
		if err != nil {
			return
		}
		in := parse(line.Data, line.Oversize)
		if in.Fault != nil && !line.Oversize {
			in = p.salvage(in, first)
		}
		if in.Raw != nil {
			first = false
			to.Receive(in)
		}
	}
}

// salvage shows what is not protocol in a line, and returns the rest. A server may
// print "Loading... " with no newline before a frame. Once it has sent a frame,
// only progress marks count as that, since a log line may quote another's answer.
func (p *Pipe) salvage(in Incoming, first bool) Incoming {
	line := in.Raw
	if in.ID.Valid() && (in.IsResponse() || wire.Get(line, "jsonrpc") != nil) {
		return in
	}
	in = Incoming{}
	if start := bytes.Index(line, []byte(`{"`)); start > 0 {
		before, found := bytes.TrimSpace(line[:start]), parse(line[start:], false)
		isProgress := len(bytes.TrimRight(before, ".…%")) < len(before)
		if found.Fault == nil && !found.IsRequest() && (first || isProgress) {
			in, line = found, line[:start]
		}
	}
	process.ShowStray(p.options.Stderr, p.options.Log, line)
	return in
}
