package telemetry

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
)

// The SDK's span exporter is built on proto/otlp and its metric exporter on
// proto/slim/otlp. The two register different names, so one program can hold both.
// On the wire TracesData and MetricsData are the export requests.

// spanClient stands in for otlptracehttp, which links all of gRPC and adds debug
// pages to the http.DefaultServeMux of any program that imports it.
type spanClient struct{ *collector }

func (spanClient) Start(context.Context) error { return nil }

func (spanClient) Stop(context.Context) error { return nil }

func (c spanClient) UploadTraces(ctx context.Context, batch []*tracepb.ResourceSpans) error {
	if c.json {
		for _, resource := range batch {
			for _, scope := range resource.ScopeSpans {
				for _, s := range scope.Spans {
					spellInHex(&s.TraceId, &s.SpanId, &s.ParentSpanId)
					for _, link := range s.Links {
						spellInHex(&link.TraceId, &link.SpanId)
					}
				}
			}
		}
	}
	c.send(ctx, &tracepb.TracesData{ResourceSpans: batch})
	return nil
}

// spellInHex replaces ids by the bytes whose base64 is their hex. OTLP's JSON
// has ids in hex, and protojson writes all bytes in base64.
func spellInHex(ids ...*[]byte) {
	for _, id := range ids {
		*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id)) // 16 or 32 digits always decode
	}
}

// metricTransport takes the requests of otlpmetrichttp, which has no JSON and
// follows redirects, so that metrics travel as spans do.
type metricTransport struct{ *collector }

func (c metricTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	var batch metricspb.MetricsData
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, &batch)
	}
	if err != nil {
		return nil, err
	}
	if len(batch.ResourceMetrics) > 0 && len(batch.ResourceMetrics[0].ScopeMetrics) > 0 {
		c.send(r.Context(), &batch)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
