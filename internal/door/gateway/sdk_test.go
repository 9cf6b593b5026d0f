package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const legacy, modern = "2025-11-25", "2026-07-28"

func connect(t *testing.T, url, revision string, via *http.Client, o *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "tester", Version: "1"}, o).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: via}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(t, err)
	t.Cleanup(func() { session.Close() })
	same(t, session.InitializeResult().ProtocolVersion, revision)
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, name string, arguments map[string]any) string {
	t.Helper()
	got, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	must(t, err)
	return got.Content[0].(*mcp.TextContent).Text
}

// sdkServer has the tools echo, wait, which reports its start and its end, and ask.
func sdkServer(waits chan<- string) *mcp.Server {
	type words struct {
		Text string `json:"text,omitempty"`
	}
	say := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	server, reads := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, nil), &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(server, &mcp.Tool{Name: "echo", Annotations: reads}, func(_ context.Context, _ *mcp.CallToolRequest, in words) (*mcp.CallToolResult, any, error) {
		return say(in.Text), nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "wait", Annotations: reads}, func(ctx context.Context, _ *mcp.CallToolRequest, _ words) (*mcp.CallToolResult, any, error) {
		waits <- "started"
		<-ctx.Done()
		waits <- "stopped"
		return nil, nil, ctx.Err()
	})
	mcp.AddTool(server, &mcp.Tool{Name: "ask", Annotations: reads}, func(ctx context.Context, req *mcp.CallToolRequest, _ words) (*mcp.CallToolResult, any, error) {
		got, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Sure?"})
		if err != nil {
			return nil, nil, err
		}
		return say(got.Action), nil, nil
	})
	return server
}

func TestOfficialSDKAtBothEnds(t *testing.T) {
	for name, c := range map[string]struct {
		revision string
		options  mcp.StreamableHTTPOptions
	}{
		"legacy SSE":       {legacy, mcp.StreamableHTTPOptions{}},
		"legacy resumable": {legacy, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}},
		"legacy JSON":      {legacy, mcp.StreamableHTTPOptions{JSONResponse: true}},
		"modern SSE":       {modern, mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}},
		"modern JSON":      {modern, mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true, JSONResponse: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			waits := make(chan string, 2)
			server := sdkServer(waits)
			upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &c.options))
			t.Cleanup(upstream.Close)
			r := start(t, setup{upstream: upstream.URL})
			session := connect(t, r.url+"/mcp/shop", c.revision, nil, &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "decline"}, nil
				},
			})
			holds(t, callTool(t, session, "echo", map[string]any{"text": 1}), "Invalid arguments", true)

			ctx, cancel := context.WithCancel(t.Context())
			go func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "wait"}) }()
			same(t, receive(t, waits), "started")
			cancel()
			same(t, receive(t, waits), "stopped")

			large := strings.Repeat("é ", 100_000)
			same(t, callTool(t, session, "echo", map[string]any{"text": large}), large)
			rows := []string{"echo invalid_arguments 200", "wait cancelled 200", "echo ok 200"}
			if c.revision == legacy {
				same(t, callTool(t, session, "ask", nil), "decline")
				rows = append(rows, "ask ok 200")
			}
			must(t, session.Close())
			same(t, r.expectRows(rows...)[0].Client, "tester")
		})
	}
}

type bearer struct {
	secret string
	next   http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.secret)
	return b.next.RoundTrip(r)
}

func decklog(t *testing.T, h home.Home, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/decklog"), append([]string{"--home", h.Dir}, args...)...)
}

func TestBinaryServesAStdioServerOverTLSAndDrainsOnSIGTERM(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	h := home.Home{Dir: t.TempDir()}
	must(t, os.WriteFile(h.Config(), fmt.Appendf(nil, "servers: {shop: {command: [%q]}}\nrules: [{tool: slow_report, approval: {auto: 'true'}}]", testenv.Build(t, "./examples/shop")), 0o600))
	key, err := decklog(t, h, "keys", "create", "agent", "--scope", "read", "--json").Output()
	must(t, err)
	flags, trusting := testenv.Certificate(t)
	via := &http.Client{Transport: bearer{wire.String(wire.Get(key, "secret")), trusting}}

	serve := decklog(t, h, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	serve.Dir, serve.Stderr = h.Dir, t.Output()
	stdout, err := serve.StdoutPipe()
	must(t, err)
	must(t, serve.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	url := strings.TrimSpace(strings.TrimPrefix(line, "listening on ")) + "/mcp/shop"
	holds(t, url, "https://127.0.0.1:", true)

	holds(t, callTool(t, connect(t, url, modern, via, nil), "delete_order", map[string]any{"id": 1}), "lacks the scope", true)
	session := connect(t, url, legacy, via, nil)
	go func() {
		// The rule gives the call an intent, which shows that it has been admitted.
		for t.Context().Err() == nil {
			if trail, _ := decklog(t, h, "audit", "export").Output(); strings.Contains(string(trail), "slow_report") {
				_ = serve.Process.Signal(syscall.SIGTERM)
				return
			}
		}
	}()
	holds(t, callTool(t, session, "slow_report", map[string]any{"seconds": 2}), "total_cents", true)
	must(t, serve.Wait())
	expectRowsIn(t, h, "delete_order forbidden 200", "slow_report ok 200")
}

func TestBinaryRefusesUnsafeOrWrongFlags(t *testing.T) {
	t.Parallel()
	h := home.Home{Dir: t.TempDir()}
	must(t, os.WriteFile(h.Config(), []byte("auth: none"), 0o600))
	for flag, want := range map[string]string{
		"--listen=0.0.0.0:0":   "only on loopback",
		"--listen=:0":          "only on loopback",
		"--listen=7411":        "HOST:PORT",
		"--allow-origin=*":     "allowed origin",
		"--allow-host=a.b/mcp": "allowed host",
		"--tls-cert=cert.pem":  "tls-key",
		"--max-sessions=0":     "above zero",
	} {
		cmd := decklog(t, h, "serve", "--listen=127.0.0.1:0", flag)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%s: status %d, %s", flag, cmd.ProcessState.ExitCode(), out)
		}
	}
}
