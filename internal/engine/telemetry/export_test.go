package telemetry

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
)

// open starts an observer under these variables, less "OTEL_", and no others.
func open(t *testing.T, variables ...string) (*Observer, *bytes.Buffer) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv("OTEL_"+name, value)
	}
	log := new(bytes.Buffer)
	return Open(nil, slog.New(slog.NewTextHandler(log, nil))), log
}

func observe(o *Observer) {
	c, row := new(guard.Call), &calllog.Row{ID: call.NewID(time.Now()), Time: time.Now(), Tool: "refund"}
	o.Begin(c, row).End(c, row)
}

func TestVariablesChooseTheSignals(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	on := "EXPORTER_OTLP_ENDPOINT=" + collector.URL + " "
	for _, c := range []struct {
		variables       string
		traces, metrics bool
		says            string
	}{
		{"", false, false, ""},
		{"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc", false, false, ""},
		{on, true, true, ""},
		{on + "SDK_DISABLED=TRUE", false, false, ""},
		{on + "TRACES_EXPORTER=none", false, true, ""},
		{"EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL, true, false, ""},
		{on + "METRICS_EXPORTER=console", true, false, "OTEL_METRICS_EXPORTER names an exporter"},
		{on + "EXPORTER_OTLP_PROTOCOL=grpc", false, false, "use http/protobuf"},
		{on + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", true, false, "metrics are off"},
		{"EXPORTER_OTLP_ENDPOINT=plum:4318", false, false, "must be an http"},
		{on + "EXPORTER_OTLP_TRACES_HEADERS=plum", false, true, "key=value"},
		{on + "EXPORTER_OTLP_HEADERS=plum", false, false, "key=value"},
	} {
		t.Run(c.variables, func(t *testing.T) {
			o, log := open(t, strings.Fields(c.variables)...)
			if o == nil {
				o = new(Observer)
			}
			o.Close()
			if said := log.String(); (o.tracer != nil) != c.traces || (o.duration != nil) != c.metrics ||
				!strings.Contains(said, c.says) || c.says == "" && said != "" || strings.Contains(said, "plum") {
				t.Errorf("traces %v, metrics %v, and the log has %q", o.tracer != nil, o.duration != nil, said)
			}
		})
	}
}

func TestSpansAreRetriedOverTLSWithHeadersAndGzip(t *testing.T) {
	var tries atomic.Int32
	arrived := make(chan string, 1)
	collector := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var body []byte
		if unpacked, err := gzip.NewReader(r.Body); err == nil {
			body, _ = io.ReadAll(unpacked)
		}
		arrived <- r.URL.Path + " " + r.Header.Get("X-Team") + " " + string(body)
	}))
	defer collector.Close()
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	o, _ := open(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL+"/otlp/", "METRICS_EXPORTER=none", "BSP_SCHEDULE_DELAY=10", "SERVICE_NAME=front-desk",
		"EXPORTER_OTLP_CERTIFICATE="+certificate, "EXPORTER_OTLP_HEADERS=a=b, x-team=dark%20blue", "EXPORTER_OTLP_COMPRESSION=gzip")
	defer o.Close()
	observe(o)
	select {
	case got := <-arrived:
		if !strings.HasPrefix(got, "/otlp/v1/traces dark blue ") || !strings.Contains(got, "tools/call refund") || !strings.Contains(got, "front-desk") {
			t.Errorf("got %q", got)
		}
	case <-time.After(time.Minute):
		t.Fatal("no span arrived")
	}
}

func TestJSONHasIDsInHexAndEnumsAsNumbers(t *testing.T) {
	arrived := make(chan string, 2)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var text bytes.Buffer
		body, _ := io.ReadAll(r.Body)
		if err := json.Compact(&text, body); err != nil || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s got %v: %v", r.URL, r.Header, err)
		}
		arrived <- text.String()
	}))
	o, _ := open(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL, "EXPORTER_OTLP_PROTOCOL=http/json")
	c, row := new(guard.Call), &calllog.Row{Time: time.Now(), Tool: "refund"}
	c.Meta.Traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	span := o.Begin(c, row)
	span.End(c, row)
	o.Close()
	collector.Close()
	close(arrived)
	got := <-arrived + <-arrived
	for _, want := range []string{
		`"traceId":"4bf92f3577b34da6a3ce929d0e0e4736"`, `"parentSpanId":"00f067aa0ba902b7"`, `"spanId":"` + strings.Split(span.Traceparent(), "-")[2] + `"`,
		`"kind":2`, `{"resourceMetrics":[`, `"name":"mcp.server.operation.duration"`, `"count":"1"`, `"aggregationTemporality":2`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestHandlerStaysInItsProgramsTrace(t *testing.T) {
	o := &Observer{tracer: sdktrace.NewTracerProvider().Tracer("test")}
	ctx, own := o.tracer.Start(t.Context(), "request")
	if span := o.Begin(new(guard.Call), new(calllog.Row)); trace.SpanFromContext(span.Context(ctx)) != own {
		t.Error("the handler was moved to another trace")
	}
}

// The exporters' own timeouts are an hour, so any wait for them hangs this test.
func TestHungCollectorHoldsUpNoCallAndNoExit(t *testing.T) {
	reached, release := make(chan struct{}, 1), make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case reached <- struct{}{}:
		default:
		}
		<-release
	}))
	defer collector.Close()
	defer close(release)
	o, _ := open(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL, "BSP_SCHEDULE_DELAY=10", "METRIC_EXPORT_INTERVAL=10",
		"EXPORTER_OTLP_TIMEOUT=3600000", "BSP_EXPORT_TIMEOUT=3600000", "METRIC_EXPORT_TIMEOUT=3600000")
	observe(o)
	<-reached
	for range 5000 { // more than the queue holds
		observe(o)
	}
	o.Close()
}
