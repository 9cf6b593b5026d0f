// Package telemetry reports calls as OpenTelemetry spans and metrics, and as
// Prometheus series. It sets no global, so a program that embeds decklog keeps
// its own.
package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
)

// flushTimeout bounds what a dead collector adds to the exit.
const flushTimeout = 2 * time.Second

// Observer is a guard.Observer. On a call's path it only writes to memory.
type Observer struct {
	counts   *Counts // each of these three is nil when it is off
	tracer   trace.Tracer
	duration *histogram

	shutdowns []func(context.Context) error
}

// Open returns an observer that exports where the OTEL_* variables say, and adds
// to counts, which may be nil. It returns nil if there is nothing to do. A bad
// variable is logged and leaves its signal off: it may be another program's,
// and must not keep calls from being guarded.
func Open(counts *Counts, log *slog.Logger) *Observer {
	o := &Observer{counts: counts}
	o.startExporters(log)
	if counts == nil && o.shutdowns == nil {
		return nil
	}
	return o
}

// Close exports what is waiting, for flushTimeout at most.
func (o *Observer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for _, shutdown := range o.shutdowns {
		wg.Go(func() { _ = shutdown(ctx) }) // the exporters log their own failures
	}
	wg.Wait()
}

// Begin implements guard.Observer.
func (o *Observer) Begin(c *guard.Call, row *calllog.Row) guard.Span {
	if row.Source == calllog.REST && c.Server.Own {
		return nil // a request to our own API is no tool call
	}
	if o.counts != nil {
		o.counts.inFlight.Add(1)
	}
	if o.tracer == nil {
		return untraced{o}
	}
	ctx := context.WithValue(parent(c), callIDKey{}, row.ID)
	_, span := o.tracer.Start(ctx, spanName(row), trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(row.Time))
	return traced{untraced{o}, span}
}

const traceparent = "traceparent"

// parent takes only the ids and flags. Trace state and baggage are free text,
// which we neither read nor export.
func parent(c *guard.Call) context.Context {
	for _, value := range [...]string{c.Meta.Traceparent, c.Header.Get(traceparent)} {
		if value == "" {
			continue
		}
		ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceparent: value})
		if trace.SpanContextFromContext(ctx).IsValid() {
			return ctx
		}
	}
	return context.Background()
}

// untraced follows a call for the metrics alone.
type untraced struct{ o *Observer }

func (untraced) Traceparent() string { return "" }

func (untraced) Context(ctx context.Context) context.Context { return ctx }

func (u untraced) End(_ *guard.Call, row *calllog.Row) {
	if u.o.counts != nil {
		u.o.counts.inFlight.Add(-1)
		u.o.counts.add(row)
	}
	if u.o.duration != nil {
		u.o.duration.record(row)
	}
}

type traced struct {
	untraced
	span trace.Span
}

func (t traced) Traceparent() string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(t.Context(context.Background()), carrier)
	return carrier[traceparent]
}

// Context does not tear a handler from a trace that its own program has begun.
func (t traced) Context(ctx context.Context) context.Context {
	if own := trace.SpanContextFromContext(ctx); own.IsValid() && own.TraceID() != t.span.SpanContext().TraceID() {
		return ctx
	}
	return trace.ContextWithSpan(ctx, t.span)
}

func (t traced) End(c *guard.Call, row *calllog.Row) {
	t.untraced.End(c, row)
	if !t.span.IsRecording() {
		return
	}
	t.span.SetName(spanName(row)) // only now is the name known to be a tool's
	t.span.SetAttributes(spanAttributes(c, row)...)
	if !row.OK() {
		t.span.SetStatus(codes.Error, string(row.Error)) // only the code, since a server's message can hold anything
	}
	t.span.End(trace.WithTimestamp(row.Time.Add(row.Duration)))
}

type callIDKey struct{}

// callIDs gives a trace with no parent the id of its call, as the row does, so
// that either finds the other.
type callIDs struct{}

func (g callIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	var id trace.TraceID
	callID, _ := ctx.Value(callIDKey{}).(string)
	if parsed, err := ulid.Parse(callID); err == nil {
		id = trace.TraceID(parsed)
	} else { // a handler began a trace of its own with our provider
		rand.Read(id[:])
	}
	return id, g.NewSpanID(ctx, id)
}

func (callIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	rand.Read(id[:])
	return id
}
