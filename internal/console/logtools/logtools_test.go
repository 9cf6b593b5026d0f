package logtools

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// serve returns the address of a gateway's log tools, and a client with a key of the workspace.
func serve(t *testing.T, e *engine.Engine, workspace string) (string, *http.Client) {
	_, secret := accesstest.Key(t, e, workspace, call.ScopeLogs)
	gate, mux := access.NewGate(config.Auth{}, e), http.NewServeMux()
	g := gateway.New(gateway.Options{Guard: e.Guard, Gate: gate, LogTools: For(e)})
	g.Mount(mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+secret)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { g.Close(); server.Close(); gate.Close() })
	return server.URL + "/mcp", server.Client()
}

func overHTTP(t *testing.T, e *engine.Engine, workspace string) mcp.Transport {
	url, client := serve(t, e, workspace)
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client}
}

func overStdio(t *testing.T, e *engine.Engine, workspace string) mcp.Transport {
	in, toDoor := io.Pipe()
	fromDoor, out := io.Pipe()
	door := stdio.Stdio{Guard: e.Guard, In: in, Out: out, Log: e.Guard.Log, Caller: guard.Caller{Scopes: call.ScopeLogs}}
	door.Server, door.Dial = For(e)(workspace, "", "")
	var running sync.WaitGroup
	running.Go(func() { door.Run(t.Context()); out.Close() })
	t.Cleanup(running.Wait)
	return &mcp.IOTransport{Reader: fromDoor, Writer: toDoor}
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
				c.expect("logs_list", `{"grep":"TIMEOUT","server":"shop"}`, true, failed)
				c.expect("logs_list", `{"key":"agent","status":"failed"}`, true, failed)
				c.expect("logs_list", `{"status":429}`, true, `"items":[]`)
				c.expect("logs_get", `{"id":"Timed out. (decklog call id: `+failed+`)"}`, true, failed)
				c.expect("logs_runs", `{"server":"decklog"}`, true, `"changes":0`)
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
		accesstest.Must(0, json.Unmarshal([]byte(c.expect("logs_list", `{"server":"shop","limit":`+limit+`}`, true, "")), &page))(t)
		if len(page.Items) != maxLimit || page.Next == nil {
			t.Fatalf("a limit of %s gave %d items and the cursor %v", limit, len(page.Items), page.Next)
		}
	}
	for page.Next = new(""); page.Next != nil; record(e, "", "") {
		accesstest.Must(0, json.Unmarshal([]byte(c.expect("logs_list", `{"server":"shop","cursor":"`+*page.Next+`"}`, true, "")), &page))(t)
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
	defer accesstest.Must(l.Engine.Scans.Acquire(t.Context(), l.Share(), math.MaxInt64))(t)()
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
	url, script := serve(t, accesstest.Engine(t, "", io.Discard), "acme")
	for frame, want := range map[string]string{
		`{"jsonrpc":"2.0","id":3,"method":"nope"}`:      `200 {"jsonrpc":"2.0","id":3,"error":{"code":-32601`,
		`{"id":4,"method":"tools/list"}`:                `400 {"jsonrpc":"2.0","id":4,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","method":"notifications/no"}`: `202 `,
	} {
		response := accesstest.Must(script.Post(url, "application/json", strings.NewReader(frame)))(t) //nolint:bodyclose // on the next line
		defer response.Body.Close()
		if got := response.Status[:4] + string(accesstest.Must(io.ReadAll(response.Body))(t)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", frame, got)
		}
	}
}
