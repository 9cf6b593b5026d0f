package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/internal/redact"
)

func (o *Observer) startExporters(log *slog.Logger) {
	var res *resource.Resource
	for _, s := range [...]struct {
		signal
		start func(*resource.Resource, *health) error
	}{{traces, o.startTraces}, {metrics, o.startMetrics}} {
		wanted, err := s.wanted()
		if wanted {
			if res == nil {
				res = newResource()
			}
			err = s.start(res, &health{log: log, signal: s.signal})
		}
		if err != nil {
			log.Warn("OpenTelemetry "+string(s.signal)+" are off", "error", err)
		}
	}
}

// newResource tells processes apart, or their cumulative metrics would collide.
// The providers lay OTEL_RESOURCE_ATTRIBUTES under it, so it is read again on top.
func newResource() *resource.Resource {
	res, _ := resource.New(context.Background(), // on an error it has all that could be read
		resource.WithAttributes(attribute.String("service.name", "decklog"), attribute.String("service.instance.id", rand.Text())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	return res
}

func (o *Observer) startTraces(res *resource.Resource, h *health) error {
	client, err := newSpanClient(h)
	if err != nil {
		return err
	}
	exporter, err := otlptrace.New(context.Background(), client)
	if err != nil {
		return err
	}
	// The batcher drops spans when its queue is full, and never makes a call wait.
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(res), sdktrace.WithIDGenerator(callIDs{}))
	o.tracer = provider.Tracer(scopeName, trace.WithSchemaURL(schemaURL))
	o.shutdowns = append(o.shutdowns, func(ctx context.Context) error {
		// Given ctx itself, Shutdown would return and leave the batcher running.
		defer context.AfterFunc(ctx, client.abort)()
		return provider.Shutdown(context.WithoutCancel(ctx))
	})
	return nil
}

func (o *Observer) startMetrics(res *resource.Resource, h *health) error {
	exporter, err := otlpmetrichttp.New(context.Background())
	if err != nil {
		return err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(res), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter{exporter, h})))
	o.shutdowns = append(o.shutdowns, provider.Shutdown)
	o.duration, err = provider.Meter(scopeName, metric.WithSchemaURL(schemaURL)).Float64Histogram(durationMetric,
		metric.WithUnit("s"), metric.WithDescription("Time from a tool call's arrival to its answer."),
		metric.WithExplicitBucketBoundaries(durationBounds[:]...))
	return err
}

type metricExporter struct {
	sdkmetric.Exporter
	health *health
}

func (e metricExporter) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	if len(data.ScopeMetrics) > 0 {
		e.health.note(e.Exporter.Export(ctx, data))
	}
	return nil
}

// health logs when exports begin to fail and when they work again. Handed to
// the SDK, each error would go unmasked to a global handler.
type health struct {
	log     *slog.Logger
	signal  signal
	failing atomic.Bool
}

func (h *health) note(err error) {
	switch was := h.failing.Swap(err != nil); {
	case err != nil && !was:
		h.log.Warn("OpenTelemetry "+string(h.signal)+" cannot be exported; calls go on", "error", redact.Text(err.Error()))
	case err == nil && was:
		h.log.Info("OpenTelemetry " + string(h.signal) + " are exported again")
	}
}
