package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
)

func (o *Observer) startExporters(log *slog.Logger) {
	res := sync.OnceValue(newResource)
	for _, s := range [...]struct {
		signal
		start func(*resource.Resource, *collector) error
	}{{traces, o.startTraces}, {metrics, o.startMetrics}} {
		wanted, err := s.wanted()
		if wanted {
			var to *collector
			if to, err = newCollector(s.signal, log); err == nil {
				err = s.start(res(), to)
			}
		}
		if err != nil {
			log.Warn("OpenTelemetry "+string(s.signal)+" are off", "error", err)
		}
	}
}

// newResource tells processes apart, or their cumulative metrics would collide.
// The tracer's provider lays OTEL_RESOURCE_ATTRIBUTES under it, so it is read again on top.
func newResource() *resource.Resource {
	res, _ := resource.New(context.Background(), // on an error it has all that could be read
		resource.WithAttributes(attribute.String("service.name", "decklog"), attribute.String("service.instance.id", rand.Text())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	return res
}

func (o *Observer) startTraces(res *resource.Resource, to *collector) error {
	exporter, err := otlptrace.New(context.Background(), spanClient{to})
	if err != nil {
		return err
	}
	// The batcher drops spans when its queue is full, and never makes a call wait.
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(res), sdktrace.WithIDGenerator(callIDs{}))
	o.tracer = provider.Tracer(scopeName, trace.WithSchemaURL(schemaURL))
	o.flushAtClose(provider.Shutdown, to)
	return nil
}

func (o *Observer) flushAtClose(shutdown func(context.Context) error, to *collector) {
	o.shutdowns = append(o.shutdowns, func(ctx context.Context) error {
		defer to.http.CloseIdleConnections()
		// Given ctx itself, shutdown would return and leave an export running.
		defer context.AfterFunc(ctx, to.abort)()
		return shutdown(context.WithoutCancel(ctx))
	})
}

func (o *Observer) startMetrics(res *resource.Resource, to *collector) error {
	duration, shutdown := startHistogram(&resourcepb.Resource{Attributes: keyValues(res.Attributes())}, to)
	o.duration = duration
	o.flushAtClose(shutdown, to)
	return nil
}
