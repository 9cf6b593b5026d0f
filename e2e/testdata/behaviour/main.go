// Command behaviour serves the same tools on either SDK, with or without the
// middleware, on stdio or HTTP.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	mark "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpgo"
	"github.com/decklog/decklog/mcpsdk"
)

const schema = `{"type":"object","properties":{"order_id":{"type":"integer"}}}`

var tools = []struct {
	name              string
	read, destructive bool
	run               func(arguments []byte, state string) (result string, err error)
}{
	{name: "get_order", read: true, run: echo},
	{name: "read_file", read: true, run: echo},
	{name: "update_order", run: echo},
	{name: "refund", run: echo},
	{name: "delete_order", destructive: true, run: echo},
	{name: "fail", read: true, run: func([]byte, string) (string, error) {
		return `{"content":[],"structuredContent":{"code":"out_of_stock"},"isError":true}`, nil
	}},
	{name: "break", read: true, run: func([]byte, string) (string, error) { return "", errors.New("the database is gone") }},
	{name: "hang", read: true, run: func([]byte, string) (string, error) { select {} }},
	{name: "ask", run: func(arguments []byte, state string) (string, error) {
		if state == "" {
			return `{"resultType":"input_required","requestState":"asked"}`, nil
		}
		return echo(arguments, state)
	}},
}

func echo(arguments []byte, _ string) (string, error) {
	return fmt.Sprintf(`{"content":[],"structuredContent":%s}`, arguments), nil
}

func main() {
	sdk, guarded := flag.String("sdk", "mcpsdk", "mcpsdk or mcpgo"), flag.Bool("guard", false, "install the middleware")
	web, stateless := flag.Bool("http", false, "serve HTTP on a free port"), flag.Bool("stateless", false, "keep no sessions")
	older := flag.Bool("sse", false, "serve the older HTTP+SSE on a free port")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	official, other := newOfficial(), newOther()
	if *guarded {
		guard, err := decklog.Open(ctx, decklog.Options{})
		if err != nil {
			log.Fatal(err)
		}
		defer guard.Close()
		mcpsdk.Install(official, guard)
		mcpgo.Install(other, guard)
	}
	switch {
	case *older:
		serve(ctx, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return official }, nil))
	case *web && *sdk == "mcpgo":
		serve(ctx, server.NewStreamableHTTPServer(other))
	case *web:
		serve(ctx, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return official }, &mcp.StreamableHTTPOptions{Stateless: *stateless}))
	case *sdk == "mcpgo":
		_ = server.NewStdioServer(other).Listen(ctx, os.Stdin, os.Stdout)
	default:
		_ = official.Run(ctx, &mcp.StdioTransport{})
	}
}

func serve(ctx context.Context, handler http.Handler) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	context.AfterFunc(ctx, func() { listener.Close() })
	_ = http.Serve(listener, handler)
}

func newOfficial() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1"}, &mcp.ServerOptions{PageSize: 4})
	for _, t := range tools {
		hints := &mcp.ToolAnnotations{ReadOnlyHint: t.read, DestructiveHint: &t.destructive, OpenWorldHint: new(false)}
		s.AddTool(&mcp.Tool{Name: t.name, InputSchema: json.RawMessage(schema), Annotations: hints},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if t.name == "hang" && decklog.CallID(ctx) == "" {
					<-ctx.Done() // or the unguarded server could never exit
					return nil, ctx.Err()
				}
				return decode[mcp.CallToolResult](t.run(req.Params.Arguments, req.Params.RequestState))
			})
	}
	return s
}

func newOther() *server.MCPServer {
	s := server.NewMCPServer("orders", "1", server.WithPaginationLimit(4))
	for _, t := range tools {
		tool := mark.NewToolWithRawSchema(t.name, "", json.RawMessage(schema))
		tool.Annotations = mark.ToolAnnotation{ReadOnlyHint: &t.read, DestructiveHint: &t.destructive, OpenWorldHint: new(false)}
		s.AddTool(tool, func(_ context.Context, req mark.CallToolRequest) (*mark.CallToolResult, error) {
			return decode[mark.CallToolResult](t.run(req.Params.RawArguments, req.Params.RequestState))
		})
	}
	return s
}

func decode[T any](text string, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	result := new(T)
	return result, json.Unmarshal([]byte(text), result)
}
