//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/mcpsdk"
)

var libraryLimits = []limit[*decklog.Guard]{
	{
		name: "abandoned handlers of a tool", below: 255, above: 256, longAbove: 100_000, want: [2]string{"timeout", "rate_limited"},
		setup: setup{rule: "{tool: 't*', timeout: 1ms}"}, try: abandoning(1),
	},
	{
		name: "abandoned handlers", below: 4095, above: 4096, longAbove: 100_000, want: [2]string{"timeout", "rate_limited"},
		setup: setup{rule: "{tool: 't*', timeout: 1ms}"}, try: abandoning(1000),
	},
	{
		name: "sessions", below: 9999, above: 20_000, longAbove: 200_000, want: [2]string{"rate_limited", ""}, // up to twice the limit are kept
		setup: setup{rule: "{tool: t, limit: {calls: 1, per: session, every: 1h}}"},
		try: func(r *run, g *decklog.Guard, n int) string {
			for i := range n + 1 {
				r.do(g, i, "t", nothing)
			}
			return r.do(g, 0, "t", nothing)
		},
	},
	{name: "tool lists", below: 255, above: 512, longAbove: 10_000, want: [2]string{"kept", "listed again"}, try: listsOfSessions},
}

// TestLibraryLimits starts itself again, since its caps cannot be lifted.
func TestLibraryLimits(t *testing.T) {
	slow(t)
	t.Parallel()
	if os.Getenv("FAULTS_ALONE") != "" {
		capped(t, os.Getpid())
		tryLimits(t, libraryLimits, meteredLibrary)
		return
	}
	alone := exec.Command(os.Args[0], "-test.run=^TestLibraryLimits$", "-test.v", fmt.Sprint("-long=", *long))
	alone.Env, alone.Stdout, alone.Stderr = append(os.Environ(), "FAULTS_ALONE=1"), t.Output(), t.Output()
	ok(t, alone.Run())
}

// openLibrary takes a call's header "Caller" for who it is from.
func (r *run) openLibrary(t *testing.T) *decklog.Guard {
	g, err := decklog.Open(t.Context(), decklog.Options{
		Home: r.Dir, Config: r.Path("decklog.yaml"), Name: "puppet", Logger: slog.New(slog.DiscardHandler),
		Identify: func(_ context.Context, header http.Header) (decklog.Caller, error) {
			return decklog.Caller{ID: header.Get("Caller")}, nil
		},
	})
	ok(t, err)
	return g
}

func meteredLibrary(r *run, _ setup) (*decklog.Guard, func()) {
	debug.FreeOSMemory()
	ok(r.t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // which resets the peak
	g := r.openLibrary(r.t)
	return g, func() {
		ok(r.t, g.Close())
		r.t.Logf("%d MiB", kibibytes(r.t, os.Getpid(), "VmHWM")>>10)
	}
}

type function = func(context.Context) (json.RawMessage, error)

func nothing(context.Context) (json.RawMessage, error) { return nil, nil }

// do makes a read, and returns its code.
func (r *run) do(g *decklog.Guard, caller int, tool string, fn function) string {
	_, err := g.Do(r.t.Context(), decklog.Call{Tool: tool, Effect: decklog.Read, Header: http.Header{"Caller": {fmt.Sprint("c", caller)}}}, fn)
	if refusal, refused := errors.AsType[*decklog.Error](err); refused {
		return refusal.Code
	} else if err != nil {
		r.t.Error(err)
	}
	return ""
}

// abandoning spreads n calls whose handlers ignore their timeout over some tools, and makes one more.
func abandoning(tools int) func(*run, *decklog.Guard, int) string {
	return func(r *run, g *decklog.Guard, n int) string {
		released := make(chan struct{})
		defer close(released)
		stuck := func(context.Context) (json.RawMessage, error) { <-released; return nil, nil }
		inParallel(n, 8, func(i int) { r.do(g, 0, fmt.Sprint("t", i%tools), stuck) })
		return r.do(g, 0, "t0", stuck)
	}
}

// listsOfSessions says whether a session's list of 100 tools outlasts n other sessions.
func listsOfSessions(r *run, g *decklog.Guard, n int) string {
	ctx, server := r.t.Context(), mcp.NewServer(&mcp.Implementation{Name: "puppet"}, nil)
	for i := range 100 {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("t", i), InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	var lists atomic.Int64
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				lists.Add(1)
			}
			return next(ctx, method, request)
		}
	})
	mcpsdk.Install(server, g)
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer site.Close()
	call := func(session *mcp.ClientSession) *mcp.ClientSession {
		_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "t0"})
		ok(r.t, err)
		return session
	}
	connect := func() *mcp.ClientSession {
		transport := &mcp.StreamableClientTransport{Endpoint: site.URL, DisableStandaloneSSE: true}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "faults"}, nil).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		ok(r.t, err)
		return session
	}
	first := call(connect())
	defer first.Close()
	for range n {
		call(connect()).Close()
	}
	before := lists.Load()
	if call(first); lists.Load() > before {
		return "listed again"
	}
	return "kept"
}
