package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// The MCP conventions are still in development, so every name that we take from
// them is here, as of the version in schemaURL.
const (
	schemaURL      = "https://opentelemetry.io/schemas/1.41.0"
	scopeName      = "github.com/decklog/decklog"
	durationMetric = "mcp.server.operation.duration"
)

// durationBounds are the conventions' histogram buckets, in seconds.
var durationBounds = [...]float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}

func spanName(row *calllog.Row) string {
	if row.Method != "" {
		return methodName(row)
	}
	return wire.MethodCall + " " + row.Tool
}

// methodName leaves out a name that a caller may have made up.
func methodName(row *calllog.Row) string {
	if name := row.MethodName(); row.OK() || wire.IsStandard(name) {
		return name
	}
	return "_OTHER"
}

// metricAttributes are those of which a caller cannot make up new values.
func metricAttributes(row *calllog.Row) []attribute.KeyValue {
	operation, tool := "execute_tool", row.Tool
	if row.Method != "" {
		operation, tool = "", ""
	}
	return withText(make([]attribute.KeyValue, 0, 16),
		attribute.String("mcp.method.name", methodName(row)),
		attribute.String("gen_ai.operation.name", operation),
		attribute.String("gen_ai.tool.name", tool),
		attribute.String("error.type", string(row.Error)),
		attribute.String("decklog.workspace", row.Workspace),
		attribute.String("decklog.server", row.Server),
	)
}

// spanAttributes come from the row, which is clean, or are cleaned here.
func spanAttributes(c *guard.Call, row *calllog.Row) []attribute.KeyValue {
	id := string(c.ID)
	if text := wire.String(c.ID); text != "" {
		id = text
	}
	if row.Source == calllog.REST {
		id = "" // the library's stand-in
	}
	revision := string(c.Revision)
	if _, err := time.Parse(time.DateOnly, revision); err != nil {
		revision = ""
	}
	return withText(metricAttributes(row),
		attribute.String("jsonrpc.request.id", redact.Label(id)),
		attribute.String("mcp.protocol.version", revision),
		attribute.String("decklog.call.id", row.ID),
		attribute.String("decklog.source", string(row.Source)),
		attribute.String("decklog.effect", string(row.Effect)),
		attribute.String("decklog.tool_code", row.ToolCode),
	)
}

// withText appends the attributes that are not empty.
func withText(list []attribute.KeyValue, more ...attribute.KeyValue) []attribute.KeyValue {
	for _, a := range more {
		if a.Value.AsString() != "" {
			list = append(list, a)
		}
	}
	return list
}
