package mcpsdk_test

import (
	"context"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpsdk"
)

func ExampleInstall() {
	ctx := context.Background()
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Name string }) (*mcp.CallToolResult, string, error) {
			return nil, "Hello, " + in.Name, nil
		})

	home, _ := os.MkdirTemp("", "decklog") // leave Home empty to share the command's
	defer os.RemoveAll(home)
	guard, err := decklog.Open(ctx, decklog.Options{Home: home})
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	mcpsdk.Install(server, guard)

	near, far := mcp.NewInMemoryTransports()
	go server.Run(ctx, far) //nolint:errcheck // it ends with the session
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, near, nil)
	if err != nil {
		panic(err)
	}
	defer session.Close()
	result, _ := session.CallTool(ctx, &mcp.CallToolParams{Name: "greet", Arguments: map[string]any{"Name": "world"}})
	fmt.Println(result.StructuredContent)
	result, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "greet", Arguments: map[string]any{"Name": 7}})
	fmt.Println(result.Meta["decklog/call"].(map[string]any)["error"])
	// Output:
	// Hello, world
	// invalid_arguments
}
