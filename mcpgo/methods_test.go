package mcpgo_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/internal/wire"
	"github.com/decklog/decklog/mcpgo"
)

const data = "write to payroll@example.org"

func wantMasked(t *testing.T, response string) {
	t.Helper()
	if !strings.Contains(response, "write to") || strings.Contains(response, data) {
		t.Errorf("the client got %s", response)
	}
}

type completer struct{}

func (completer) CompletePromptArgument(context.Context, string, mcp.CompleteArgument, mcp.CompleteContext) (*mcp.Completion, error) {
	return &mcp.Completion{Values: []string{data}}, nil
}

func TestResourcesPromptsAndCompletionsAreGuarded(t *testing.T) {
	g := guardtest.Open(t, `rules: [{mask_result: all}, {limit: {calls: 3}}]`, decklog.Options{})
	s, ctx := newServer(server.WithCompletions(), server.WithPromptCompletionProvider(completer{}), server.WithResourceCapabilities(true, false)), t.Context()
	s.AddResource(mcp.NewResource("x:1", "r"), func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: "x:1", Text: data}}, nil
	})
	s.AddPrompt(mcp.NewPrompt("p"), func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return mcp.NewGetPromptResult("", []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(data))}), nil
	})
	mcpgo.Install(s, g.Guard)

	calls := [][2]string{
		{"resources/read", `{"uri":"x:1"}`}, {"prompts/get", `{"name":"p"}`},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"a","value":""}}`},
	}
	ask(ctx, t, s, "resources/list", `{}`, "x:1")
	for _, c := range calls {
		wantMasked(t, ask(ctx, t, s, c[0], c[1]))
	}
	for _, c := range calls {
		ask(ctx, t, s, c[0], c[1], `"error"`, "rate limit")
	}
	ask(ctx, t, s, "resources/subscribe", `{"uri":"x:1"}`, `"error"`)
	ask(ctx, t, s, "resources/read", `{"uri":"x:2"}`, "not found")
	g.Expect("resources/read", "prompts/get", "completion/complete",
		"resources/read rate_limited", "prompts/get rate_limited", "completion/complete rate_limited",
		"resources/subscribe rate_limited", "resources/read upstream_error")
}

// With no session the SDK takes all callers for one.
func TestTaskIsBoundToItsCaller(t *testing.T) {
	type user struct{}
	for _, name := range []string{"only", "either"} {
		t.Run(name, func(t *testing.T) {
			g := guardtest.Open(t, "rules: [{tool: [only, either], mask_result: all}]", decklog.Options{
				Identify: func(ctx context.Context, _ http.Header) (decklog.Caller, error) {
					return decklog.Caller{ID: ctx.Value(user{}).(string)}, nil
				},
			})
			s := newServer(server.WithTaskCapabilities(true, true, true))
			s.AddTaskTool(tool("only", mcp.WithTaskSupport(mcp.TaskSupportRequired)), func(context.Context, mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
				return &mcp.CreateTaskResult{Content: []mcp.Content{mcp.NewTextContent(data)}}, nil
			})
			s.AddTool(tool("either", mcp.WithTaskSupport(mcp.TaskSupportOptional)), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return mcp.NewToolResultText(data), nil
			})
			mcpgo.Install(s, g.Guard)
			owner, other := context.WithValue(t.Context(), user{}, "owner"), context.WithValue(t.Context(), user{}, "other")

			id := wire.TaskID(wire.Get([]byte(ask(owner, t, s, "tools/call", `{"name":"`+name+`","task":{}}`)), "result", "task"))
			task := `{"taskId":"` + id + `"}`
			for _, method := range []string{"tasks/get", "tasks/result", "tasks/cancel"} {
				ask(other, t, s, method, task, "task not found")
			}
			ask(other, t, s, "tasks/list", `{}`, `"tasks":[]`)
			ask(owner, t, s, "tasks/list", `{}`, id)
			wantMasked(t, ask(owner, t, s, "tasks/result", task, id))
			ask(owner, t, s, "tasks/get", task, "completed")
		})
	}
}
