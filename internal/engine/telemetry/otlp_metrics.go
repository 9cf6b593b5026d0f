package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
)

// metricExporter sends histograms, the only metrics that we have, as spans are
// sent. otlpmetrichttp has no JSON, and would link a second copy of OTLP's messages.
type metricExporter struct{ *collector }

func (metricExporter) Temporality(sdkmetric.InstrumentKind) metricdata.Temporality {
	switch strings.ToLower(getenv(envPrefix + "METRICS_TEMPORALITY_PREFERENCE")) {
	case "delta", "lowmemory": // which differ only for other instruments
		return metricdata.DeltaTemporality
	}
	return metricdata.CumulativeTemporality
}

func (metricExporter) Aggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return sdkmetric.DefaultAggregationSelector(kind)
}

func (metricExporter) ForceFlush(context.Context) error { return nil }

func (metricExporter) Shutdown(context.Context) error { return nil }

func (e metricExporter) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	batch := &metricspb.ResourceMetrics{Resource: &resourcepb.Resource{Attributes: keyValues(data.Resource.Attributes())}}
	for _, scope := range data.ScopeMetrics {
		out := &metricspb.ScopeMetrics{Scope: &commonpb.InstrumentationScope{Name: scope.Scope.Name}, SchemaUrl: scope.Scope.SchemaURL}
		for _, m := range scope.Metrics {
			if h, ok := m.Data.(metricdata.Histogram[float64]); ok {
				out.Metrics = append(out.Metrics, &metricspb.Metric{Name: m.Name, Description: m.Description, Unit: m.Unit, Data: histogramOf(h)})
			}
		}
		batch.ScopeMetrics = append(batch.ScopeMetrics, out)
	}
	if len(batch.ScopeMetrics) > 0 {
		e.send(ctx, &metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{batch}}) // on the wire, the export request
	}
	return nil
}

func histogramOf(h metricdata.Histogram[float64]) *metricspb.Metric_Histogram {
	out := &metricspb.Histogram{AggregationTemporality: metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE}
	if h.Temporality == metricdata.DeltaTemporality {
		out.AggregationTemporality = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	}
	for _, p := range h.DataPoints {
		least, _ := p.Min.Value() // a point has at least one call
		most, _ := p.Max.Value()
		out.DataPoints = append(out.DataPoints, &metricspb.HistogramDataPoint{
			Attributes: keyValues(p.Attributes.ToSlice()), StartTimeUnixNano: uint64(p.StartTime.UnixNano()), TimeUnixNano: uint64(p.Time.UnixNano()),
			Count: p.Count, Sum: &p.Sum, Min: &least, Max: &most, BucketCounts: p.BucketCounts, ExplicitBounds: p.Bounds,
		})
	}
	return &metricspb.Metric_Histogram{Histogram: out}
}

// keyValues writes text, or the one flag by which the SDK marks its overflow series.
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
