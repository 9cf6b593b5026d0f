package operator

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	spanpb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/e2e/rig"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + callerTrace + "-" + callerSpan + "-01"
)

// collector decodes OTLP/HTTP. Read it once the exporting process has ended.
type collector struct {
	mu     sync.Mutex
	raw    strings.Builder
	spans  []*spanpb.Span
	counts map[string]uint64 // by histogram and unit
}

func newCollector(t *testing.T) (c *collector, url string) {
	c = &collector{counts: map[string]uint64{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var traces spanpb.TracesData // on the wire, these two are the export requests
		var metrics metricspb.MetricsData
		into := map[string]proto.Message{"/v1/traces": &traces, "/v1/metrics": &metrics}[r.URL.Path]
		if err != nil || into == nil || proto.Unmarshal(body, into) != nil {
			t.Errorf("cannot decode the request to %s", r.URL.Path)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw.Write(body)
		for _, resource := range traces.ResourceSpans {
			c.spans = append(c.spans, resource.ScopeSpans[0].Spans...)
		}
		for _, resource := range metrics.ResourceMetrics {
			for _, m := range resource.ScopeMetrics[0].Metrics {
				for _, point := range m.GetHistogram().GetDataPoints() {
					c.counts[m.Name+" "+m.Unit] += point.Count
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	return c, server.URL
}

func (c *collector) span(t *testing.T, name string) *spanpb.Span {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spans {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no span %q among %v", name, c.spans)
	return nil
}

func wantAttributes(t *testing.T, s *spanpb.Span, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, a := range s.Attributes {
		got[a.Key] = a.Value.GetStringValue()
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s: %s is %q, want %q", s.Name, key, got[key], value)
		}
	}
}

// wantChild checks that the span continues the caller's trace, and returns the
// traceparent that the upstream should have been given.
func wantChild(t *testing.T, s *spanpb.Span) string {
	t.Helper()
	if hex.EncodeToString(s.TraceId) != callerTrace || hex.EncodeToString(s.ParentSpanId) != callerSpan || s.Kind != spanpb.Span_SPAN_KIND_SERVER {
		t.Errorf("not the caller's child: %v", s)
	}
	return fmt.Sprintf("00-%x-%x-01", s.TraceId, s.SpanId)
}

func TestWrapperExportsSpansUnderTheCallersParent(t *testing.T) {
	t.Parallel()
	c, url := newCollector(t)
	h := rig.NewHome(t, "")
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+url)
	w := h.Wrap(h.Puppet()...)
	secret := "ghp_" + strings.Repeat("aB3dE9", 6)
	w.Write(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","_meta":{"traceparent":"` + traceparent + `"}}}`)
	w.Next()
	failed := w.Call("fail", `{"for":"walnuts"}`)
	w.Write(`{"jsonrpc":"2.0","id":"` + secret + `","method":"tools/call","params":{"name":"` + secret + `"}}`)
	w.In.Close()
	if status := w.Wait(); status != 0 || w.Stderr.Len() > 0 {
		t.Fatalf("status %d: %s", status, &w.Stderr)
	}

	echo := c.span(t, "tools/call echo")
	wantChild(t, echo)
	wantAttributes(t, echo, map[string]string{
		"mcp.method.name": "tools/call", "gen_ai.tool.name": "echo", "gen_ai.operation.name": "execute_tool",
		"jsonrpc.request.id": "7", "mcp.protocol.version": "2025-11-25", "error.type": "", "decklog.server": "puppet",
	})
	root := c.span(t, "tools/call fail")
	wantAttributes(t, root, map[string]string{"error.type": "tool_error", "decklog.call.id": failed.Result.Meta.Call.ID})
	if len(root.ParentSpanId) > 0 || root.Status.GetCode() != spanpb.Status_STATUS_CODE_ERROR {
		t.Errorf("not a failed root: %v", root)
	}
	if rows := rig.Lines[rig.Row](t, h.Run("logs", "--json", "--trace", hex.EncodeToString(root.TraceId))); len(rows) != 1 || rows[0].Tool != "fail" {
		t.Errorf("the span's trace id finds %+v", rows)
	}
	c.span(t, "tools/call (unknown)")
	if raw := c.raw.String(); strings.Contains(raw, secret) || strings.Contains(raw, "walnuts") {
		t.Error("a secret or an argument was exported")
	}
	if n := c.counts["mcp.server.operation.duration s"]; n != 3 {
		t.Errorf("histograms: %v", c.counts)
	}
}
