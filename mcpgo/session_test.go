package mcpgo_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/mcpgo"
)

func TestNotificationsComeOnTheirRequestsStreamAsWithNoGuard(t *testing.T) {
	const burst = 1000 // many times what the SDK's channels hold
	stream := func(t *testing.T, s *server.MCPServer) string {
		s.AddTool(tool("count"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for i := range burst {
				params := map[string]any{"progressToken": 1<<53 + 1, "progress": i, "message": "counting"}
				if err := s.SendNotificationToClient(ctx, "notifications/progress", params); err != nil {
					return nil, err
				}
			}
			return mcp.NewToolResultText("counted"), nil
		})
		site := httptest.NewServer(server.NewStreamableHTTPServer(s, server.WithStateLess(true)))
		defer site.Close()
		response, err := http.Post(site.URL, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count"}}`))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return string(body)
	}
	want := stream(t, newServer())
	if !strings.Contains(want, fmt.Sprint(`"progress":`, burst-1)) {
		t.Fatalf("the SDK alone sent %.200s", want)
	}
	for _, config := range []string{"", "rules: [{mask_result: all}]"} {
		s := newServer()
		mcpgo.Install(s, guardtest.Open(t, config, decklog.Options{}).Guard)
		if got := stream(t, s); got != want {
			t.Errorf("under %q the stream has %d of %d events, and starts %.200s", config, strings.Count(got, "data:"), burst+1, got)
		}
	}
}

func TestNotificationAfterItsHandlersEndIsMaskedAndSent(t *testing.T) {
	s, kept, heard := newServer(), make(chan context.Context, 1), make(chan string, 1)
	mcpgo.Install(s, guardtest.Open(t, "rules: [{mask_result: all}]", decklog.Options{}).Guard)
	s.AddTool(tool("start"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		kept <- ctx
		return mcp.NewToolResultText("started"), nil
	})
	session, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { heard <- r.Params.Message },
	}).Connect(t.Context(), overStdio(t, s), &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "start"}); err != nil {
		t.Fatal(err)
	}
	params := map[string]any{"progressToken": "p", "progress": 1, "message": "mail ada@example.org"}
	if err := s.SendNotificationToClient(<-kept, "notifications/progress", params); err != nil {
		t.Fatal(err)
	}
	select {
	case got := <-heard:
		if got != "mail [email]" {
			t.Errorf("the client heard %q", got)
		}
	case <-time.After(time.Minute):
		t.Error("the client heard nothing")
	}
}
