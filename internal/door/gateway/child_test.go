package gateway_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/wire"
)

// The test binary is also the child.
func TestMain(m *testing.M) {
	switch kind := os.Getenv("GATEWAY_TEST_CHILD"); kind {
	case "":
		os.Exit(m.Run())
	case "sdk":
		_ = newChild().Run(context.Background(), &mcp.StdioTransport{})
	case "office":
		new(office).serveStdio()
	default:
		runLegacyOnly(kind)
	}
}

// runLegacyOnly meets a modern probe in one of the ways that legacy servers do.
func runLegacyOnly(kind string) {
	for lines := wire.NewLineReader(os.Stdin); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		switch f := wire.Split(line.Data); {
		case f.Method == wire.MethodInitialize:
			fmt.Printf("%s\n", wire.Result(f.ID, []byte(`{"protocolVersion":"`+legacy+`","capabilities":{},"serverInfo":{"name":"old","version":"1"}}`)).Raw)
		case f.Method == wire.MethodCall && kind == "huge":
			fmt.Printf(`{"result":"%s","id":%s}`+"\n", strings.Repeat("x", wire.MaxFrame), []byte(f.ID))
		case kind == "mute" && f.Method == wire.MethodPing:
		case (kind == "lenient" || kind == "mute") && (f.Method == wire.MethodList || f.Method == wire.MethodCall):
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%[1]s}}`+"\n"+`{"id":%[1]s,"result":{"content":[{"text":"%[2]d"}]}}`+"\n", []byte(f.ID), os.Getpid())
		case f.Method == wire.MethodDiscover && kind == "exits":
			return
		case f.IsRequest() && kind != "silent":
			fmt.Printf("%s\n", wire.Error(f.ID, -32601, "no such method").Raw)
		}
	}
}

type childInput struct {
	Text string `json:"text,omitempty"`
}

//nolint:staticcheck // logging and roots are deprecated, and servers still use them
func newChild() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "probe", Version: "1"}, nil)
	add := func(name string, run func(context.Context, *mcp.CallToolRequest, string) string) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, in childInput) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r, in.Text)}}}, nil, nil
		})
	}
	progress := func(ctx context.Context, r *mcp.CallToolRequest, text string) {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: text})
	}
	released, cancelled := make(chan struct{}), make(chan string, 100)
	add("echo", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { return text })
	add("large", func(context.Context, *mcp.CallToolRequest, string) string { return strings.Repeat("x", 24<<20) })
	add("env", func(_ context.Context, _ *mcp.CallToolRequest, name string) string { return os.Getenv(name) })
	add("pid", func(context.Context, *mcp.CallToolRequest, string) string { return fmt.Sprint(os.Getpid()) })
	add("exit", func(context.Context, *mcp.CallToolRequest, string) string { os.Exit(3); return "" })
	add("print", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { fmt.Println(text); return "" })
	add("hold", func(ctx context.Context, r *mcp.CallToolRequest, text string) string {
		progress(ctx, r, text)
		select {
		case <-released:
		case <-ctx.Done():
			cancelled <- text
		}
		return text
	})
	add("await", func(ctx context.Context, r *mcp.CallToolRequest, file string) string {
		progress(ctx, r, file)
		for _, err := os.Stat(file); err != nil && ctx.Err() == nil; _, err = os.Stat(file) {
			time.Sleep(10 * time.Millisecond)
		}
		return "woken"
	})
	add("release", func(context.Context, *mcp.CallToolRequest, string) string { close(released); return "" })
	add("cancelled", func(context.Context, *mcp.CallToolRequest, string) string { return <-cancelled })
	add("flood", func(ctx context.Context, r *mcp.CallToolRequest, _ string) string {
		for range 96 {
			progress(ctx, r, strings.Repeat("x", 1<<18))
		}
		cancelled <- "flooded"
		return "done"
	})
	add("log", func(ctx context.Context, r *mcp.CallToolRequest, text string) string {
		_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: text})
		return ""
	})
	add("roots", func(ctx context.Context, r *mcp.CallToolRequest, _ string) string {
		list, err := r.Session.ListRoots(ctx, nil)
		if err != nil {
			return err.Error()
		}
		return list.Roots[0].URI
	})
	add("grow", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { add(text, nil); return "" })
	return server
}
