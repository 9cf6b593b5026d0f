// Command sdk is a notes server on the official Go SDK, guarded from the inside.
// It speaks MCP on stdio, or with -http on Streamable HTTP. "decklog logs" shows
// its calls.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpsdk"
)

func main() {
	address := flag.String("http", "", "serve on this `address`, such as 127.0.0.1:8080, in place of stdio")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	guard, err := decklog.Open(ctx, decklog.Options{})
	if err != nil {
		return err
	}
	defer guard.Close()
	server := newServer()
	mcpsdk.Install(server, guard)

	if address == "" {
		err = server.Run(ctx, &mcp.StdioTransport{})
	} else {
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true,
			// Or a call that waits for approval would still run after its client has given up.
			PropagateRequestCancellation: true,
		})
		web := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { web.Close() })
		err = web.ListenAndServe()
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

type title struct {
	Title string `json:"title"`
}

type note struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

func newServer() *mcp.Server {
	var notes sync.Map
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk-notes", Version: "1.0.0"}, nil)

	// Annotations give each tool its effect. This one is a change, so its calls
	// enter the audit trail before they run.
	mcp.AddTool(server, &mcp.Tool{
		Name: "save_note", Description: "Save a note, replacing any of the same title.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, title, error) {
		notes.Store(in.Title, in)
		decklog.AddRecord(ctx, "note", in.Title)
		return nil, title{in.Title}, nil
	})

	mcp.AddTool(server, &mcp.Tool{
		Name: "read_note", Description: "Read a note.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, in title) (*mcp.CallToolResult, note, error) {
		found, ok := notes.Load(in.Title)
		if !ok {
			decklog.SetErrorCode(ctx, "no_such_note")
			return nil, note{}, errors.New("no note has that title")
		}
		return nil, found.(note), nil
	})
	return server
}
