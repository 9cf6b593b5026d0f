package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// addVariants serves a library, with a prompt and a resource, in each way that a sign-in can meet a server.
func (s *signInSite) addVariants(mux *http.ServeMux) {
	library := func(reader string) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "library"}, nil)
		server.AddTool(&mcp.Tool{Name: "whoami", Title: reader, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: reader + strings.TrimPrefix(r.Extra.Header.Get("Authorization"), "Bearer")}}}, nil
		})
		server.AddTool(&mcp.Tool{Name: "wait", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			s.waiting.Store(true)
			defer s.waiting.Store(false)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		server.AddPrompt(&mcp.Prompt{Name: reader}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Description: reader}, nil
		})
		server.AddResource(&mcp.Resource{Name: reader, URI: "shelf:1"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "shelf:1", Text: reader}}}, nil
		})
		return server
	}
	member, guest := library("member"), library("guest")
	get := func(r *http.Request) *mcp.Server {
		if r.Header.Get("Authorization") == "" {
			return guest
		}
		return member
	}
	sessions, stateless := mcp.NewStreamableHTTPHandler(get, nil), mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
	// when sends the requests that hold a text one way, and the rest another.
	when := func(text string, then, otherwise http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // the handler refuses a part
			r.Body = io.NopCloser(bytes.NewReader(body))
			if bytes.Contains(body, []byte(text)) {
				then.ServeHTTP(w, r)
			} else {
				otherwise.ServeHTTP(w, r)
			}
		}
	}
	refuse := func(status, code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			request := struct{ ID json.RawMessage }{[]byte("null")}
			_ = json.NewDecoder(r.Body).Decode(&request) // a GET has none
			signInJSON(w, status, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, request.ID, code))
		}
	}
	mux.Handle("/legacy", s.protect(when("resources/templates/list", refuse(http.StatusOK, -32601), sessions)))
	mux.Handle("/modern", s.protect(when("io.modelcontextprotocol/protocolVersion", stateless, refuse(http.StatusBadRequest, -32022))))
	mux.Handle("/lazy", when("server/discover", stateless, s.protect(stateless)))
	mux.Handle("/open-legacy", sessions)
	mux.Handle("/open-modern", stateless)
}

func TestSignInNeedsNoRestart(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	var cases sync.WaitGroup // they only wait, so more run at once than t.Parallel would allow
	defer cases.Wait()
	for _, c := range []struct{ path, revision, before string }{
		{"legacy", interopModern, "decklog login"},
		{"modern", interopModern, "decklog login"},
		{"lazy", interopModern, "decklog login"},
		{"open-legacy", interopLegacy, "guest"},
		{"open-modern", interopModern, "guest"},
	} {
		cases.Go(func() {
			t.Run(c.path, func(t *testing.T) {
				site, h, ctx := newSignInSite(t, 3600), rig.NewHome(t, ""), t.Context()
				var changed [3]atomic.Bool
				session := signInConnect(t, &mcp.CommandTransport{Command: h.Command("run", "--url", site.server+"/"+c.path)}, c.revision, &mcp.ClientOptions{
					ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) { changed[0].Store(true) },
					PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) { changed[1].Store(true) },
					ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { changed[2].Store(true) },
				})
				lists := func() string {
					tools, err := session.ListTools(ctx, nil)
					signInMust(t, err)
					prompts, err := session.ListPrompts(ctx, nil)
					signInMust(t, err)
					resources, err := session.ListResources(ctx, nil)
					signInMust(t, err)
					_, err = session.ListResourceTemplates(ctx, nil)
					signInMust(t, err)
					text, err := json.Marshal([]any{tools.Tools, prompts.Prompts, resources.Resources})
					signInMust(t, err)
					return string(text)
				}
				if offered := session.InitializeResult().Capabilities; offered.Prompts == nil || offered.Resources == nil {
					t.Fatalf("the client is offered only %+v", offered)
				}
				signInSays(t, lists(), c.before)
				signInSays(t, signInCall(t, session, "whoami"), c.before)

				site.login(h, "decklog login "+site.server+"/"+c.path)
				if c.before == "guest" { // nothing was denied, so it takes a request to notice
					signInSays(t, signInCall(t, session, "whoami"), "member")
				}
				testenv.Eventually(t, "the client hears of each list", func() bool { return changed[0].Load() && changed[1].Load() && changed[2].Load() })
				signInSays(t, lists(), `"title":"member"`, `[{"name":"member"}]`, `"name":"member","uri"`)
				prompt, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "member"})
				signInMust(t, err)
				resource, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "shelf:1"})
				signInMust(t, err)
				if got := []string{signInCall(t, session, "whoami"), prompt.Description, resource.Contents[0].Text}; !slices.Equal(got, []string{"member [redacted]", "member", "member"}) {
					t.Errorf("the server answered %q", got)
				}
				if c.path == "modern" {
					signInMust(t, session.Ping(ctx, nil))
					change, cancel := context.WithCancel(ctx)
					go session.CallTool(change, &mcp.CallToolParams{Name: "wait", Arguments: struct{}{}}) //nolint:errcheck // it is cancelled
					testenv.Eventually(t, "the tool runs", site.waiting.Load)
					cancel()
					cancelled := time.Now()
					testenv.Eventually(t, "the tool is cancelled", func() bool { return !site.waiting.Load() })
					if time.Since(cancelled) > 50*time.Second {
						t.Error("the server was told only when the wait for a late answer had ended")
					}
				}
			})
		})
	}
}
