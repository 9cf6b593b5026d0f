package operator

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog"
)

func TestLibraryTracesItsCallsAndSetsNoGlobal(t *testing.T) {
	c, url := newCollector(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
	t.Setenv("DECKLOG_CONFIG", "")
	tracers, meters := otel.GetTracerProvider(), otel.GetMeterProvider()
	g, err := decklog.Open(t.Context(), decklog.Options{Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	var inside trace.SpanContext
	refund := decklog.Call{Tool: "refund", Effect: decklog.Read, Header: http.Header{"Traceparent": {traceparent}}}
	_, err = g.Do(t.Context(), refund, func(ctx context.Context) (json.RawMessage, error) {
		inside = trace.SpanContextFromContext(ctx)
		return nil, nil
	})
	if closeErr := g.Close(); err != nil || closeErr != nil {
		t.Fatal(err, closeErr)
	}
	if ours := wantChild(t, c.span(t, "tools/call refund")); !strings.Contains(ours, inside.SpanID().String()) {
		t.Errorf("the function ran in the span %s, not in %s", inside.SpanID(), ours)
	}
	if otel.GetTracerProvider() != tracers || otel.GetMeterProvider() != meters {
		t.Error("a global provider was set")
	}
}
