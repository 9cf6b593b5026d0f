// Package mcpsdk puts a decklog guard in front of the tools of a server that is
// built with the official Go SDK, github.com/modelcontextprotocol/go-sdk.
package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// Install guards and records every tool call that the server gets, on any
// transport. Call it once for a server, before it serves; tools may be added
// before or after. Receiving middleware that is added later runs outside the
// guard, and what was added earlier runs inside it.
func Install(server *mcp.Server, g *decklog.Guard) {
	door := (*inproc.Host)(g).NewDoor(declaredName(server))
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
			}
			return next(ctx, method, req)
		}
	})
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
	result, err := m.next(ctx, method, req)
	if err == nil {
		m.overhear(ctx, req, result)
	}
	return result, err
}

func (m middleware) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	p := req.Params
	params := inproc.Params{Name: p.Name, Arguments: p.Arguments, Meta: p.Meta, RequestState: p.RequestState, HasInput: p.InputResponses != nil}
	params.ID, _ = json.Marshal(req.ID.Raw()) // a string or a number

	var own mcp.Result
	o := m.door.Do(ctx, m.peer(ctx, req, p.Meta), params, func(ctx context.Context) wire.Frame {
		var err error
		if own, err = m.next(ctx, wire.MethodCall, req); err != nil {
			return encodeError(err)
		}
		return encode(own)
	})
	notify(ctx, req.Session, o.Notification)
	if o.Intact && o.Code == "" {
		return own, nil
	}
	result, err := decode(o)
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
	r, ok := result.(*mcp.CallToolResult)
	if !ok || r == nil {
		return inproc.Result(json.Marshal(result))
	}
	raw, err := r.MarshalJSON()
	if r.InputRequests != nil || r.RequestState != "" { // the SDK says so only after its middleware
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

func decode(o guard.Outcome) (*mcp.CallToolResult, error) {
	switch {
	case o.Response.Raw == nil:
		return nil, context.Canceled
	case o.Response.Error != nil:
		failure := new(jsonrpc.Error)
		if err := json.Unmarshal(o.Response.Error, failure); err != nil {
			return nil, err
		}
		return nil, failure
	}
	result := new(mcp.CallToolResult)
	return result, result.UnmarshalJSON(o.Response.Result)
}
