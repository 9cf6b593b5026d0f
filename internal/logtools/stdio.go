package logtools

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/proxy"
	"github.com/decklog/decklog/internal/wire"
)

// Start serves the tools as a stdio server would, until Stop.
func Start(l Log) proxy.Upstream {
	requests, toServer := io.Pipe()
	fromServer, responses := io.Pipe()
	life, stop := context.WithCancel(context.Background())
	s := &running{Reader: fromServer, Writer: toServer, stop: stop, done: make(chan struct{})}
	c := &connection{in: requests, lines: wire.NewLineReader(requests), out: responses}
	go func() {
		defer close(s.done)
		defer c.Close()
		if err := newServer(life, l).Run(life, c); err != nil && life.Err() == nil {
			l.Engine.Guard.Log.Error("the log tools stopped", "error", err)
			s.status = 1
		}
	}()
	return s
}

type running struct {
	io.Reader
	io.Writer
	stop   context.CancelFunc
	done   chan struct{}
	status int
}

func (s *running) Stop(context.Context) int {
	s.stop()
	<-s.done
	return s.status
}

// connection stands in for the SDK's own, which ends at the first message that
// it cannot decode. Here that message alone is refused.
type connection struct {
	in      *io.PipeReader
	lines   *wire.LineReader
	out     *io.PipeWriter // writes to a pipe do not interleave
	pending []wire.Frame
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *connection) Read(context.Context) (jsonrpc.Message, error) {
	for {
		for len(c.pending) == 0 {
			line, err := c.lines.Next()
			if err != nil {
				return nil, err
			}
			c.pending = wire.Split(line.Data).Messages()
		}
		f := c.pending[0]
		c.pending = c.pending[1:]
		if message, err := jsonrpc.DecodeMessage(f.Raw); err == nil {
			return message, nil
		}
		if f.IsRequest() {
			_ = c.send(wire.Error(f.ID, wire.CodeInvalidRequest, "the message is not valid JSON-RPC 2.0").Raw) // a closed pipe ends the next read too
		}
	}
}

func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.send(line)
}

func (c *connection) send(line []byte) error {
	_, err := c.out.Write(append(line, '\n'))
	return err
}

func (c *connection) Close() error {
	c.in.Close()
	return c.out.Close()
}

func (c *connection) SessionID() string { return "" }
