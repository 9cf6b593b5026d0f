package mcpsdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/mcpsdk"
)

const legacy, modern = "2025-11-25", "2026-07-28"

func newServer(options *mcp.ServerOptions) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "orders"}, options)
	addTool(s, "get", true, func() (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: `{"order_id":7,"status":"shipped"}`}}}, nil
	})
	return s
}

func addTool(s *mcp.Server, name string, read bool, run func() (*mcp.CallToolResult, error)) {
	schema := json.RawMessage(`{"type":"object","properties":{"order_id":{"type":"integer"}}}`)
	s.AddTool(&mcp.Tool{Name: name, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: read}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return run() })
}

func dial(t testing.TB, transport mcp.Transport, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "tester"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func connect(t testing.TB, s *mcp.Server, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	near, far := mcp.NewInMemoryTransports()
	if _, err := s.Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	return dial(t, near, revision, options)
}

func call(t testing.TB, session *mcp.ClientSession, tool string) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestInstallingAgainAddsNoRow(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer(nil)
	mcpsdk.Install(s, g.Guard)
	mcpsdk.Install(s, g.Guard)
	call(t, connect(t, s, modern, nil), "get")
	g.Expect("get")
}

func TestInstallSaysThatItLacksAGuard(t *testing.T) {
	defer func() {
		if p := fmt.Sprint(recover()); !strings.Contains(p, "decklog.Open") {
			t.Errorf("the panic is %s", p)
		}
	}()
	mcpsdk.Install(newServer(nil), nil)
}

func TestRowNamesTheServer(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer(nil)
	mcpsdk.Install(s, g.Guard)
	call(t, connect(t, s, modern, nil), "get")
	if got := g.Expect("get")[0].Server; got != "orders" {
		t.Errorf("the row names the server %q", got)
	}
}

func TestServerOutlivesAPanicAndKeepsItsErrors(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer(nil)
	addTool(s, "crash", true, func() (*mcp.CallToolResult, error) { panic("boom") })
	addTool(s, "coded", true, func() (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: 4242, Message: "own", Data: json.RawMessage(`{"n":1}`)}
	})
	addTool(s, "missing", true, func() (*mcp.CallToolResult, error) {
		result := new(mcp.CallToolResult)
		result.SetError(fs.ErrNotExist)
		return result, nil
	})
	mcpsdk.Install(s, g.Guard)
	seen := make(chan error, 10)
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			if r, ok := result.(*mcp.CallToolResult); ok && r.GetError() != nil {
				seen <- r.GetError()
			}
			return result, err
		}
	})

	session := connect(t, s, modern, nil)
	if !call(t, session, "crash").IsError || !call(t, session, "missing").IsError || len(seen) != 1 || !errors.Is(<-seen, fs.ErrNotExist) {
		t.Error("a failure was lost")
	}
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "coded"})
	if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != 4242 || string(e.Data) != `{"n":1}` {
		t.Errorf("the client got %#v", err)
	}
	g.Expect("crash tool_error panic", "missing tool_error", "coded upstream_error")
}

func TestToolsMayChangeAfterInstall(t *testing.T) {
	g, s := guardtest.Open(t, "", decklog.Options{}), newServer(nil)
	mcpsdk.Install(s, g.Guard)
	changed := make(chan struct{}, 10)
	session := connect(t, s, legacy, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
	call(t, session, "get")
	addTool(s, "get", false, func() (*mcp.CallToolResult, error) { return nil, nil })
	<-changed
	call(t, session, "get")
	addTool(s, "new", true, func() (*mcp.CallToolResult, error) { return nil, nil })
	call(t, session, "new")
	if rows := g.Expect("get", "get tool_changed", "new"); rows[1].Effect != "destructive" {
		t.Errorf("the changed tool's effect is %s", rows[1].Effect)
	}
}

func TestAToolMeetsTheRulesOfItsPinnedEffect(t *testing.T) {
	g := guardtest.Open(t, "rules: [{effect: send, deny: true}]", decklog.Options{})
	for _, hints := range []*mcp.ToolAnnotations{{DestructiveHint: new(false)}, nil, {ReadOnlyHint: true}} {
		s := newServer(nil)
		s.AddTool(&mcp.Tool{Name: "mail", InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: hints},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
		mcpsdk.Install(s, g.Guard)
		call(t, connect(t, s, modern, nil), "mail")
	}
	g.Expect("mail denied", "mail denied tool_changed", "mail denied tool_changed")
}

//nolint:staticcheck // logging is deprecated, and clients still ask for it
func TestLogNotificationGoesToAClientThatAsks(t *testing.T) {
	for _, revision := range []string{legacy, modern} {
		g, s := guardtest.Open(t, "", decklog.Options{}), newServer(&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{}})
		mcpsdk.Install(s, g.Guard)
		logs := make(chan *mcp.LoggingMessageParams, 10)
		session := connect(t, s, revision, &mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, r *mcp.LoggingMessageRequest) { logs <- r.Params }})
		if session.InitializeResult().Capabilities.Logging == nil {
			t.Error("the server does not claim logging")
		}
		call(t, session, "get")
		params := &mcp.CallToolParams{Name: "get", Meta: mcp.Meta{"io.modelcontextprotocol/logLevel": "info"}}
		if revision == legacy {
			if err := session.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "info"}); err != nil {
				t.Fatal(err)
			}
			params.Meta = nil
		}
		if _, err := session.CallTool(t.Context(), params); err != nil {
			t.Fatal(err)
		}
		if first := <-logs; first.Logger != "decklog" || first.Data.(map[string]any)["id"] != g.Expect("get", "get")[1].ID {
			t.Errorf("%s: the first notification is %+v", revision, first)
		}
	}
}

func TestGuardsOwnListComesFromTheSameClient(t *testing.T) {
	for _, revision := range []string{legacy, modern} {
		g, s, asked := guardtest.Open(t, "", decklog.Options{}), newServer(nil), make(chan string, 10)
		s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if list, ok := req.(*mcp.ListToolsRequest); ok {
					asked <- fmt.Sprint(list.ProtocolVersion(), " ", list.ClientInfo().Name, " ", list.Params.Meta[mcp.MetaKeyProtocolVersion] != nil)
				}
				return next(ctx, method, req)
			}
		})
		mcpsdk.Install(s, g.Guard)
		call(t, connect(t, s, revision, nil), "get")
		if got, want := <-asked, fmt.Sprint(revision, " tester ", revision == modern); got != want || g.Expect("get")[0].Client != "tester" {
			t.Errorf("the list was asked for as %q, want %q", got, want)
		}
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestLimitsFollowTheTokensUserAcrossServersMadeForEachRequest(t *testing.T) {
	g := guardtest.Open(t, "rules: [{limit: {calls: 1, per: session}}]", decklog.Options{})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		s := newServer(nil)
		mcpsdk.Install(s, g.Guard)
		return s
	}, &mcp.StreamableHTTPOptions{Stateless: true})
	web := httptest.NewServer(auth.RequireBearerToken(func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: strings.TrimPrefix(token, "of-"), Expiration: time.Now().Add(time.Hour)}, nil
	}, nil)(handler))
	t.Cleanup(web.Close)
	for _, token := range []bearer{"of-ann", "of-ben", "of-ann"} {
		call(t, dial(t, &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: &http.Client{Transport: token}}, modern, nil), "get")
	}
	g.Expect("ann get", "ben get", "ann get rate_limited")
}

func TestHeldCallEndsWhenAStatelessClientHangsUp(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	g, s, ended := guardtest.Open(t, "rules: [{approval: true}]", decklog.Options{}), newServer(nil), make(chan struct{})
	mcpsdk.Install(s, g.Guard)
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "tools/call" {
				hangUp()
				defer close(ended)
			}
			return next(ctx, method, req)
		}
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s },
		&mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}))
	t.Cleanup(web.Close)
	if _, err := dial(t, &mcp.StreamableClientTransport{Endpoint: web.URL}, modern, nil).CallTool(ctx, &mcp.CallToolParams{Name: "get"}); err == nil {
		t.Fatal("the call was answered")
	}
	<-ended
	g.Expect("get cancelled")
}

// The middleware adds the difference between the two, its share of the store's
// work included. No transport is involved.
func BenchmarkReadCall(b *testing.B) {
	for _, name := range []string{"bare", "guarded"} {
		b.Run(name, func(b *testing.B) {
			s := newServer(nil)
			if name == "guarded" {
				mcpsdk.Install(s, guardtest.Open(b, "", decklog.Options{}).Guard)
			}
			var handle mcp.MethodHandler
			var request mcp.Request
			s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				handle = next
				return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
					request = req
					return next(ctx, method, req)
				}
			})
			if _, err := connect(b, s, modern, nil).CallTool(b.Context(), &mcp.CallToolParams{Name: "get", Arguments: json.RawMessage(`{"order_id":7}`)}); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if result, err := handle(b.Context(), "tools/call", request); err != nil || result.(*mcp.CallToolResult).IsError {
					b.Fatal(result, err)
				}
			}
		})
	}
}

func TestClockStandsStillWhileAPersonIsAsked(t *testing.T) {
	const timeout = time.Second
	g, s := guardtest.Open(t, fmt.Sprintf("rules: [{timeout: %v}]", timeout), decklog.Options{}), newServer(nil)
	s.AddTool(&mcp.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_, err := r.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Sure?"})
		return new(mcp.CallToolResult), err
	})
	mcpsdk.Install(s, g.Guard)
	thinks := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		time.Sleep(2 * timeout)
		return &mcp.ElicitResult{Action: "decline"}, nil
	}}
	if result := call(t, connect(t, s, legacy, thinks), "ask"); result.IsError {
		t.Errorf("the call failed: %+v", result.Content[0])
	}
}

func TestWhatAHandlerSaysBesideItsResultIsMaskedToo(t *testing.T) {
	const said = "mail ada@example.org"
	g, s := guardtest.Open(t, "rules: [{mask_result: all}]", decklog.Options{}), newServer(nil)
	s.AddTool(&mcp.Tool{Name: "tell", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return new(mcp.CallToolResult), r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "p", Message: said})
	})
	mcpsdk.Install(s, g.Guard)
	heard := make(chan *mcp.ProgressNotificationParams, 1)
	listens := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params }}
	if result := call(t, connect(t, s, legacy, listens), "tell"); result.IsError {
		t.Fatalf("the call failed: %+v", result.Content[0])
	}
	if got := <-heard; got.Message != "mail [email]" || got.ProgressToken != "p" {
		t.Errorf("the client heard %+v", got)
	}
}
