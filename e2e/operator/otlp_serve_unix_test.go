//go:build unix

package operator

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/decklog/decklog/e2e/rig"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newUpstream serves the tool whose_child, which answers with the traceparent
// of its request's _meta and then that of its header.
func newUpstream(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "upstream", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whose_child", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			text := fmt.Sprint(r.Params.Meta["traceparent"], " ", r.Extra.Header.Get("Traceparent"))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(upstream.Close)
	return upstream.URL
}

// headers adds its own to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func bearer(key string) headers { return headers{"Authorization": "Bearer " + key} }

func callTool(t *testing.T, url string, h headers) string {
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: h}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	return must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whose_child"})).Content[0].(*mcp.TextContent).Text
}

func scrape(t *testing.T, url string, h headers, status int) string {
	t.Helper()
	response, err := (&http.Client{Transport: h}).Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		t.Fatalf("got %s, want %d: %s", response.Status, status, text)
	}
	if status == http.StatusOK {
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
	}
	return text
}

func TestGatewayTakesTheParentFromAHeaderAndPassesItsSpanOn(t *testing.T) {
	t.Parallel()
	c, collectorURL := newCollector(t)
	h := rig.NewHome(t, "auth: none\nservers:\n  shop: {url: '"+newUpstream(t)+"', workspace: office}\n")
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collectorURL)
	gateway := h.Serve()
	url := gateway.URL()
	got := callTool(t, url+"/mcp/shop", headers{"Traceparent": traceparent})
	if text := scrape(t, url, nil, http.StatusOK); !strings.Contains(text, `{workspace="office",server="shop",tool="whose_child",outcome="ok"} 1`) {
		t.Errorf("under auth: none, got %s", text)
	}
	gateway.Stop()
	if ours := wantChild(t, c.span(t, "tools/call whose_child")); got != ours+" "+ours {
		t.Errorf("the upstream got %q, want %s in both", got, ours)
	}
}

func TestMetricsNameOnlyWhatTheScraperMaySee(t *testing.T) {
	t.Parallel()
	token := strings.Repeat("scrape", 6)
	h := rig.NewHome(t, fmt.Sprintf("metrics_token: %s\nservers:\n  abacus: {url: '%s', workspace: north}\n  bellows: {url: '%[2]s', workspace: south}\n", token, newUpstream(t)))
	key := func(workspace, scope string) headers {
		created := h.Run("keys", "create", scope, "--workspace", workspace, "--scope", scope, "--json")
		return bearer(rig.Lines[struct{ Secret string }](t, created)[0].Secret)
	}
	north, south, logs, admin := key("north", "read"), key("south", "read"), key("north", "logs"), key("south", "admin")
	url := h.Serve().URL()
	callTool(t, url+"/mcp/abacus", north)
	callTool(t, url+"/mcp/bellows", south)
	scrape(t, url, north, http.StatusForbidden)
	scrape(t, url, bearer("wrong"), http.StatusUnauthorized)

	for _, c := range []struct {
		scraper headers
		sees    string
	}{{nil, ""}, {logs, "north abacus whose_child"}, {admin, "south bellows whose_child"}, {bearer(token), "north abacus south bellows whose_child"}} {
		text := scrape(t, url, c.scraper, http.StatusOK)
		for _, name := range []string{"north", "abacus", "south", "bellows", "whose_child"} {
			if strings.Contains(text, name) != strings.Contains(c.sees, name) {
				t.Errorf("a scraper of %q is wrong about %s", c.sees, name)
			}
		}
		for _, line := range []string{`decklog_calls_total{outcome="ok"} 2`, "decklog_failed_sign_ins_total 1", "decklog_calls_in_flight 0"} {
			if !strings.Contains(text, line+"\n") {
				t.Errorf("a scraper of %q lacks %s", c.sees, line)
			}
		}
	}
}
