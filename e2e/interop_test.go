package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/testenv"
)

// These tests run one session twice with an official client, straight to a real
// server and then through decklog run, and compare what the client saw.

const (
	interopOld    = "2025-06-18" // the last revision whose bad arguments are a protocol error
	interopLegacy = "2025-11-25"
	interopModern = "2026-07-28"

	interopPatience = 2 * time.Minute // only a hang lasts this long
)

// An interopCall is a call and what should come of it.
type interopCall struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Progress  int             `json:"progress"` // how many notifications to wait for

	says   string // part of the answer's text
	effect call.Effect
	fails  call.Code
}

type interopServer struct {
	command func(t *testing.T, dir string) []string
	modern  bool
	calls   []interopCall
}

// interopOfficial starts one of the npm servers, and gives it dir if it takes one.
func interopOfficial(name string, takesDir bool) func(*testing.T, string) []string {
	return func(t *testing.T, dir string) []string {
		argv := interopNode(t, "node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js")
		if takesDir {
			argv = append(argv, dir)
		}
		return argv
	}
}

func TestInteropFilesystem(t *testing.T) {
	long := strings.Repeat("línea 😀 ", 20_000)
	interopRun(t, interopServer{command: interopOfficial("filesystem", true), calls: []interopCall{
		{Tool: "create_directory", Arguments: []byte(`{"path":"notes"}`), says: "created", effect: call.Write},
		{Tool: "write_file", Arguments: []byte(`{"path":"notes/a.txt","content":"` + long + `"}`), says: "wrote", effect: call.Destructive},
		{Tool: "write_file", Arguments: []byte(`{"path":"notes/a.txt","content":7}`), says: "content: expected string", effect: call.Destructive, fails: call.InvalidArguments},
		{Tool: "read_text_file", Arguments: []byte(`{"path":"notes/a.txt"}`), says: long, effect: call.Read},
		{Tool: "read_text_file", Arguments: []byte(`{"path":"notes/none.txt"}`), says: "ENOENT", effect: call.Read, fails: call.ToolError},
		{Tool: "list_directory", Arguments: []byte(`{"path":"notes"}`), says: "a.txt", effect: call.Read},
	}})
}

func TestInteropMemory(t *testing.T) {
	interopRun(t, interopServer{command: interopOfficial("memory", false), calls: []interopCall{
		{Tool: "create_entities", Arguments: []byte(`{"entities":[{"name":"kettle","entityType":"thing","observations":["boils"]}]}`), says: "kettle", effect: call.Write},
		{Tool: "create_entities", Arguments: []byte(`{"entities":[{"name":"pot","entityType":"thing","observations":[1]}]}`), says: "entities[0].observations[0]: expected string", effect: call.Write, fails: call.InvalidArguments},
		{Tool: "search_nodes", Arguments: []byte(`{"query":"boils"}`), says: "kettle", effect: call.Read},
		{Tool: "delete_entities", Arguments: []byte(`{"entityNames":["kettle"]}`), says: "deleted", effect: call.Destructive},
		{Tool: "read_graph", Arguments: []byte(`{}`), says: `"entities": []`, effect: call.Read},
	}})
}

func TestInteropEverything(t *testing.T) {
	interopRun(t, interopServer{command: interopOfficial("everything", false), calls: []interopCall{
		{Tool: "get-roots-list", Arguments: []byte(`{}`), says: "workbench", effect: call.Read},
		{Tool: "get-sum", Arguments: []byte(`{"a":2,"b":0.5}`), says: "is 2.5", effect: call.Read},
		{Tool: "get-sum", Arguments: []byte(`{"a":"2"}`), says: "a: expected number; b: expected a value", effect: call.Read, fails: call.InvalidArguments},
		{Tool: "get-tiny-image", Arguments: []byte(`{}`), says: "image", effect: call.Read},
		{Tool: "get-structured-content", Arguments: []byte(`{"location":"Chicago"}`), says: "temperature", effect: call.Read},
		{Tool: "trigger-long-running-operation", Arguments: []byte(`{"duration":0.06,"steps":3}`), Progress: 3, says: "completed", effect: call.Read},
		{Tool: "trigger-sampling-request", Arguments: []byte(`{"prompt":"say quince"}`), says: "say quince", effect: call.Send},
		{Tool: "trigger-elicitation-request", Arguments: []byte(`{}`), says: "Alice Example", effect: call.Write},
		{Tool: "no-such-tool", Arguments: []byte(`{}`), fails: call.UnknownTool},
	}})
}

func TestInteropShop(t *testing.T) {
	shop := func(t *testing.T, _ string) []string { return []string{testenv.Build(t, "./examples/shop")} }
	interopRun(t, interopServer{command: shop, modern: true, calls: []interopCall{
		{Tool: "list_customers", Arguments: []byte(`{}`), says: "alice@example.com", effect: call.Read},
		{Tool: "delete_order", Arguments: []byte(`{"id":1,"confirm":true}`), says: `"deleted":true`, effect: call.Destructive},
		{Tool: "delete_order", Arguments: []byte(`{"id":"2","confirm":true}`), says: "id: expected integer", effect: call.Destructive, fails: call.InvalidArguments},
		{Tool: "count_orders", Arguments: []byte(`{"status":"lost"}`), says: "unknown status", effect: call.Read, fails: call.ToolError},
		{Tool: "count_orders", Arguments: []byte(`{}`), says: `"count":7`, effect: call.Read},
		{Tool: "no_such_tool", Arguments: []byte(`{}`), fails: call.UnknownTool},
	}})
}

func interopRun(t *testing.T, server interopServer) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		client   interopClient
		revision string
		shopOnly bool
	}{
		{"go/old", interopGo, interopOld, true},
		{"go/legacy", interopGo, interopLegacy, false},
		{"go/modern-first", interopGo, "", false}, // falls back where the server is legacy
		{"typescript/legacy", interopTypeScript, interopLegacy, false},
		{"typescript/modern-first", interopTypeScript, "", true},
	} {
		if c.shopOnly && !server.modern {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			interopCompare(t, server, c.client, c.revision)
		})
	}
}

func interopCompare(t *testing.T, server interopServer, client interopClient, revision string) {
	home, dir := t.TempDir(), filepath.Join(t.TempDir(), "data")
	command := server.command(t, dir)
	decklog := testenv.Build(t, "./cmd/decklog")
	env := append(os.Environ(), "DECKLOG_CONFIG=",
		"MCP_DB="+filepath.Join(dir, "shop.db"), "MEMORY_FILE_PATH="+filepath.Join(dir, "memory.jsonl"))
	// Both sessions start from the same empty folder, so that their answers can be equal.
	session := func(wrapper ...string) interopTranscript {
		if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), interopPatience)
		defer cancel()
		root := url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}
		return client(ctx, t, interopJob{append(wrapper, command...), env, revision, root.String(), server.calls})
	}
	direct := session()
	wrapped := session(decklog, "run", "--home", home, "--")

	if revision == "" && server.modern {
		revision = interopModern
	}
	if want := cmp.Or(revision, interopLegacy); direct.Revision != want || wrapped.Revision != want {
		t.Errorf("revision %s directly and %s through decklog, want %s", direct.Revision, wrapped.Revision, want)
	}
	if !bytes.Equal(direct.Tools, wrapped.Tools) {
		t.Errorf("the tool lists differ:\n%s\n%s", direct.Tools, wrapped.Tools)
	}
	if !slices.Equal(direct.Progress, wrapped.Progress) {
		t.Errorf("progress %v, but %v directly", wrapped.Progress, direct.Progress)
	}
	rows := interopRows(t, decklog, home, env)
	if len(rows) != len(server.calls) {
		t.Fatalf("%d rows for %d calls: %+v", len(rows), len(server.calls), rows)
	}
	for i, c := range server.calls {
		interopCheckAnswer(t, c, wrapped.Revision, direct.Answers[i], wrapped.Answers[i], rows[i].ID)
		want := interopRow{rows[i].ID, c.Tool, "interop", c.effect, c.fails == "", c.fails}
		if c.fails == call.UnknownTool {
			want.Tool = "(unknown)"
		}
		if rows[i] != want || rows[i].ID == "" {
			t.Errorf("row %+v, want %+v", rows[i], want)
		}
	}
}

func interopCheckAnswer(t *testing.T, c interopCall, revision string, direct, wrapped interopAnswer, id string) {
	directText, directFailed := direct.text(t)
	text, failed := wrapped.text(t)
	if want := c.fails != ""; failed != want || directFailed != want || !strings.Contains(text, c.says) {
		t.Errorf("%s: got %.300q, and %.300q directly; want %.50q and failure %v", c.Tool, text, directText, c.says, want)
	}
	var code int64
	if c.fails == call.UnknownTool || c.fails == call.InvalidArguments && revision == interopOld {
		code = jsonrpc.CodeInvalidParams
	}
	switch {
	case wrapped.Code != code:
		t.Errorf("%s: JSON-RPC code %d, want %d", c.Tool, wrapped.Code, code)
	case c.fails == "" && !bytes.Equal(direct.Result, wrapped.Result):
		t.Errorf("%s: the results differ:\n%.300s\n%.300s", c.Tool, direct.Result, wrapped.Result)
	case c.fails == call.ToolError && !strings.HasPrefix(text, directText):
		t.Errorf("%s: %q lacks the server's own words, %q", c.Tool, text, directText)
	case c.fails != "" && !strings.Contains(text, id):
		t.Errorf("%s: %q lacks the id of its row, %s", c.Tool, text, id)
	}
}

// text is what an agent would read in the answer.
func (a interopAnswer) text(t *testing.T) (text string, failed bool) {
	if a.Code != 0 {
		return a.Message, true
	}
	var result mcp.CallToolResult
	if err := json.Unmarshal(a.Result, &result); err != nil {
		t.Fatal(err)
	}
	for _, content := range result.Content {
		if block, ok := content.(*mcp.TextContent); ok {
			text += block.Text
		}
	}
	return text, result.IsError
}

type interopRow struct {
	ID, Tool, Client string
	Effect           call.Effect
	OK               bool
	Error            call.Code
}

// interopRows returns the rows in a home, oldest first.
func interopRows(t *testing.T, decklog, home string, env []string) (rows []interopRow) {
	cmd := exec.Command(decklog, "logs", "--home", home, "--json")
	cmd.Env, cmd.Stderr = env, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("decklog logs: %v", err)
	}
	for line := range bytes.Lines(out) {
		var row interopRow
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatalf("decklog logs printed %q: %v", line, err)
		}
		rows = append(rows, row)
	}
	slices.Reverse(rows)
	return rows
}
