package mcpgo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/mcpgo"
)

func tool(name string, options ...mcp.ToolOption) mcp.Tool {
	return mcp.NewTool(name, append(options, mcp.WithReadOnlyHintAnnotation(true), mcp.WithNumber("order_id"))...)
}

func get(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return mcp.NewToolResultText(`{"order_id":7,"status":"shipped"}`), nil
}

func failing(err error) server.ToolHandlerFunc {
	return func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, err }
}

func newServer(options ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer("orders", "1", options...)
	s.AddTool(tool("get"), get)
	return s
}

// ask sends a request, and checks that the response holds each of the wanted texts.
func ask(ctx context.Context, t *testing.T, s *server.MCPServer, method, params string, want ...string) string {
	t.Helper()
	response, err := json.Marshal(s.HandleMessage(ctx, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)))
	for _, text := range want {
		if err != nil || !strings.Contains(string(response), text) {
			t.Errorf("%s gave %s, %v; want %s in it", params, response, err, text)
		}
	}
	return string(response)
}

func TestInstallingAgainAddsNoRow(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer()
	mcpgo.Install(s, g.Guard)
	mcpgo.Install(s, g.Guard)
	ask(t.Context(), t, s, "tools/call", `{"name":"get"}`, "shipped")
	g.Expect("get")
}

type coded struct{}

func (coded) Error() string { return "private" }
func (coded) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.JSONRPCErrorDetails{Code: 4242, Message: "public", Data: 9007199254741235}}
}

func TestServerOutlivesAPanicAndKeepsItsErrorsAndHooks(t *testing.T) {
	hooks, found := new(server.Hooks), false
	hooks.AddOnError(func(_ context.Context, _ any, _ mcp.MCPMethod, _ any, err error) {
		found = found || errors.Is(err, fs.ErrNotExist)
	})
	g, s, ctx := guardtest.Open(t, "", decklog.Options{}), newServer(server.WithHooks(hooks)), t.Context()
	mcpgo.Install(s, g.Guard)
	s.AddTool(tool("crash"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) { panic("boom") })
	s.AddTool(tool("missing"), failing(fs.ErrNotExist))
	s.AddTool(tool("exposed"), failing(fmt.Errorf("wrapped: %w", server.NewHandlerError(coded{}))))
	s.AddTool(tool("hidden"), failing(coded{}))
	s.AddTool(tool("empty"), failing(nil))

	ask(ctx, t, s, "tools/call", `{"name":"crash"}`, `"isError":true`)
	ask(ctx, t, s, "tools/call", `{"name":"missing"}`, "-32603", "file does not exist (decklog call id")
	ask(ctx, t, s, "tools/call", `{"name":"exposed"}`, "4242", `"public (decklog`, `"data":9007199254741235`)
	ask(ctx, t, s, "tools/call", `{"name":"hidden"}`, "-32603", `"private (decklog`)
	ask(ctx, t, s, "tools/call", `{"name":"empty"}`, `"isError":true`)
	g.Expect("crash tool_error panic", "missing upstream_error", "exposed upstream_error", "hidden upstream_error", "empty upstream_error")
	if !found {
		t.Error("the server's own hook did not get the handler's error")
	}
}

func TestRowNamesTheServerThoughItsHooksRefuseHandshakes(t *testing.T) {
	hooks := new(server.Hooks)
	hooks.AddOnRequestInitialization(func(_ context.Context, _, message any) error {
		if strings.Contains(fmt.Sprintf("%s", message), "initialize") {
			return fs.ErrPermission
		}
		return nil
	})
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer(server.WithHooks(hooks))
	mcpgo.Install(s, g.Guard)
	ask(t.Context(), t, s, "initialize", `{}`, "permission denied")
	ask(t.Context(), t, s, "tools/call", `{"name":"get"}`, "shipped")
	if got := g.Expect("get")[0].Server; got != "orders" {
		t.Errorf("the row names the server %q", got)
	}
}

func TestCallsThatSkipMiddlewareGetOneRow(t *testing.T) {
	g, s, ctx := guardtest.Open(t, "", decklog.Options{}), newServer(server.WithInputSchemaValidation()), t.Context()
	s.AddTool(tool("needs_task", mcp.WithTaskSupport(mcp.TaskSupportRequired)), get)
	mcpgo.Install(s, g.Guard)
	ask(ctx, t, s, "tools/call", `{"name":"get","arguments":{"order_id":"x"}}`, `"error":"invalid_arguments"`)
	ask(ctx, t, s, "tools/call", `{"name":"nothing"}`, "-32602")
	ask(ctx, t, s, "tools/call", `{"name":7}`, `"error"`)
	ask(ctx, t, s, "tools/call", `{"name":"needs_task"}`, "-32601")
	g.Expect("get invalid_arguments", "(unknown) unknown_tool", "(unknown) invalid_request", "needs_task upstream_error")
}

// On stdio the SDK cancels every call at the end of its input, the first included.
func TestCancelledFirstCallNamesItsTool(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer()
	mcpgo.Install(s, g.Guard)
	ctx, cancel := context.WithCancel(t.Context())
	s.GetHooks().AddBeforeCallTool(func(context.Context, any, *mcp.CallToolRequest) { cancel() })
	ask(ctx, t, s, "tools/call", `{"name":"get"}`, `"error"`)
	g.Expect("get cancelled")
}

func TestTasksAreGuarded(t *testing.T) {
	g := guardtest.Open(t, "rules: [{when: args.order_id > 5, deny: Too high.}]", decklog.Options{})
	s, ctx, ran := newServer(server.WithTaskCapabilities(true, true, true)), t.Context(), make(chan int, 10)
	s.AddTaskTool(tool("only", mcp.WithTaskSupport(mcp.TaskSupportRequired)), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
		ran <- req.GetInt("order_id", 0)
		return &mcp.CreateTaskResult{}, nil
	})
	s.AddTool(tool("either", mcp.WithTaskSupport(mcp.TaskSupportOptional)), get)
	mcpgo.Install(s, g.Guard)

	ask(ctx, t, s, "tools/call", `{"name":"only","arguments":{"order_id":9},"task":{}}`, `"error"`, "Too high.", "decklog call id")
	started := ask(ctx, t, s, "tools/call", `{"name":"only","arguments":{"order_id":1},"task":{}}`, "taskId")
	if first := <-ran; first != 1 {
		t.Errorf("the task ran for order %d", first)
	}
	var handle struct {
		Result struct{ Task struct{ TaskID string } }
	}
	if err := json.Unmarshal([]byte(ask(ctx, t, s, "tools/call", `{"name":"either","arguments":{"order_id":9},"task":{}}`)), &handle); err != nil {
		t.Fatal(err)
	}
	ask(ctx, t, s, "tasks/result", fmt.Sprintf(`{"taskId":%q}`, handle.Result.Task.TaskID), "Too high.")

	records := g.Expect("only denied", "only task", "either denied", "tasks/result tool_error")[1].Records
	if id, ok := strings.CutPrefix(records[0], "task:"); !ok || !strings.Contains(started, id) {
		t.Errorf("the records are %v, and the answer was %s", records, started)
	}
}

func TestEachCallerIsHeldToItsOwnToolList(t *testing.T) {
	type user struct{}
	g := guardtest.Open(t, "", decklog.Options{Identify: func(ctx context.Context, _ http.Header) (decklog.Caller, error) {
		return decklog.Caller{ID: ctx.Value(user{}).(string)}, nil
	}})
	s := newServer(server.WithToolFilter(func(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
		if ctx.Value(user{}) == "guest" {
			return nil
		}
		return tools
	}))
	mcpgo.Install(s, g.Guard)
	var want []string
	for range 10 { // more than the guard would fetch a shared list again
		ask(context.WithValue(t.Context(), user{}, "guest"), t, s, "tools/list", `{}`, `"tools":[]`)
		ask(context.WithValue(t.Context(), user{}, "guest"), t, s, "tools/call", `{"name":"get"}`, "-32602")
		ask(context.WithValue(t.Context(), user{}, "staff"), t, s, "tools/call", `{"name":"get"}`, "shipped")
		want = append(want, "guest (unknown) unknown_tool", "staff get")
	}
	g.Expect(want...)
}

type session struct {
	*server.InProcessSession
	notifications chan mcp.JSONRPCNotification
}

func (s session) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }

func TestLogNotificationGoesToAClientThatAsks(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer()
	mcpgo.Install(s, g.Guard)
	client := session{server.NewInProcessSession("one", nil), make(chan mcp.JSONRPCNotification, 10)}
	ctx := s.WithContext(t.Context(), client)
	ask(ctx, t, s, "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`, `"logging":{}`)
	ask(ctx, t, s, "tools/call", `{"name":"nothing"}`) // the SDK's default level would let this one through
	ask(ctx, t, s, "logging/setLevel", `{"level":"info"}`, `"result"`)
	ask(ctx, t, s, "tools/call", `{"name":"get"}`)
	id := g.Expect("(unknown) unknown_tool", "get")[1].ID
	if n := len(client.notifications); n != 1 || !strings.Contains(fmt.Sprint(<-client.notifications), id) {
		t.Errorf("the client got %d notifications, and not just that of %s", n, id)
	}
}

// The middleware adds the difference between the two, its share of the store's
// work included. No transport is involved.
func BenchmarkReadCall(b *testing.B) {
	request := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","arguments":{"order_id":7},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	for _, name := range []string{"bare", "guarded"} {
		b.Run(name, func(b *testing.B) {
			s := newServer()
			if name == "guarded" {
				mcpgo.Install(s, guardtest.Open(b, "", decklog.Options{}).Guard)
			}
			if first, _ := json.Marshal(s.HandleMessage(b.Context(), request)); !strings.Contains(string(first), "shipped") {
				b.Fatalf("%s", first)
			}
			b.ReportAllocs()
			for b.Loop() {
				s.HandleMessage(b.Context(), request)
			}
		})
	}
}
