package mcpsdk_test

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/mcpsdk"
)

type (
	searchParams struct {
		mcp.ParamsBase
		Query string `json:"query"`
	}
	searchResult struct {
		mcp.ResultBase
		Found string `json:"found"`
	}
)

func TestResourcesPromptsAndCustomMethodsAreGuarded(t *testing.T) {
	const data = "write to payroll@example.org"
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			g := guardtest.Open(t, `rules: [{mask_result: all}, {tool: resources/read, when: 'args.uri == "x:2"', deny: Not that one.}]`, decklog.Options{})
			s, ctx := newServer(nil), t.Context()
			s.AddResource(&mcp.Resource{URI: "x:1"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: data}}}, nil
			})
			s.AddPrompt(&mcp.Prompt{Name: "p"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: data}}}}, nil
			})
			s.AddPrompt(&mcp.Prompt{Name: "crash"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) { panic("boom") })
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			check(mcp.AddReceivingCustomMethod(s, "acme/search", func(context.Context, *mcp.ServerSession, *searchParams) (*searchResult, error) {
				return &searchResult{Found: data}, nil
			}))
			mcpsdk.Install(s, g.Guard)

			client := mcp.NewClient(&mcp.Implementation{Name: "tester"}, nil)
			check(mcp.AddSendingCustomMethod[*searchParams, *searchResult](client, "acme/search"))
			near, far := mcp.NewInMemoryTransports()
			_, err := s.Connect(ctx, far, nil)
			check(err)
			session, err := client.Connect(ctx, near, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			check(err)
			defer session.Close()

			_, err = session.ListResources(ctx, nil)
			check(err)
			resource, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "x:1"})
			check(err)
			prompt, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "p"})
			check(err)
			search, err := mcp.CallCustomMethod[*searchParams, *searchResult](ctx, session, "acme/search", &searchParams{Query: "q"})
			check(err)
			for _, text := range []string{resource.Contents[0].Text, prompt.Messages[0].Content.(*mcp.TextContent).Text, search.Found} {
				if !strings.HasPrefix(text, "write to") || text == data {
					t.Errorf("the client got %q", text)
				}
			}
			if _, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "x:2"}); err == nil || !strings.Contains(err.Error(), "Not that one.") {
				t.Errorf("a denied read gave %v", err)
			}
			if _, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "crash"}); err == nil || !strings.Contains(err.Error(), "crashed") {
				t.Errorf("a panic gave %v", err)
			}
			g.Expect("resources/read", "prompts/get", "acme/search", "resources/read denied", "prompts/get upstream_error panic")
		})
	}
}
