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
	t := &trial{answers: make(chan Incoming, 1), ended: make(chan error, 1)}
	t.conn = r.Dial(t, o)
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
	conn    Conn
	answers chan Incoming
	ended   chan error
}

func (t *trial) ask(ctx context.Context, m *Message) (wire.Frame, error) {
	response := &trial{answers: t.answers, ended: make(chan error, 1)}
	m.Context, m.Response = ctx, response
	t.conn.Send(m)
	select {
	case err := <-response.ended:
		if err != nil && !errors.Is(err, ErrAccepted) {
			return wire.Frame{}, err
		}
		if err == nil && m.IsRequest() && len(t.answers) == 0 {
			return wire.Frame{}, errNotMCP
		}
	case <-ctx.Done():
		return wire.Frame{}, ctx.Err()
	}
	if !m.IsRequest() {
		return wire.Frame{}, nil
	}
	select {
	case in := <-t.answers:
		if in.Fault == nil && in.Error != nil {
			in.Fault = fmt.Errorf("%w, code %d", errRefused, in.ErrorCode()) // its text may echo a secret
		}
		return in.Frame, in.Fault
	case err := <-t.ended:
		return wire.Frame{}, cmp.Or(err, errBroken)
	case <-ctx.Done():
		return wire.Frame{}, ctx.Err()
	}
}

func (t *trial) Receive(in Incoming) bool {
	if !in.IsResponse() {
		return false
	}
	select {
	case t.answers <- in:
	default: // nobody asked for it
	}
	return true
}

func (t *trial) End(err error) {
	select {
	case t.ended <- err:
	default:
	}
}
