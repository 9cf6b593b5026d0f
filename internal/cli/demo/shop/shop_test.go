package shop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/testenv"
)

func connect(t *testing.T, transport mcp.Transport) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

// visit connects to a shop in this process.
func visit(t *testing.T, path string) *mcp.ClientSession {
	t.Helper()
	db, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	near, far := mcp.NewInMemoryTransports()
	server, err := NewServer(db).Connect(t.Context(), far, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	return connect(t, near)
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "my shop #1 100%.db") }

// call returns the text of the answer, after "error: " if it is one.
func call(t *testing.T, session *mcp.ClientSession, tool, arguments string) string {
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "protocol error: " + err.Error()
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func TestTools(t *testing.T) {
	session := visit(t, newPath(t))
	if got := call(t, session, "list_customers", `{}`); strings.Count(got, "@example.com") != 5 {
		t.Errorf("list_customers: %s", got)
	}
	for _, step := range []struct{ tool, arguments, want string }{
		{"count_orders", `{}`, `{"count":8}`},
		{"count_orders", `{"status":"paid"}`, `{"count":4,"status":"paid"}`},
		{"count_orders", `{"status":"lost"}`, `error: unknown status "lost": use one of pending, paid, shipped, cancelled`},
		{"delete_order", `{"id":6}`, `{"deleted":false,"hint":"call again with confirm set to true","id":6}`},
		{"delete_order", `{"id":6,"confirm":false}`, `{"deleted":false,"hint":"call again with confirm set to true","id":6}`},
		{"slow_report", `{"seconds":0}`, `{"orders":8,"total_cents":42554}`},
		{"delete_order", `{"id":6,"confirm":true}`, `{"deleted":true,"id":6}`},
		{"delete_order", `{"id":6,"confirm":true}`, `error: there is no order 6`},
		{"count_orders", `{"status":"cancelled"}`, `{"count":0,"status":"cancelled"}`},
		{"slow_report", `{"seconds":-1}`, `error: seconds must be from 0 to 86400`},
	} {
		if got := call(t, session, step.tool, step.arguments); got != step.want {
			t.Errorf("%s %s:\ngot  %s\nwant %s", step.tool, step.arguments, got, step.want)
		}
	}
}

func TestDefinitions(t *testing.T) {
	want := map[string]string{
		"list_customers": "read map[] required []",
		"count_orders":   "read map[status:{string []}] required []",
		"delete_order":   "destructive map[confirm:{boolean []} id:{integer []}] required [id]",
		"slow_report":    "read map[seconds:{integer []}] required [seconds]",
	}
	list, err := visit(t, newPath(t)).ListTools(t.Context(), nil)
	if err != nil || len(list.Tools) != len(want) {
		t.Fatalf("%v, %v", list, err)
	}
	for _, tool := range list.Tools {
		var schema struct {
			Properties map[string]struct {
				Type string
				Enum []string
			}
			Required []string
		}
		raw, _ := json.Marshal(tool.InputSchema)
		if err := json.Unmarshal(raw, &schema); err != nil {
			t.Fatal(err)
		}
		effect := "write"
		if tool.Annotations.ReadOnlyHint {
			effect = "read"
		} else if *tool.Annotations.DestructiveHint {
			effect = "destructive"
		}
		if got := fmt.Sprintf("%s %v required %v", effect, schema.Properties, schema.Required); got != want[tool.Name] {
			t.Errorf("%s: %s", tool.Name, got)
		}
	}
}

func TestSlowReportWaitsUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := visit(t, newPath(t))
		start := time.Now()
		if got := call(t, session, "slow_report", `{"seconds":6}`); strings.Contains(got, "error") || time.Since(start) != 6*time.Second {
			t.Errorf("%s after %v", got, time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, _, err := tools{}.slowReport(ctx, nil, reportInput{Seconds: 6})
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 8*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func TestConcurrentDeletesInTwoShops(t *testing.T) {
	path := newPath(t)
	shops := []*mcp.ClientSession{visit(t, path), visit(t, path)}
	var wg sync.WaitGroup
	for id := 1; id <= 8; id++ {
		wg.Go(func() {
			if got := call(t, shops[id%2], "delete_order", fmt.Sprintf(`{"id":%d,"confirm":true}`, id)); !strings.Contains(got, `"deleted":true`) {
				t.Errorf("order %d: %s", id, got)
			}
		})
	}
	wg.Wait()
	if got := call(t, visit(t, path), "count_orders", `{}`); got != `{"count":0}` {
		t.Errorf("after reopening: %s", got)
	}
}

func TestShopsStartingTogetherSeedOnce(t *testing.T) {
	path := newPath(t)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			db, err := Open(t.Context(), path)
			if err != nil {
				t.Error(err)
				return
			}
			db.Close()
		})
	}
	wg.Wait()
	if got := call(t, visit(t, path), "count_orders", `{}`); got != `{"count":8}` {
		t.Error(got)
	}
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
}

func TestExampleRunsInAnyFolder(t *testing.T) {
	for setting, file := range map[string]string{"": "shop.db", "other.db": "other.db"} {
		cmd := exec.Command(testenv.Build(t, "./examples/shop"))
		cmd.Dir = t.TempDir()
		cmd.Env = append(os.Environ(), "MCP_DB="+setting)
		session := connect(t, &mcp.CommandTransport{Command: cmd})
		if got := call(t, session, "count_orders", `{}`); got != `{"count":8}` {
			t.Error(got)
		}
		if err := session.Close(); err != nil {
			t.Errorf("exit: %v", err)
		}
		if _, err := os.Stat(filepath.Join(cmd.Dir, file)); err != nil {
			t.Error(err)
		}
	}
}
