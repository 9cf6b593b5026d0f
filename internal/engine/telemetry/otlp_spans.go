package telemetry

import (
	"context"
	"encoding/base64"
	"encoding/hex"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// spanClient stands in for otlptracehttp, which links all of gRPC and adds debug
// pages to the http.DefaultServeMux of any program that imports it.
// On the wire, TracesData is the export request.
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
