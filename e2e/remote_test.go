package e2e

import (
	"bytes"
	"context"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/testenv"
)

// Nothing about these looks like a secret, so masking cannot be what hides them.
const remoteInURL, remoteInHeader = "marmalade", "gooseberry"

// remoteServer is an SDK server on HTTP that can forget its sessions.
type remoteServer struct {
	*mcp.Server
	http     *httptest.Server
	revision string
	handler  atomic.Pointer[mcp.StreamableHTTPHandler]
	events   chan string
	opened   atomic.Int32 // sessions
}

func newRemoteServer(t *testing.T, revision string) *remoteServer {
	s := &remoteServer{revision: revision, events: make(chan string, 100)}
	s.Server = mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, &mcp.ServerOptions{
		InitializedHandler: func(context.Context, *mcp.InitializedRequest) { s.opened.Add(1) },
	})
	s.add("echo", func(_ context.Context, r *mcp.CallToolRequest) string { return string(r.Params.Arguments) })
	s.add("hold", func(ctx context.Context, _ *mcp.CallToolRequest) string {
		s.events <- "holding"
		select {
		case <-ctx.Done():
			s.events <- "cancelled"
		case <-t.Context().Done():
		}
		return ""
	})
	s.add("hang_up", func(ctx context.Context, r *mcp.CallToolRequest) string {
		r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		list, err := r.Session.ListRoots(ctx, nil) //nolint:staticcheck // legacy servers still ask
		if err != nil {
			return err.Error()
		}
		return list.Roots[0].Name
	})
	s.forget()
	s.http = httptest.NewServer(s)
	t.Cleanup(func() { s.http.Close() })
	return s
}

func (s *remoteServer) add(name string, run func(context.Context, *mcp.CallToolRequest) string) {
	schema := map[string]any{"type": "object", "properties": map[string]any{"city": map[string]any{"type": "string", "x-mcp-header": "City"}}}
	s.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r)}}}, nil
	})
}

func (s *remoteServer) forget() {
	options := &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}
	if s.revision == interopModern {
		options = &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}
	}
	s.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, options))
}

func (s *remoteServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("X-Pass") != remoteInHeader || r.URL.Query().Get("k") != remoteInURL:
		http.Error(w, "who are you, "+r.URL.String(), http.StatusUnauthorized)
	case r.URL.Path == "/mcp":
		http.Redirect(w, r, "/mcp/?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
	default:
		if r.Method == http.MethodDelete {
			s.events <- "deleted"
		}
		s.handler.Load().ServeHTTP(w, r)
	}
}

func (s *remoteServer) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-s.events:
		if got != want {
			t.Fatalf("the server saw %q, want %q", got, want)
		}
	case <-time.After(interopPatience):
		t.Fatalf("the server never saw %q", want)
	}
}

// remoteRun is decklog run --url, and an SDK client in front of it.
type remoteRun struct {
	*mcp.ClientSession
	t       *testing.T
	home    string
	cmd     *exec.Cmd
	stderr  bytes.Buffer
	changed chan struct{}
}

func newRemoteRun(t *testing.T, base string) *remoteRun {
	r := &remoteRun{t: t, home: t.TempDir(), changed: make(chan struct{}, 100)}
	r.cmd = exec.Command(testenv.Build(t, "./cmd/decklog"), "run", "--home", r.home, "--url", base+"/mcp?k="+remoteInURL, "--header", "X-Pass: ${PASS}")
	r.cmd.Env, r.cmd.Stderr = append(os.Environ(), "DECKLOG_CONFIG=", "PASS="+remoteInHeader), &r.stderr
	return r
}

// connect lets the client try the modern era first, and expects the server's.
func (r *remoteRun) connect(revision string) *remoteRun {
	client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { r.changed <- struct{}{} },
	})
	client.AddRoots(&mcp.Root{URI: "file:///notes", Name: "notes"}) //nolint:staticcheck // legacy servers still ask
	var err error
	if r.ClientSession, err = client.Connect(r.t.Context(), &mcp.CommandTransport{Command: r.cmd, TerminateDuration: interopPatience}, nil); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { r.Close() })
	if got := r.InitializeResult().ProtocolVersion; got != revision {
		r.t.Fatalf("agreed on %s", got)
	}
	return r
}

func (r *remoteRun) call(tool, says string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), interopPatience)
	defer cancel()
	result, err := r.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"city": "Łódź"}})
	if err != nil {
		r.t.Fatalf("%s: %v", tool, err)
	}
	if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, says) {
		r.t.Errorf("%s said %q, want %q", tool, text, says)
	}
}

// end checks how each call ended, and that no secret was left anywhere.
func (r *remoteRun) end(want ...call.Code) {
	r.t.Helper()
	if r.ClientSession != nil {
		if err := r.Close(); err != nil {
			r.t.Errorf("decklog ended with %v", err)
		}
	}
	var got []call.Code
	for _, row := range interopRows(r.t, r.cmd.Path, r.home, r.cmd.Env) {
		got = append(got, row.Error)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the rows ended as %q, want %q\n%s", got, want, &r.stderr)
	}
	written := r.stderr.String()
	_ = filepath.WalkDir(r.home, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		written += string(data)
		return nil
	})
	if strings.Contains(written, remoteInURL) || strings.Contains(written, remoteInHeader) {
		r.t.Errorf("a secret is in the home or on stderr: %s", &r.stderr)
	}
}

func remoteEachEra(t *testing.T, test func(*testing.T, *remoteServer, *remoteRun)) {
	for _, revision := range []string{interopLegacy, interopModern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			server := newRemoteServer(t, revision)
			test(t, server, newRemoteRun(t, server.http.URL).connect(revision))
		})
	}
}

func TestRemoteCallsNotifiesAndCancels(t *testing.T) {
	remoteEachEra(t, func(t *testing.T, server *remoteServer, run *remoteRun) {
		run.call("echo", "Łódź") // a modern server checks the mirrored headers

		// The stream for notifications opens in the background.
		testenv.Eventually(t, "a change of the list reaches the client", func() bool {
			server.add("more", nil)
			select {
			case <-run.changed:
				return true
			case <-time.After(200 * time.Millisecond):
				return false
			}
		})

		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = run.CallTool(ctx, &mcp.CallToolParams{Name: "hold"}) }()
		server.expect(t, "holding")
		cancel()
		server.expect(t, "cancelled")

		if run.end("", call.Cancelled); server.revision == interopLegacy {
			server.expect(t, "deleted")
		}
	})
}

func TestRemoteRecoversWhenTheServerReturns(t *testing.T) {
	remoteEachEra(t, func(t *testing.T, server *remoteServer, run *remoteRun) {
		run.call("echo", "Łódź")
		server.http.Config.Close()
		run.call("echo", "decklog call id")

		listener, err := net.Listen("tcp", server.http.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server.forget()
		again := &http.Server{Handler: server, ReadHeaderTimeout: interopPatience}
		go func() { _ = again.Serve(listener) }()
		defer again.Close()
		run.call("echo", "Łódź")
		run.end("", call.UpstreamUnavailable, "")
	})
}

func TestRemoteResumesAStream(t *testing.T) {
	t.Parallel()
	run := newRemoteRun(t, newRemoteServer(t, interopLegacy).http.URL).connect(interopLegacy)
	run.call("hang_up", "notes")
	run.end("")
}

func TestRemoteInitializesAgainOnce(t *testing.T) {
	t.Parallel()
	server := newRemoteServer(t, interopLegacy)
	var amnesia atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if amnesia.Load() && r.Header.Get("Mcp-Session-Id") != "" && r.ContentLength > 70 { // all but notifications/initialized
			http.NotFound(w, r)
			return
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	run := newRemoteRun(t, front.URL).connect(interopLegacy)
	run.call("echo", "Łódź")

	server.forget()
	done := make(chan error)
	for range 5 {
		go func() { _, err := run.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo"}); done <- err }()
	}
	for range 5 {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	if n := server.opened.Load(); n != 2 {
		t.Errorf("%d sessions were opened, want 2", n)
	}

	amnesia.Store(true)
	run.call("echo", "did not run")
	run.end("", "", "", "", "", "", call.UpstreamUnavailable)
}

func TestRemoteFailuresAreExplainedWithoutSecrets(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another origin was followed") }))
	defer elsewhere.Close()
	for says, server := range map[string]*httptest.Server{
		"HTTP 307": httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/"+remoteInURL, http.StatusTemporaryRedirect)),
		"HTTP 401": httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.URL.String(), http.StatusUnauthorized)
		})),
		"certificate": httptest.NewTLSServer(http.NotFoundHandler()),
	} {
		run := newRemoteRun(t, server.URL)
		run.cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}` + "\n" +
			`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"echo"}}`)
		out, err := run.cmd.Output()
		if err != nil || !strings.Contains(string(out), says) || !strings.Contains(run.stderr.String(), says) {
			t.Errorf("want %q, got error %v:\n%s%s", says, err, out, &run.stderr)
		}
		run.stderr.Write(out)
		run.end(call.UpstreamUnavailable)
		server.Close()
	}
}
