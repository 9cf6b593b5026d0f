package mcpgo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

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
	guarded bool                           // the guard has the call, and writes its row
	finish  func(wire.Frame) guard.Outcome // ends a call that a hook has admitted
}

// A hook cannot add to a request's context, and middleware gets only a copy of the
// request. So the passage rides in the embedded Request's params, which those of
// the call shadow, and which nothing else reads or encodes.
func passageOf(req *mcp.Request) *passage {
	if meta := req.Params.Meta; meta != nil {
		if p, ok := meta.ProgressToken.(*passage); ok {
			return p
		}
	}
	p := new(passage)
	req.Params.Meta = &mcp.Meta{ProgressToken: p}
	return p
}

func (m middleware) arrived(ctx context.Context, _ any, req *mcp.CallToolRequest) {
	p := passageOf(&req.Request)
	if req.Params.Task != nil && !m.regular(ctx, req.Params.Name) {
		// A hook cannot refuse. It can ask for a tool that does not exist, whose
		// name the SDK's error then quotes.
		p.guarded, p.finish = true, m.admit(ctx, req.Header, params(req), func(reason string) { req.Params.Name = reason })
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

// admit guards a call that the SDK runs without middleware, such as the start of a
// task tool. If the guard refuses it, admit calls spoil and returns nil.
func (m middleware) admit(ctx context.Context, header http.Header, p inproc.Params, spoil func(reason string)) (finish func(wire.Frame) guard.Outcome) {
	peer := m.peer(ctx, header)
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
		return func(f wire.Frame) guard.Outcome {
			response <- f
			o := <-ended
			m.notify(ctx, o.Notification)
			return o
		}
	case o := <-ended:
		m.notify(ctx, o.Notification)
		spoil(o.Text())
		return nil
	}
}

// answered records a result that the SDK made without middleware: a task's
// handle, or the refusal of its own schema check.
func (m middleware) answered(ctx context.Context, _ any, req *mcp.CallToolRequest, result any) {
	p := passageOf(&req.Request)
	if p.finish != nil {
		p.finish(inproc.Result(json.Marshal(result)))
	} else if handle, ok := result.(*mcp.CreateTaskResult); ok { // middleware meets the call in its task
		m.door.BindTask(ctx, m.peer(ctx, req.Header), req.Params.Name, handle.Task.TaskId)
	}
	r, ok := result.(*mcp.CallToolResult)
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
	r, ok := requestIn(message)
	if req, isTool := message.(*mcp.CallToolRequest); isTool {
		r = request{Request: &req.Request, header: req.Header, params: params(req)}
	} else if !ok {
		return
	}
	details := mcp.JSONRPCErrorDetails{Code: mcp.INTERNAL_ERROR, Message: err.Error()}
	if e, ok := err.(interface{ ToJSONRPCError() mcp.JSONRPCError }); ok {
		details = e.ToJSONRPCError().Error
	}
	switch p := passageOf(r.Request); {
	case p.finish != nil:
		p.finish(encodeError(details))
	case !p.guarded:
		if _, ok := errors.AsType[*server.UnparsableMessageError](err); ok {
			r.params.Fault = &wire.Fault{Code: wire.CodeInvalidParams, Reason: "the params are not those of a " + cmp.Or(r.params.Method, wire.MethodCall)}
		}
		m.notify(ctx, m.door.Overhear(ctx, m.peer(ctx, r.header), r.params, encodeError(details)).Notification)
	}
}
