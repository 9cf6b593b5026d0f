// Package mcpsdk puts a decklog guard in front of the tools of a server that is
// built with the official Go SDK, github.com/modelcontextprotocol/go-sdk.
package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// Install guards and records every call that the server gets, to a tool, a
// resource, a prompt or a custom method, on any transport. Call it before the
// server serves; a repeat does nothing. Tools may be added before or after. Receiving
// middleware that is added later runs outside the guard, and what was added
// earlier runs inside it.
func Install(server *mcp.Server, g *decklog.Guard) {
	inproc.Install((*inproc.Host)(g), server, declaredName, install)
}

func install(server *mcp.Server, door *inproc.Door) {
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return middleware{door, next}.handle
	})
	server.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			switch method {
			case wire.MethodListChanged:
				door.ListChanged()
			case wire.MethodElicit:
				defer guard.NotesFrom(ctx).Clock().Pause()()
			case wire.MethodProgress, wire.MethodLog, wire.MethodSample:
				var err error
				if req, err = maskAside(method, req, guard.NotesFrom(ctx).Mask()); err != nil {
					return nil, err
				}
			}
			return next(ctx, method, req)
		}
	})
}

// maskAside masks what a handler says beside its result, in a copy of its parameters.
func maskAside(method string, req mcp.Request, level redact.Level) (mcp.Request, error) {
	if level == redact.Nothing {
		return req, nil
	}
	own, err := json.Marshal(req.GetParams())
	if err != nil || !wire.IsObject(own) {
		return req, err
	}
	params := reflect.New(reflect.TypeOf(req.GetParams()).Elem()).Interface().(mcp.Params)
	err = json.Unmarshal(guard.MaskAside(wire.Notification(method, own), level).Params, params)
	session, _ := req.GetSession().(*mcp.ServerSession)
	return &mcp.ServerRequest[mcp.Params]{Session: session, Params: params}, err
}

// declaredName reads a private field, or returns "" if the SDK has moved it. There
// is no getter, and asking is not safe: a server of legacy revisions tells its name
// only in a handshake, which its middleware may refuse, and rules match on that name.
func declaredName(server *mcp.Server) string {
	impl := reflect.ValueOf(server).Elem().FieldByName("impl")
	if !impl.IsValid() || impl.Type() != reflect.TypeFor[*mcp.Implementation]() {
		return ""
	}
	return impl.Elem().FieldByName("Name").String()
}

type middleware struct {
	door *inproc.Door
	next mcp.MethodHandler
}

func (m middleware) handle(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
		return m.call(ctx, call)
	}
	if (wire.Frame{Method: method, ID: inproc.AnyID}).IsCall() && method != wire.MethodCall && !strings.HasPrefix(method, "notifications/") {
		return m.request(ctx, method, req)
	}
	result, err := m.next(ctx, method, req)
	if err == nil && method == wire.MethodListTasks { // a custom method, since the SDK has no tasks
		return decodeLike(result, m.door.Show(ctx, m.peer(ctx, req, nil), method, encode(result)))
	}
	if err == nil {
		m.overhear(ctx, req, result)
	}
	return result, err
}

func (m middleware) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	p := req.Params
	params := inproc.Params{Name: p.Name, Arguments: p.Arguments, Meta: p.Meta, RequestState: p.RequestState, Input: inproc.Responses(p.InputResponses)}
	params.ID, _ = json.Marshal(req.ID.Raw()) // a string or a number
	if guard.IsOwnState(p.RequestState) {     // for the handler this is the first round
		first, request := *p, *req
		first.RequestState, first.InputResponses, request.Params = "", nil, &first
		req = &request
	}
	return m.guard(ctx, wire.MethodCall, req, params)
}

// request guards a call of another method than tools/call.
func (m middleware) request(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	params := inproc.MethodParams(method, req.GetParams())
	if wire.IsObject(params.Arguments) { // or they may be a nil pointer
		params.Meta = req.GetParams().GetMeta()
	}
	return m.guard(ctx, method, req, params)
}

func (m middleware) guard(ctx context.Context, method string, req mcp.Request, params inproc.Params) (mcp.Result, error) {
	var own mcp.Result
	o := m.door.Do(ctx, m.peer(ctx, req, params.Meta), params, func(ctx context.Context) wire.Frame {
		var err error
		if own, err = m.next(ctx, method, req); err != nil {
			return encodeError(err)
		}
		return encode(own)
	})
	session, _ := req.GetSession().(*mcp.ServerSession)
	notify(ctx, session, o.Notification)
	switch {
	case o.Intact && o.Code == "":
		return own, nil
	case o.Response.Result == nil:
		return nil, decodeError(o.Response)
	case method != wire.MethodCall:
		return decodeLike(own, o.Response)
	}
	result := new(mcp.CallToolResult)
	err := result.UnmarshalJSON(o.Response.Result)
	if err != nil {
		return nil, err
	}
	if o.Returned {
		if r, ok := own.(*mcp.CallToolResult); ok && r != nil && r.GetError() != nil {
			result.SetError(r.GetError()) // for the middleware outside
		}
	}
	return result, nil
}

func encode(result mcp.Result) wire.Frame {
	var raw []byte
	var err error
	asks := false // the SDK says so only after its middleware
	if r, ok := result.(*mcp.CallToolResult); ok && r != nil {
		raw, err = r.MarshalJSON()
		asks = r.InputRequests != nil || r.RequestState != ""
	} else {
		raw, err = json.Marshal(result)
		asks = wire.Get(raw, "inputRequests") != nil || wire.Get(raw, "requestState") != nil
	}
	if asks {
		raw = wire.Set(raw, "resultType", wire.Quote(wire.ResultInputRequired))
	}
	return inproc.Result(raw, err)
}

func encodeError(err error) wire.Frame {
	code, data := wire.CodeInternalError, []byte(nil)
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		code = int(e.Code)
		if e == err { //nolint:errorlint // the SDK sends no data of a wrapped error
			data = e.Data
		}
	}
	return inproc.Failure(code, err.Error(), data)
}

func decodeError(response wire.Frame) error {
	if response.Raw == nil {
		return context.Canceled
	}
	failure := new(jsonrpc.Error)
	if err := json.Unmarshal(response.Error, failure); err != nil {
		return err
	}
	return failure
}

// decodeLike returns an edited result as the type of the handler's own.
func decodeLike(own mcp.Result, response wire.Frame) (mcp.Result, error) {
	t := reflect.TypeOf(own)
	if t == nil || t.Kind() != reflect.Pointer {
		return nil, errors.New("decklog: the result could not be edited")
	}
	result := reflect.New(t.Elem()).Interface().(mcp.Result)
	return result, json.Unmarshal(response.Result, result)
}
