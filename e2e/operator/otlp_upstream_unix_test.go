//go:build unix

package operator

import (
	"os"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
)

func TestWrapperPassesItsSpanUpstreamOnlyWhenTracing(t *testing.T) {
	t.Parallel()
	for _, disabled := range []string{"false", "true"} {
		c, url := newCollector(t)
		h := rig.NewHome(t, "")
		h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+url, "OTEL_SDK_DISABLED="+disabled)
		w := h.Wrap("sh", "-c", `tee "$0" | "$1"`, h.Path("seen"), h.Puppet()[0])
		request := `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","_meta":{"traceparent":"` + traceparent + `","tracestate":"a=b"}}}`
		w.Write(request)
		w.Next()
		w.Close()

		if disabled == "false" {
			request = strings.Replace(request, traceparent, wantChild(t, c.span(t, "tools/call echo")), 1)
		} else if c.raw.Len() > 0 {
			t.Error("OTEL_SDK_DISABLED did not stop the export")
		}
		if seen, err := os.ReadFile(h.Path("seen")); err != nil || !strings.Contains(string(seen), request) {
			t.Errorf("the server got %s, %v; want %s", seen, err, request)
		}
	}
}
