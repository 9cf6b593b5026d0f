package telemetry

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/sink"
)

// logSender posts a sink's records. On the wire, LogsData is the export request.
type logSender struct {
	*collector
	resource *resourcepb.Resource
}

// DialSink returns the sender for a sink. The OTEL_EXPORTER_* variables are for
// another collector, so their credentials never go to this one.
func DialSink(s config.Sink) sink.Sender {
	endpoint, _ := url.Parse(s.OTLP) // the configuration has checked it
	if !strings.HasSuffix(endpoint.Path, "/v1/logs") {
		endpoint = endpoint.JoinPath("v1", "logs")
	}
	header := s.Headers.Clone()
	if header == nil {
		header = http.Header{}
	}
	return logSender{dial(endpoint, header, nil), &resourcepb.Resource{Attributes: keyValues(newResource().Attributes())}}
}

func (l logSender) Close() { l.http.CloseIdleConnections() }

func (l logSender) Send(ctx context.Context, records []sink.Record) error {
	scope, now := &logspb.ScopeLogs{Scope: &commonpb.InstrumentationScope{Name: scopeName}}, time.Now()
	for _, r := range records {
		scope.LogRecords = append(scope.LogRecords, logRecord(r, now))
	}
	body, err := l.encode(&logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{{Resource: l.resource, ScopeLogs: []*logspb.ScopeLogs{scope}}}})
	if err != nil {
		return err
	}
	result := l.post(ctx, body)
	if result.err == nil {
		return nil
	}
	refusal := &sink.Refusal{Cause: errors.New(redact.Text(result.err.Error())), After: result.after, Partial: result.status/100 == 2}
	switch result.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		refusal.Tries = 2
	case http.StatusForbidden, http.StatusInternalServerError:
		refusal.Tries = 8 // mostly an outage, but also a firewall's or a pipeline's verdict on the content
	}
	refusal.Smaller = refusal.Tries > 0 || ctx.Err() != nil // a slow link shows as a timeout
	return refusal
}

func logRecord(r sink.Record, now time.Time) *logspb.LogRecord {
	out := &logspb.LogRecord{
		EventName: "decklog." + string(r.Kind), ObservedTimeUnixNano: uint64(now.UnixNano()),
		SeverityNumber: logspb.SeverityNumber_SEVERITY_NUMBER_INFO, Body: textValue(string(r.Body)),
	}
	if r.Time.Unix() > 0 {
		out.TimeUnixNano = uint64(r.Time.UnixNano())
	}
	attributes := []attribute.KeyValue{attribute.String("decklog.workspace", r.Workspace)}
	if r.Row != nil {
		attributes = metricAttributes(r.Row)
		if id, err := trace.TraceIDFromHex(r.Row.TraceID); err == nil {
			out.TraceId = id[:]
		}
		if !r.Row.OK() {
			out.SeverityNumber = logspb.SeverityNumber_SEVERITY_NUMBER_WARN
		}
	}
	// Some exporters drop the event's name.
	out.Attributes = keyValues(append(attributes, attribute.String("log.record.uid", r.ID), attribute.String("decklog.kind", string(r.Kind))))
	return out
}
