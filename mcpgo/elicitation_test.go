package mcpgo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/mcpgo"
)

func TestClockStandsStillWhileAPersonIsAsked(t *testing.T) {
	const timeout = time.Second
	for name, serve := range map[string]func(*testing.T, *server.MCPServer) sdk.Transport{"stdio": overStdio, "http": overHTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := guardtest.Open(t, fmt.Sprintf("rules: [{timeout: %v}]", timeout), decklog.Options{}), newServer(server.WithElicitation())
			var own server.ClientSession
			s.Use(func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
				return func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					own = server.ClientSessionFromContext(ctx)
					return next(ctx, req)
				}
			})
			mcpgo.Install(s, g.Guard)
			s.AddTool(tool("ask"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				offersAllOf(t, own, server.ClientSessionFromContext(ctx))
				question := mcp.ElicitationParams{Message: "Sure?", RequestedSchema: map[string]string{"type": "object"}}
				_, err := s.RequestElicitation(ctx, mcp.ElicitationRequest{Params: question})
				return mcp.NewToolResultText("asked"), err
			})
			client := sdk.NewClient(&sdk.Implementation{Name: "agent"}, &sdk.ClientOptions{
				ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					time.Sleep(2 * timeout)
					return &sdk.ElicitResult{Action: "decline"}, nil
				},
			})
			session, err := client.Connect(t.Context(), serve(t, s), &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "ask"}); err != nil {
				t.Fatal(err)
			}
			g.Expect("ask")
		})
	}
}

func TestWhatAHandlerSaysBesideItsResultIsMaskedToo(t *testing.T) {
	const said = "mail ada@example.org"
	for name, serve := range map[string]func(*testing.T, *server.MCPServer) sdk.Transport{"stdio": overStdio, "http": overHTTP} {
		t.Run(name, func(t *testing.T) {
			g, s := guardtest.Open(t, "rules: [{mask_result: all}]", decklog.Options{}), newServer()
			s.EnableSampling()
			mcpgo.Install(s, g.Guard)
			s.AddTool(tool("tell"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				var request mcp.CreateMessageRequest
				request.Messages = []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.NewTextContent(said)}}
				_, err := s.RequestSampling(ctx, request) //nolint:staticcheck // deprecated, and servers still ask
				return mcp.NewToolResultText("told"), errors.Join(err,
					s.SendNotificationToClient(ctx, "notifications/progress", map[string]any{"progressToken": "p", "progress": 1, "message": said}))
			})
			heard := make(chan string, 2)
			client := sdk.NewClient(&sdk.Implementation{Name: "agent"}, &sdk.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { heard <- r.Params.Message },
				CreateMessageHandler: func(_ context.Context, r *sdk.CreateMessageRequest) (*sdk.CreateMessageResult, error) { //nolint:staticcheck // servers still ask
					heard <- r.Params.Messages[0].Content.(*sdk.TextContent).Text
					return &sdk.CreateMessageResult{Role: "assistant", Model: "m", Content: &sdk.TextContent{Text: "yes"}}, nil //nolint:staticcheck // as above
				},
			})
			session, err := client.Connect(t.Context(), serve(t, s), &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "tell"}); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				if got := <-heard; got != "mail [email]" {
					t.Errorf("the client heard %q", got)
				}
			}
		})
	}
}

// offersAllOf fails once the SDK gives its sessions a method that the wrapper hides from handlers.
func offersAllOf(t *testing.T, own, wrapped server.ClientSession) {
	for method := range reflect.TypeOf(own).Methods() {
		_, ok := reflect.TypeOf(wrapped).MethodByName(method.Name)
		if !ok && !slices.Contains([]string{"SetWriter", "SetProtocolVersion"}, method.Name) { // in no exported interface
			t.Errorf("the handler's session lacks %s", method.Name)
		}
	}
}

func overStdio(t *testing.T, s *server.MCPServer) sdk.Transport {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() { _ = server.NewStdioServer(s).Listen(t.Context(), serverIn, serverOut) }()
	return &sdk.IOTransport{Reader: clientIn, Writer: clientOut}
}

func overHTTP(t *testing.T, s *server.MCPServer) sdk.Transport {
	site := httptest.NewServer(server.NewStreamableHTTPServer(s))
	t.Cleanup(site.Close)
	return &sdk.StreamableClientTransport{Endpoint: site.URL}
}
