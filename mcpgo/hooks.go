package mcpgo

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// hook catches what the SDK hides from middleware.
func (m middleware) hook(hooks *server.Hooks) {
	hooks.AddBeforeCallTool(m.arrived)
	hooks.AddAfterCallTool(m.answered)
	hooks.AddOnError(m.failed)
	hooks.AddAfterListTools(func(ctx context.Context, _ any, req *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		if ctx.Value(listing{}) != nil {
			return
		}
		if page, err := json.Marshal(result); err == nil {
			m.door.Listed(ctx, m.peer(ctx, req.Header), string(req.Params.Cursor), page)
		}
	})
	hooks.AddAfterSetLevel(func(ctx context.Context, _ any, req *mcp.SetLevelRequest, _ *mcp.EmptyResult) {
		if peer := m.peer(ctx, req.Header); peer.Session != "" {
			m.door.SetLevel(ctx, peer, string(req.Params.Level))
		}
	})
}

// passage is what the hooks and the middleware tell each other about one call.
type passage struct {
	guarded bool             // the guard has the call, and writes its row
	started func(wire.Frame) // ends the call of a task tool that was admitted
}

// A hook cannot add to a request's context, and middleware gets only a copy of the
// request. So the passage rides in the embedded Request's params, which those of
// the call shadow, and which nothing else reads or encodes.
func passageOf(req *mcp.CallToolRequest) *passage {
	if meta := req.Request.Params.Meta; meta != nil {
		if p, ok := meta.ProgressToken.(*passage); ok {
			return p
		}
	}
	p := new(passage)
	req.Request.Params.Meta = &mcp.Meta{ProgressToken: p}
	return p
}

func (m middleware) arrived(ctx context.Context, _ any, req *mcp.CallToolRequest) {
	p := passageOf(req)
	if req.Params.Task != nil && !m.regular(ctx, req.Params.Name) {
		p.guarded, p.started = true, m.admitTask(ctx, req)
	}
}

// regular reports whether a tool's handler runs under middleware.
func (m middleware) regular(ctx context.Context, name string) bool {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithTools); ok {
		if _, ok := session.GetSessionTools()[name]; ok {
			return true
		}
	}
	return m.server.GetTool(name) != nil
}

// admitTask guards the start of a task tool, which the SDK runs without middleware.
// It returns nil if the call was refused.
func (m middleware) admitTask(ctx context.Context, req *mcp.CallToolRequest) (started func(wire.Frame)) {
	peer, p := m.peer(ctx, req.Header), params(req)
	admitted, response, ended := make(chan struct{}), make(chan wire.Frame, 1), make(chan guard.Outcome, 1)
	go func() {
		ended <- m.door.Do(ctx, peer, p, func(ctx context.Context) (f wire.Frame) {
			close(admitted)
			select {
			case f = <-response:
			case <-ctx.Done():
			}
			return f
		})
	}()
	select {
	case <-admitted:
		return func(f wire.Frame) {
			response <- f
			m.notify(ctx, (<-ended).Notification)
		}
	case o := <-ended:
		// A hook cannot refuse. It can ask for a tool that does not exist, whose
		// name the SDK's error then quotes.
		m.notify(ctx, o.Notification)
		req.Params.Name = o.Text()
		return nil
	}
}

// answered records a result that the SDK made without middleware: a task's
// handle, or the refusal of its own schema check.
func (m middleware) answered(ctx context.Context, _ any, req *mcp.CallToolRequest, result any) {
	p := passageOf(req)
	if p.started != nil {
		p.started(inproc.Result(json.Marshal(result)))
	}
	r, ok := result.(*mcp.CallToolResult) // if not, middleware meets the call in its task
	if !ok || p.guarded {
		return
	}
	o := m.door.Overhear(ctx, m.peer(ctx, req.Header), params(req), encode(r, nil))
	m.notify(ctx, o.Notification)
	if ours, err := decode(o.Response, nil); err == nil {
		*r = *ours
	}
}

// failed records an error that the SDK made without middleware, as for an unknown
// tool. A hook cannot change that error.
func (m middleware) failed(ctx context.Context, _ any, _ mcp.MCPMethod, message any, err error) {
	req, ok := message.(*mcp.CallToolRequest)
	if !ok {
		return
	}
	details := mcp.JSONRPCErrorDetails{Code: mcp.INTERNAL_ERROR, Message: err.Error()}
	if e, ok := err.(interface{ ToJSONRPCError() mcp.JSONRPCError }); ok {
		details = e.ToJSONRPCError().Error
	}
	switch p := passageOf(req); {
	case p.started != nil:
		p.started(encodeError(details))
	case !p.guarded:
		call := params(req)
		if _, ok := errors.AsType[*server.UnparsableMessageError](err); ok {
			call.Fault = &wire.Fault{Code: wire.CodeInvalidParams, Reason: "the params are not those of a tools/call"}
		}
		m.notify(ctx, m.door.Overhear(ctx, m.peer(ctx, req.Header), call, encodeError(details)).Notification)
	}
}
