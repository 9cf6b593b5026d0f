package mcpgo

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/wire"
)

// request is a call of another method than tools/call, as a hook sees it.
type request struct {
	*mcp.Request
	header http.Header
	params inproc.Params
	// spoil makes the SDK refuse it, which a hook cannot. It is nil where middleware can.
	spoil func(reason string)
}

func requestIn(message any) (r request, ok bool) {
	switch m := message.(type) {
	case *mcp.ReadResourceRequest:
		p := m.Params
		p.Arguments = nil // the SDK's own reading of the URI
		r = request{&m.Request, m.Header, methodParams(wire.MethodRead, p, p.Meta), nil}
	case *mcp.GetPromptRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodPrompt, m.Params, m.Params.Meta), nil}
	case *mcp.SubscribeRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodSubscribe, m.Params, nil), func(string) { m.Params.URI = "" }}
	case *mcp.CompleteRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodComplete, m.Params, nil), func(reason string) { m.Params.Ref = reason }}
	case *mcp.GetTaskRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodTaskGet, m.Params, nil), func(string) { m.Params.TaskId = "" }}
	case *mcp.TaskResultRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodTaskResult, m.Params, nil), func(string) { m.Params.TaskId = "" }}
	case *mcp.CancelTaskRequest:
		r = request{&m.Request, m.Header, methodParams(wire.MethodTaskCancel, m.Params, nil), func(string) { m.Params.TaskId = "" }}
	}
	return r, r.Request != nil
}

func methodParams(method string, params any, meta *mcp.Meta) inproc.Params {
	p := inproc.MethodParams(method, params)
	if meta != nil {
		p.Meta = meta.AdditionalFields
	}
	return p
}

// guardMethods guards resources and prompts by middleware, and the other calls by hooks.
func (m middleware) guardMethods(hooks *server.Hooks) {
	server.WithResourceHandlerMiddleware(func(next server.ResourceHandlerFunc) server.ResourceHandlerFunc {
		return func(ctx context.Context, req mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			result, err := around(ctx, m, &req, mcp.ParseReadResourceResult, func(ctx context.Context) (*mcp.ReadResourceResult, error) {
				contents, err := next(ctx, req)
				return &mcp.ReadResourceResult{Contents: contents}, err
			})
			if err != nil {
				return nil, err
			}
			return result.Contents, nil
		}
	})(m.server)
	server.WithPromptHandlerMiddleware(func(next server.PromptHandlerFunc) server.PromptHandlerFunc {
		return func(ctx context.Context, req mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return around(ctx, m, &req, mcp.ParseGetPromptResult, func(ctx context.Context) (*mcp.GetPromptResult, error) { return next(ctx, req) })
		}
	})(m.server)

	hooks.AddBeforeAny(m.requested)
	hooks.AddOnSuccess(m.succeeded)
	hooks.AddAfterListTasks(func(ctx context.Context, _ any, req *mcp.ListTasksRequest, result *mcp.ListTasksResult) {
		replace(result, m.door.Show(ctx, m.peer(ctx, req.Header), wire.MethodListTasks, inproc.Result(json.Marshal(result))))
	})
}

// around runs the handler of a resource or a prompt under the guard.
func around[R any](ctx context.Context, m middleware, message any, parse func(*json.RawMessage) (*R, error), next func(context.Context) (*R, error)) (*R, error) {
	r, _ := requestIn(message)
	passageOf(r.Request).guarded = true
	var own *R
	var cause error
	o := m.door.Do(ctx, m.peer(ctx, r.header), r.params, func(ctx context.Context) wire.Frame {
		ctx, done := m.guardSession(ctx)
		defer done()
		own, cause = next(ctx)
		return encode(own, cause)
	})
	m.notify(ctx, o.Notification)
	switch {
	case o.Intact:
		return own, cause
	case o.Response.Result != nil:
		return parse(new(json.RawMessage(o.Response.Result)))
	case o.Returned:
		return nil, decodeError(o.Response, cause)
	}
	return nil, decodeError(o.Response, nil)
}

func (m middleware) requested(ctx context.Context, _ any, _ mcp.MCPMethod, message any) {
	r, ok := requestIn(message)
	if !ok {
		return
	}
	p := passageOf(r.Request) // now, so that the middleware's copy shares it
	if r.spoil != nil {
		p.guarded, p.finish = true, m.admit(ctx, r.header, r.params, r.spoil)
	}
}

// succeeded ends a call that a hook admitted, and leaves in its result only what the guard lets through.
func (m middleware) succeeded(_ context.Context, _ any, _ mcp.MCPMethod, message, result any) {
	r, ok := requestIn(message)
	if !ok || r.spoil == nil {
		return
	}
	var response wire.Frame
	if finish := passageOf(r.Request).finish; finish != nil {
		o := finish(inproc.Result(json.Marshal(result)))
		if o.Intact {
			return
		}
		response = o.Response
		if response.Result == nil && r.params.Method == wire.MethodTaskResult {
			response = wire.ToolError(inproc.AnyID, "", o.Text())
		}
	}
	switch result := result.(type) {
	case *mcp.CompleteResult:
		replace(result, response)
	case *mcp.GetTaskResult:
		replace(result, response)
	case *mcp.CancelTaskResult:
		replace(result, response)
	case *mcp.TaskResultResult:
		*result = mcp.TaskResultResult{}
		if shown, err := mcp.ParseTaskResultResult(new(json.RawMessage(response.Result))); err == nil {
			*result = *shown
		}
	}
}

// replace leaves the result empty if the response has none that fits.
func replace[R any](result *R, response wire.Frame) {
	*result = *new(R)
	_ = json.Unmarshal(response.Result, result)
}
