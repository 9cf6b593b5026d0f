package stdio

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/upstream/process"
	"github.com/decklog/decklog/internal/wire"
)

func (r *relay) readServer() {
	defer close(r.serverDone)
	for lines := wire.NewLineReader(r.Upstream); ; {
		line, err := lines.Next()
		if err != nil {
			break
		}
		r.fromServer(line)
	}
	r.requests.refuseNew()
	for _, m := range r.requests.takeAll() {
		r.fail(m, guard.ErrServerGone)
	}
}

// fromServer handles one line whole before the next is read, so the client
// gets everything in the order that the server wrote it.
func (r *relay) fromServer(line wire.Line) {
	f, ok := wire.ParseServer(line.Data)
	switch {
	case line.Oversize:
		r.Log.Warn(fmt.Sprintf("the server sent a message larger than %d MiB, which was dropped", wire.MaxFrame>>20))
		r.failAnswered(f, guard.ErrTooLarge)
	case !ok:
		if !r.failAnswered(f, guard.ErrBadReply) {
			process.ShowStray(r.Stderr, r.Log, line.Data)
		}
	case f.IsBatch():
		var kept [][]byte
		for raw := range wire.Items(f.Raw) {
			a := r.route(wire.Split(raw))
			if r.toClient.Send(a.Notification); a.Response.Raw != nil {
				kept = append(kept, a.Response.Raw)
			}
		}
		if len(kept) > 0 {
			r.toClient.Send(f.Rebatch(kept))
		}
	default:
		a := r.route(f)
		r.toClient.Send(a.Notification, a.Response.Raw)
	}
}

// route returns what the client gets for one of the server's messages, which
// may be nothing.
func (r *relay) route(f wire.Frame) guard.Answer {
	switch {
	case f.Method == "" && f.ID.Valid():
		return r.routeResponse(f)
	case f.Method == wire.MethodProgress && r.requests.muted(wire.Get(f.Params, "progressToken")):
		return guard.Answer{}
	case f.Method == wire.MethodListChanged:
		r.server.ListChanged()
	case f.IsRequest():
		select {
		case <-r.clientDone: // nobody can answer, and the server would wait for ever
			r.toServer.Offer(wire.Error(f.ID, wire.CodeInternalError, "the client has closed its input").Raw)
		default:
		}
	}
	return guard.Answer{Response: f}
}

func (r *relay) routeResponse(f wire.Frame) guard.Answer {
	m, late := r.requests.take(f.ID)
	switch {
	case late != nil:
		late(f)
		return guard.Answer{}
	case m == nil:
		return guard.Answer{} // a second answer makes clients disconnect
	case !f.IsResponse():
		r.fail(m, guard.ErrBadReply)
		return guard.Answer{}
	case m.reply != nil:
		m.reply <- reply{Frame: f}
		return guard.Answer{}
	}
	defer r.requests.settle(m)
	if !bytes.Equal(f.ID, m.ID) && f.ID.Key() != m.key {
		f = f.With("id", m.ID)
	}
	if m.flight != nil {
		return m.flight.Reply(f)
	}
	return guard.Answer{Response: r.overhear(m, f)}
}

// overhear learns from the response to a request that is not a call.
func (r *relay) overhear(m *message, f wire.Frame) wire.Frame {
	switch m.Method {
	case wire.MethodList:
		r.server.Observe(m.Params, f.Result, m.arrived)
	case wire.MethodInitialize, wire.MethodDiscover:
		r.server.Introduce(f.Result)
		added := false
		if r.Guard.Settings().Config.Notify != config.NotifyNever {
			f, added = wire.AddLogging(f)
		}
		if m.Method == wire.MethodInitialize {
			r.peer.agreed(f.Result, added)
		}
	}
	return f
}

// failAnswered ends whatever request a frame that cannot be relayed leaves
// waiting, and reports whether there was one.
func (r *relay) failAnswered(f wire.Frame, cause error) bool {
	if !f.ID.Valid() {
		return false
	}
	if f.Method != "" && wire.Get(f.Raw, "jsonrpc") != nil {
		r.toServer.Offer(wire.Error(f.ID, wire.CodeInvalidRequest, "decklog could not relay the request").Raw)
	}
	if !f.IsResponse() {
		return false
	}
	m, late := r.requests.take(f.ID)
	if m != nil {
		r.fail(m, cause)
	}
	return m != nil || late != nil
}

// undelivered ends a request that a Remote could get no answer to.
func (r *relay) undelivered(id wire.ID, cause error) {
	if m, _ := r.requests.take(id); m != nil {
		r.fail(m, cause)
	}
}

// reply is how a request of our own ended.
type reply struct {
	wire.Frame
	err error
}

// listTools asks the server for a page of its tools, unseen by the client.
func (r *relay) listTools(ctx context.Context, params []byte) ([]byte, error) {
	m := &message{Frame: wire.Request(wire.ID("0"), wire.MethodList, params), arrived: time.Now(), ctx: ctx, reply: make(chan reply, 1)}
	if err := r.requests.send(m, r.toServer.Offer); err != nil {
		return nil, err
	}
	select {
	case got := <-m.reply:
		if got.Error != nil {
			return nil, fmt.Errorf("tools/list gave the JSON-RPC error %.12s", wire.Get(got.Error, "code"))
		}
		return got.Result, got.err
	case <-ctx.Done():
		r.requests.abandon(m, func() {})
		return nil, ctx.Err()
	}
}
