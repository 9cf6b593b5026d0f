package guard

import (
	"context"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

// Observer hears of every call, on the call's own path, so it must not wait.
type Observer interface {
	// Begin is called on arrival, when the row has its ids. It may set the trace id.
	Begin(c *Call, row *calllog.Row) Span
}

// Span follows one call for an Observer.
type Span interface {
	// Traceparent is what the upstream should take for its parent, or "".
	Traceparent() string
	// Context makes the span the parent of what a Go handler does.
	Context(ctx context.Context) context.Context
	// End is called once, with the finished row, which it must not change.
	End(c *Call, row *calllog.Row)
}

// Traceparent returns the trace context to pass upstream, or "" if tracing is off.
func (f *Flight) Traceparent() string {
	if f.span == nil {
		return ""
	}
	return f.span.Traceparent()
}

// Outgoing returns the request as the upstream should get it: the same bytes,
// unless tracing is on or the call applies an approval.
func (f *Flight) Outgoing(request []byte) []byte {
	if f.Applies() {
		params := wire.Set(wire.Get(request, "params"), "name", wire.Quote(f.Name))
		request = wire.Set(request, "params", wire.Set(params, "arguments", f.Arguments))
	}
	if f.answersUs() {
		request = wire.Set(request, "params", wire.FirstRound(wire.Get(request, "params")))
	}
	parent := f.Traceparent()
	if parent == "" {
		return request
	}
	params := wire.Get(request, "params")
	meta := wire.Set(wire.Get(params, "_meta"), "traceparent", wire.Quote(parent))
	return wire.Set(request, "params", wire.Set(params, "_meta", meta))
}
