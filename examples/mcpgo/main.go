// Command mcpgo is a notes server on mark3labs/mcp-go, guarded from the inside.
// It speaks MCP on stdio, or with -http on Streamable HTTP. "decklog logs" shows
// its calls.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpgo"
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
	s := newServer()
	mcpgo.Install(s, guard)

	if address == "" {
		err = server.NewStdioServer(s).Listen(ctx, os.Stdin, os.Stdout)
	} else {
		web := &http.Server{Addr: address, Handler: server.NewStreamableHTTPServer(s), ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { web.Close() })
		err = web.ListenAndServe()
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func newServer() *server.MCPServer {
	var notes sync.Map
	s := server.NewMCPServer("mcpgo-notes", "1.0.0")

	// Annotations give each tool its effect. This one is a change, so its calls
	// enter the audit trail before they run.
	s.AddTool(mcp.NewTool("save_note",
		mcp.WithDescription("Save a note, replacing any of the same title."), mcp.WithDestructiveHintAnnotation(true),
		mcp.WithString("title", mcp.Required()), mcp.WithString("text", mcp.Required()),
	), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		title := req.GetString("title", "") // the guard has checked the arguments
		notes.Store(title, req.GetString("text", ""))
		decklog.AddRecord(ctx, "note", title)
		return mcp.NewToolResultText("saved"), nil
	})

	s.AddTool(mcp.NewTool("read_note",
		mcp.WithDescription("Read a note."), mcp.WithReadOnlyHintAnnotation(true),
		mcp.WithString("title", mcp.Required()),
	), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text, ok := notes.Load(req.GetString("title", ""))
		if !ok {
			decklog.SetErrorCode(ctx, "no_such_note")
			return mcp.NewToolResultError("no note has that title"), nil
		}
		return mcp.NewToolResultText(text.(string)), nil
	})
	return s
}
