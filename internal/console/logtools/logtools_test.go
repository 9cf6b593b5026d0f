package logtools

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

type signedIn struct {
	http.RoundTripper
	access.Principal
}

func (s signedIn) RoundTrip(r *http.Request) (*http.Response, error) {
	return s.RoundTripper.RoundTrip(r.WithContext(access.With(r.Context(), s.Principal)))
}

func overHTTP(_ *testing.T, e *engine.Engine, workspace string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: "http://in.process/mcp", HTTPClient: &http.Client{Transport: signedIn{Transport(e), access.Principal{Workspace: workspace}}}}
}

func overStdio(t *testing.T, e *engine.Engine, workspace string) mcp.Transport {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	status := make(chan int)
	go func() {
		defer out.Close()
		status <- stdio.Stdio{
			Guard: e.Guard, In: in, Out: out, Stderr: io.Discard, Log: e.Guard.Log, Upstream: Start(Log{Engine: e, Workspace: workspace}),
			Caller: guard.Caller{Scopes: call.ScopeLogs}, Server: guard.Upstream{Workspace: workspace, Name: Name, Own: true, Aliases: Aliases},
		}.Run(t.Context())
	}()
	t.Cleanup(func() {
		if got := <-status; got != 0 {
			t.Errorf("the server ended with status %d", got)
		}
	})
	return &mcp.IOTransport{Reader: fromProxy, Writer: toProxy}
}

type client struct {
	*testing.T
	*mcp.ClientSession
}

func connect(t *testing.T, transport mcp.Transport, revision string) client {
	// A client that wants to hear of changes must not be left waiting for a stream.
	c := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
	session := accesstest.Must(c.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))(t)
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("agreed on %s", got)
	}
	return client{t, session}
}

func (c client) expect(tool, arguments string, ok bool, part string) string {
	c.Helper()
	result := accesstest.Must(c.CallTool(c.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))(c)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError == ok || ok == (result.StructuredContent == nil) || !strings.Contains(text, part) {
		c.Errorf("%s %s: got %.400s, want %q", tool, arguments, text, part)
	}
	return text
}

func record(e *engine.Engine, keyID string, code call.Code) string {
	now := time.Now()
	row := &calllog.Row{ID: call.NewID(now), Time: now, Workspace: "acme", Source: calllog.MCP, Server: "shop", Tool: "refund",
		KeyID: keyID, Error: code, Records: []string{"order:7"}, Arguments: redact.Stored([]byte(`{"id":9007199254741235}`))}
	e.Recorder.Record(row)
	return row.ID
}

func TestTheToolsOnBothTransportsInBothEras(t *testing.T) {
	for name, transport := range map[string]func(*testing.T, *engine.Engine, string) mcp.Transport{"http": overHTTP, "stdio": overStdio} {
		for _, revision := range []string{"2025-11-25", "2026-07-28"} {
			t.Run(name+"/"+revision, func(t *testing.T) {
				t.Parallel()
				e := accesstest.Engine(t, "", io.Discard)
				keyID, _ := accesstest.Key(t, e, "acme", call.ScopeWrite)
				c, outsider := connect(t, transport(t, e, "acme"), revision), connect(t, transport(t, e, "zeta"), revision)
				record(e, keyID, "")
				failed := record(e, keyID, call.Timeout)
				id := `{"id":"` + failed + `"}`

				c.expect("logs_get", id, true, `"arguments":{"id":9007199254741235}`)
				c.expect("logs.get", id, true, `"key_name":"agent"`)
				if text := c.expect("logs.list", `{"failed":true,"record":"order:7","limit":1.0}`, true, failed); strings.Contains(text, "arguments") {
					t.Errorf("a list has bodies: %s", text)
				}
				c.expect("logs_summary", `{"server":"shop"}`, true, `{"refund":{"calls":2,"failed":1,"errors":{"timeout":1}`)
				for arguments, cause := range map[string]string{`{"limit":0}`: "limit", `{"since":"soon"}`: "since", `{"cursor":"x"}`: "cursor", `{"workspace":"zeta"}`: ""} {
					c.expect("logs_list", arguments, false, cause)
				}

				outsider.expect("logs_list", `{"server":"shop"}`, true, `{"items":[],"next_cursor":null}`)
				outsider.expect("logs_get", id, false, "no call has")
				if text := outsider.expect("logs_summary", `{}`, true, ""); strings.Contains(text, "refund") {
					t.Errorf("another workspace's summary is %s", text)
				}
			})
		}
	}
}

func TestTheCursorHoldsWhileRowsArrive(t *testing.T) {
	e := accesstest.Engine(t, "", io.Discard)
	c := connect(t, overHTTP(t, e, "acme"), "2026-07-28")
	var want, got []string
	for range maxLimit + 1 {
		want = slices.Insert(want, 0, record(e, "", ""))
	}
	var page Page[struct{ ID string }]
	for _, limit := range []string{"101", "1e30"} {
		accesstest.Must(0, json.Unmarshal([]byte(c.expect("logs_list", `{"limit":`+limit+`}`, true, "")), &page))(t)
		if len(page.Items) != maxLimit || page.Next == nil {
			t.Fatalf("a limit of %s gave %d items and the cursor %v", limit, len(page.Items), page.Next)
		}
	}
	for page.Next = new(""); page.Next != nil; record(e, "", "") {
		accesstest.Must(0, json.Unmarshal([]byte(c.expect("logs_list", `{"cursor":"`+*page.Next+`"}`, true, "")), &page))(t)
		if len(page.Items) != min(defaultLimit, len(want)-len(got)) {
			t.Fatalf("a page of %d", len(page.Items))
		}
		for _, item := range page.Items {
			got = append(got, item.ID)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestSummaryWaitsBehindItsCallersOtherScans(t *testing.T) {
	l := Log{Engine: accesstest.Engine(t, "", io.Discard), Workspace: "acme", Caller: "busy"}
	defer accesstest.Must(l.Engine.Scans.Acquire(t.Context(), "busy", math.MaxInt64))(t)()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := l.Summary(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("at the caller's cap: %v", err)
	}
	l.Caller = "other"
	if s := accesstest.Must(l.Summary(t.Context(), nil))(t); s.Rules != l.Engine.Guard.Settings().Policy {
		t.Error("health is not scored under the rules in force")
	}
}

func TestWhatIsNotServedGetsAJSONRPCAnswer(t *testing.T) {
	script := http.Client{Transport: Transport(accesstest.Engine(t, "", io.Discard))}
	for frame, want := range map[string]string{
		`{"jsonrpc":"2.0","id":3,"method":"nope"}`:      `200 {"jsonrpc":"2.0","id":3,"error":{"code":-32601`,
		`{"id":4,"method":"tools/list"}`:                `400 {"jsonrpc":"2.0","id":4,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","method":"notifications/no"}`: `202 `,
	} {
		response := accesstest.Must(script.Post("http://in.process/mcp", "application/json", strings.NewReader(frame)))(t) //nolint:bodyclose // it is in memory
		if got := response.Status[:4] + string(accesstest.Must(io.ReadAll(response.Body))(t)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", frame, got)
		}
	}
}
