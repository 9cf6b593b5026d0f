package mcpgo_test

import (
	"context"
	"fmt"
	"os"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpgo"
)

func ExampleInstall() {
	ctx := context.Background()
	s := server.NewMCPServer("greeter", "1.0.0")
	s.AddTool(mcp.NewTool("greet", mcp.WithReadOnlyHintAnnotation(true), mcp.WithString("name", mcp.Required())),
		func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("Hello, " + req.GetString("name", "")), nil
		})

	home, _ := os.MkdirTemp("", "decklog") // leave Home empty to share the command's
	defer os.RemoveAll(home)
	guard, err := decklog.Open(ctx, decklog.Options{Home: home})
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	mcpgo.Install(s, guard)

	agent, _ := client.NewInProcessClient(s)
	defer agent.Close()
	if _, err := agent.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		panic(err)
	}
	result, _ := agent.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "greet", Arguments: map[string]any{"name": "world"}}})
	fmt.Println(mcp.GetTextFromContent(result.Content[0]))
	result, _ = agent.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "greet"}})
	fmt.Println(result.Meta.AdditionalFields["decklog/call"].(map[string]any)["error"])
	// Output:
	// Hello, world
	// invalid_arguments
}
