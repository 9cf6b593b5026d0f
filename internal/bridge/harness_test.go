package bridge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/wire"
)

const (
	legacy, modern = "2025-11-25", "2026-07-28"
	patience       = time.Minute // only a hang lasts this long
	modernMeta     = `"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}`
	initialize     = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + legacy + `","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
)

// The test binary is also the child.
func TestMain(m *testing.M) {
	switch kind := os.Getenv("BRIDGE_TEST_CHILD"); kind {
	case "":
		os.Exit(m.Run())
	case "sdk":
		_ = newServer().Run(context.Background(), &mcp.StdioTransport{})
	default:
		runLegacyOnly(kind)
	}
}

// runLegacyOnly meets a modern probe in one of the ways that legacy servers do.
func runLegacyOnly(kind string) {
	for lines := wire.NewLineReader(os.Stdin); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		switch f := wire.Split(line.Data); {
		case f.Method == wire.MethodInitialize:
			fmt.Printf("%s\n", wire.Result(f.ID, []byte(`{"protocolVersion":"`+legacy+`","capabilities":{},"serverInfo":{"name":"old","version":"1"}}`)).Raw)
		case f.Method == wire.MethodCall && kind == "huge":
			fmt.Printf(`{"result":"%s","id":%s}`+"\n", strings.Repeat("x", wire.MaxFrame), []byte(f.ID))
		case f.Method == "large":
			fmt.Printf(`{"result":"%s","id":%s}`+"\n", strings.Repeat("x", 15<<20), []byte(f.ID))
		case f.Method == "stall":
			fmt.Printf(`{"result":"%s`, strings.Repeat("x", 1<<20))
		case f.Method == "sized":
			var size int
			_, _ = fmt.Sscan(string(wire.Get(f.Params, "size")), &size)
			fmt.Printf(`{"result":{"pad":"%s","salary":123456},"id":%s}`+"\n", strings.Repeat("x", size), []byte(f.ID))
		case kind == "lenient" && (f.Method == wire.MethodList || f.Method == wire.MethodCall):
			fmt.Printf(`{"method":"notifications/progress","params":{"progressToken":%[1]s}}`+"\n"+`{"id":%[1]s,"result":{"content":[{"text":"%[2]d"}]}}`+"\n", []byte(f.ID), os.Getpid())
		case f.Method == wire.MethodDiscover && kind == "exits":
			return
		case f.IsRequest() && kind != "silent":
			fmt.Printf("%s\n", wire.Error(f.ID, -32601, "no such method").Raw)
		}
	}
}

type words struct {
	Text string `json:"text,omitempty"`
}

//nolint:staticcheck // logging and roots are deprecated, and servers still use them
func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "probe", Version: "1"}, nil)
	add := func(name string, run func(context.Context, *mcp.CallToolRequest, string) string) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, in words) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r, in.Text)}}}, nil, nil
		})
	}
	progress := func(ctx context.Context, r *mcp.CallToolRequest, text string) {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: text})
	}
	released, cancelled := make(chan struct{}), make(chan string, 100)
	add("echo", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { return text })
	add("pid", func(context.Context, *mcp.CallToolRequest, string) string { return fmt.Sprint(os.Getpid()) })
	add("exit", func(context.Context, *mcp.CallToolRequest, string) string { os.Exit(3); return "" })
	add("print", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { fmt.Println(text); return "" })
	add("hold", func(ctx context.Context, r *mcp.CallToolRequest, text string) string {
		progress(ctx, r, text)
		select {
		case <-released:
		case <-ctx.Done():
			cancelled <- text
		}
		return text
	})
	add("release", func(context.Context, *mcp.CallToolRequest, string) string { close(released); return "" })
	add("cancelled", func(context.Context, *mcp.CallToolRequest, string) string { return <-cancelled })
	add("flood", func(ctx context.Context, r *mcp.CallToolRequest, _ string) string {
		for range 3 * streamRoom >> 18 {
			progress(ctx, r, strings.Repeat("x", 1<<18))
		}
		cancelled <- "flooded"
		return "done"
	})
	add("log", func(ctx context.Context, r *mcp.CallToolRequest, text string) string {
		_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: text})
		return ""
	})
	add("roots", func(ctx context.Context, r *mcp.CallToolRequest, _ string) string {
		list, err := r.Session.ListRoots(ctx, nil)
		if err != nil {
			return err.Error()
		}
		return list.Roots[0].URI
	})
	add("grow", func(_ context.Context, _ *mcp.CallToolRequest, text string) string { add(text, nil); return "" })
	return server
}

func newChildren(t testing.TB, kind string, o Options) *Children {
	o.Command, o.Env = []string{os.Args[0]}, append(os.Environ(), "BRIDGE_TEST_CHILD="+kind, "GORACE=atexit_sleep_ms=0")
	if kind != "silent" {
		o.probeWait = patience
	}
	c := NewChildren(o)
	t.Cleanup(func() { c.Close(context.Background()) })
	return c
}

// caller speaks plain HTTP, in a legacy session if it has one.
type caller struct {
	testing.TB
	children *Children
	session  string
}

func newCaller(t testing.TB, c *Children, revision string) caller {
	me := caller{TB: t, children: c}
	if revision == legacy {
		me.session = me.must(me.post(initialize)).Header.Get(wire.HeaderSession)
		me.must(me.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	}
	return me
}

// reply is a response that ends with the test, if it is not closed sooner.
type reply struct{ *http.Response }

func (c caller) do(method, body string) (reply, error) {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	c.Cleanup(cancel)
	r, _ := http.NewRequestWithContext(ctx, method, "http://child/", strings.NewReader(body))
	r.Header.Set("Accept", typeJSON+", "+typeEvents)
	if wire.Mirror(r.Header, wire.Split([]byte(body)), nil); c.session != "" {
		r.Header.Set(wire.HeaderSession, c.session)
	}
	response, err := c.children.RoundTrip(r) //nolint:bodyclose // the end of ctx closes it
	return reply{response}, err
}

func (c caller) post(body string) (reply, error) { return c.do(http.MethodPost, body) }

func (c caller) must(response reply, err error) reply {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
	return response
}

// frame is a call whose id and progress token are everyone's.
func (c caller) frame(tool, text string) string {
	meta := `"progressToken":"p"`
	if c.session == "" {
		meta += `,"io.modelcontextprotocol/logLevel":"info",` + modernMeta
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":9007199254741235,"method":"tools/call","params":{"name":%q,"arguments":{"text":%q},"_meta":{%s}}}`, tool, text, meta)
}

func (c caller) open(tool, text string) reply {
	c.Helper()
	return c.must(c.post(c.frame(tool, text)))
}

// call returns the text of a result that came as plain JSON.
func (c caller) call(tool, text string) string {
	c.Helper()
	response := c.open(tool, text)
	body, _ := io.ReadAll(response.Body)
	if response.Header.Get("Content-Type") != typeJSON || response.StatusCode != http.StatusOK {
		c.Fatalf("%s gave %d: %.300s", tool, response.StatusCode, body)
	}
	return resultText(wire.Split(body))
}

func resultText(f wire.Frame) string {
	for block := range wire.Items(wire.Get(f.Result, "content")) {
		return wire.String(wire.Get(block, "text"))
	}
	return string(f.Raw)
}

func (c caller) next(events *wire.EventReader) wire.Frame {
	c.Helper()
	e, err := events.Next()
	if err != nil {
		c.Fatal(err)
	}
	return wire.Split(e.Data)
}

func eachEra(t *testing.T, test func(t *testing.T, revision string)) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) { test(t, revision) })
	}
}

func (c *Children) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.links)
}
