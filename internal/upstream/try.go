package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/decklog/decklog/internal/wire"
)

// Try returns nil if a client could use the server. It makes a handshake and lists
// the tools, since many servers ask for a sign-in only then. It calls no tool.
func (r *Remote) Try(ctx context.Context, o RemoteOptions) error {
	t := trial{stream: inbox{answers: make(chan Incoming, 1), ended: make(chan error, 1)}}
	t.conn = r.Dial(t.stream, o)
	defer t.conn.Close(ctx)
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"decklog","version":"1"}}`, wire.Revisions[1])
	answer, err := t.ask(ctx, &Message{Frame: wire.Request(wire.Quote("initialize"), wire.MethodInitialize, params)})
	if _, rejected := errors.AsType[*Rejection](err); rejected || errors.Is(err, errRefused) {
		if answer, _ := t.ask(ctx, &Message{Frame: wire.Discover(wire.Quote("discover")), Modern: true}); answer.Result != nil && wire.ShowsModern(answer) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if _, err = t.ask(ctx, &Message{Frame: wire.Notification(wire.MethodInitialized, []byte("{}"))}); err == nil && wire.Get(answer.Result, "capabilities", "tools") != nil {
		_, err = t.ask(ctx, &Message{Frame: wire.Request(wire.Quote("list"), wire.MethodList, []byte("{}"))})
	}
	return err
}

var (
	errRefused = errors.New("the server answered with an error")
	errNotMCP  = errors.New("the server's answer was not MCP")
)

// trial is a client that has one request open at a time.
type trial struct {
	conn   Conn
	stream inbox // the server's own, which brings the answers over HTTP+SSE
}

func (t trial) ask(ctx context.Context, m *Message) (wire.Frame, error) {
	response := inbox{answers: t.stream.answers, ended: make(chan error, 1), awaitsOne: true}
	m.Context, m.Response = ctx, response
	t.conn.Send(m)
	select {
	case err := <-response.ended:
		if err != nil && !errors.Is(err, ErrAccepted) {
			return wire.Frame{}, err
		}
		if err == nil && m.IsRequest() && len(response.answers) == 0 {
			return wire.Frame{}, errNotMCP
		}
	case <-ctx.Done():
		return wire.Frame{}, ctx.Err()
	}
	if !m.IsRequest() {
		return wire.Frame{}, nil
	}
	select {
	case in := <-response.answers:
		if in.Fault == nil && in.Error != nil {
			in.Fault = fmt.Errorf("%w, code %d", errRefused, in.ErrorCode()) // its text may echo a secret
		}
		return in.Frame, in.Fault
	case err := <-t.stream.ended:
		return wire.Frame{}, cmp.Or(err, errBroken)
	case <-ctx.Done():
		return wire.Frame{}, ctx.Err()
	}
}

// inbox is a Receiver that never blocks.
type inbox struct {
	answers   chan Incoming
	ended     chan error
	awaitsOne bool
}

func (b inbox) Receive(in Incoming) bool {
	if !in.IsResponse() {
		return false
	}
	select {
	case b.answers <- in:
	default: // nobody asked for it
	}
	return b.awaitsOne
}

func (b inbox) End(err error) {
	select {
	case b.ended <- err:
	default:
	}
}
