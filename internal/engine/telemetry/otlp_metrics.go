package telemetry

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wait"
)

// The standard's defaults.
const (
	defaultMetricInterval = time.Minute
	defaultMetricTimeout  = 30 * time.Second
	maxPoints             = 2000 // the last takes all further calls
)

// histogram is the one metric that we export. The metrics SDK would add 1.2 MB
// to a program for it.
type histogram struct {
	to          *collector
	resource    *resourcepb.Resource
	temporality metricspb.AggregationTemporality
	timeout     time.Duration // for one batch
	batchSize   int

	mu     sync.Mutex // guards the rest
	since  time.Time
	points map[attribute.Distinct]*metricspb.HistogramDataPoint
}

// startHistogram exports at each interval, and a last time at shutdown.
func startHistogram(res *resourcepb.Resource, to *collector) (h *histogram, shutdown func(context.Context) error) {
	h = &histogram{
		to: to, resource: res, temporality: metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE,
		timeout:   milliseconds(getenv("OTEL_METRIC_EXPORT_TIMEOUT"), defaultMetricTimeout),
		batchSize: positive(getenv("OTEL_METRIC_EXPORT_MAX_BATCH_SIZE"), maxPoints),
		since:     time.Now(), points: map[attribute.Distinct]*metricspb.HistogramDataPoint{},
	}
	switch strings.ToLower(getenv(envPrefix + "METRICS_TEMPORALITY_PREFERENCE")) {
	case "delta", "lowmemory": // which differ only for other instruments
		h.temporality = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	}
	interval := milliseconds(getenv("OTEL_METRIC_EXPORT_INTERVAL"), defaultMetricInterval)
	running, stop := context.WithCancel(context.Background())
	var exporting sync.WaitGroup
	exporting.Go(func() {
		for wait.For(running, interval) {
			h.export(context.Background()) // stop must not lose a delta that is on its way
		}
	})
	return h, func(ctx context.Context) error {
		stop()
		exporting.Wait()
		h.export(ctx)
		return nil
	}
}

func (h *histogram) record(row *calllog.Row) {
	seconds, set := row.Duration.Seconds(), attribute.NewSet(metricAttributes(row)...)
	bucket, _ := slices.BinarySearch(durationBounds[:], seconds)

	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.points) >= maxPoints-1 && h.points[set.Equivalent()] == nil {
		set = attribute.NewSet(attribute.Bool("otel.metric.overflow", true))
	}
	p := h.points[set.Equivalent()]
	if p == nil {
		p = &metricspb.HistogramDataPoint{
			Attributes: keyValues(set.ToSlice()), StartTimeUnixNano: uint64(h.since.UnixNano()),
			Sum: new(0.0), Min: new(seconds), Max: new(seconds),
			ExplicitBounds: durationBounds[:], BucketCounts: make([]uint64, len(durationBounds)+1),
		}
		h.points[set.Equivalent()] = p
	}
	p.Count++
	p.BucketCounts[bucket]++
	*p.Sum, *p.Min, *p.Max = *p.Sum+seconds, min(*p.Min, seconds), max(*p.Max, seconds)
}

// collect copies the points, so that a slow collector holds up no call.
func (h *histogram) collect() (points []*metricspb.HistogramDataPoint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, p := range h.points {
		p.TimeUnixNano = uint64(now.UnixNano())
		points = append(points, proto.CloneOf(p))
	}
	if h.temporality == metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA {
		clear(h.points)
		h.since = now
	}
	return points
}

func (h *histogram) export(ctx context.Context) {
	for batch := range slices.Chunk(h.collect(), h.batchSize) {
		h.send(ctx, batch)
	}
}

func (h *histogram) send(ctx context.Context, points []*metricspb.HistogramDataPoint) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	scope := &metricspb.ScopeMetrics{Scope: &commonpb.InstrumentationScope{Name: scopeName}, SchemaUrl: schemaURL, Metrics: []*metricspb.Metric{{
		Name: durationMetric, Unit: "s", Description: "Time from a tool call's arrival to its answer.",
		Data: &metricspb.Metric_Histogram{Histogram: &metricspb.Histogram{AggregationTemporality: h.temporality, DataPoints: points}},
	}}}
	// On the wire, MetricsData is the export request.
	h.to.send(ctx, &metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{{Resource: h.resource, ScopeMetrics: []*metricspb.ScopeMetrics{scope}}}})
}

// keyValues writes text, or the one flag that marks the overflow point.
func keyValues(attributes []attribute.KeyValue) (list []*commonpb.KeyValue) {
	for _, a := range attributes {
		value := textValue(a.Value.AsString())
		if a.Value.Type() == attribute.BOOL {
			value.Value = &commonpb.AnyValue_BoolValue{BoolValue: a.Value.AsBool()}
		}
		list = append(list, &commonpb.KeyValue{Key: validText(string(a.Key)), Value: value})
	}
	return list
}

func textValue(s string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: validText(s)}}
}

// validText keeps one bad byte from failing the encoding of a whole batch.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
