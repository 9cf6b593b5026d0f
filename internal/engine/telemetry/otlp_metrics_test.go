package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/semconv/v1.41.0/mcpconv"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestHistogramArrivesWhole(t *testing.T) {
	for preference, temporality := range map[string]string{"": "CUMULATIVE", "Delta": "DELTA"} {
		var got metricspb.MetricsData
		collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if err := proto.Unmarshal(body, &got); err != nil {
				t.Error(err)
			}
		}))
		o, log := open(t, "EXPORTER_OTLP_METRICS_ENDPOINT="+collector.URL, "EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="+preference, "RESOURCE_ATTRIBUTES=team=north%FF")
		for _, d := range []time.Duration{time.Second / 4, time.Second, time.Hour} {
			c, row := new(guard.Call), &calllog.Row{Tool: "refund", Duration: d}
			o.Begin(c, row).End(c, row)
		}
		o.Close()
		collector.Close()
		if len(got.ResourceMetrics) != 1 {
			t.Fatalf("nothing arrived: %s", log)
		}

		resource := got.ResourceMetrics[0]
		scope, convention := resource.ScopeMetrics[0], mcpconv.ServerOperationDuration{}
		m := scope.Metrics[0]
		p := m.GetHistogram().DataPoints[0]
		if m.Name != convention.Name() || m.Unit != convention.Unit() || scope.SchemaUrl != schemaURL || scope.Scope.Name != scopeName ||
			!strings.HasSuffix(m.GetHistogram().AggregationTemporality.String(), temporality) || !strings.Contains(resource.Resource.String(), "north") {
			t.Errorf("under %q, got %v", preference, resource)
		}
		if p.Count != 3 || p.GetSum() != 3601.25 || p.GetMin() != 0.25 || p.GetMax() != 3600 || p.StartTimeUnixNano == 0 || p.TimeUnixNano < p.StartTimeUnixNano ||
			!slices.Equal(p.ExplicitBounds, durationBounds[:]) || !slices.Equal(p.BucketCounts, []uint64{5: 1, 6: 1, 14: 1}) || !strings.Contains(p.String(), "refund") {
			t.Errorf("got %v", p)
		}
	}
}

func TestOnlyDeltasStartAgainAtEachExport(t *testing.T) {
	for preference, delta := range map[string]bool{"cumulative": false, "delta": true} {
		o, _ := open(t, "EXPORTER_OTLP_METRICS_ENDPOINT="+sinkhole(t), "EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="+preference)
		observe(o)
		first := o.duration.collect()[0]
		observe(o)
		second := o.duration.collect()[0]
		idle := o.duration.collect()
		o.Close()
		count, start := uint64(2), first.StartTimeUnixNano
		if delta {
			count, start = 1, first.TimeUnixNano
		}
		if first.Count != 1 || second.Count != count || second.StartTimeUnixNano != start || (idle == nil) != delta {
			t.Errorf("%s: got %v, then %v, then %v", preference, first, second, idle)
		}
	}
}

func TestCallsPastTheLastPointAreStillCounted(t *testing.T) {
	o, _ := open(t, "EXPORTER_OTLP_METRICS_ENDPOINT="+sinkhole(t))
	defer o.Close()
	const tools = maxPoints + 9
	for i := range 2 * tools {
		o.duration.record(&calllog.Row{Tool: strconv.Itoa(i % tools)})
	}
	points := o.duration.collect()
	for _, p := range points {
		want := uint64(2)
		if a := p.Attributes[0]; a.Key == "otel.metric.overflow" && a.Value.GetBoolValue() {
			want = 20
		}
		if p.Count != want || len(points) != maxPoints {
			t.Fatalf("among %d points is %v", len(points), p)
		}
	}
}

func TestPointsLeaveInBatchesThatTimeOut(t *testing.T) {
	var batches atomic.Int32
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if batches.Add(1) == 1 {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer collector.Close()
	o, _ := open(t, "EXPORTER_OTLP_METRICS_ENDPOINT="+collector.URL, "EXPORTER_OTLP_TIMEOUT=3600000",
		"METRIC_EXPORT_TIMEOUT=2000", "METRIC_EXPORT_MAX_BATCH_SIZE=2")
	defer o.Close()
	for _, tool := range []string{"a", "b", "c"} {
		o.duration.record(&calllog.Row{Tool: tool})
	}
	start := time.Now()
	o.duration.export(t.Context())
	if took := time.Since(start); batches.Load() != 2 || took >= defaultMetricTimeout {
		t.Errorf("%d batches arrived in %v", batches.Load(), took)
	}
}

// sinkhole returns the URL of a collector that takes everything.
func sinkhole(t *testing.T) string {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	return collector.URL
}

func TestMetricsLeaveAtEachInterval(t *testing.T) {
	var exports atomic.Int32
	twice := make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if exports.Add(1) == 2 {
			close(twice)
		}
	}))
	defer collector.Close()
	o, _ := open(t, "EXPORTER_OTLP_METRICS_ENDPOINT="+collector.URL, "METRIC_EXPORT_INTERVAL=10")
	defer o.Close()
	observe(o)
	select {
	case <-twice:
	case <-time.After(defaultMetricInterval / 2):
		t.Errorf("%d exports arrived", exports.Load())
	}
}
