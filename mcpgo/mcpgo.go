// Package mcpgo puts a decklog guard in front of the tools of a server that is
// built with github.com/mark3labs/mcp-go.
package mcpgo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// Install guards and records every call that the server gets, to a tool, a
// resource, a prompt or a task, on any transport. Call it before the server serves;
// a repeat does nothing. Tools may be added before or after. Middleware that was added
// earlier runs outside the guard, and what is added later runs inside it. The server's
// own hooks stay.
func Install(s *server.MCPServer, g *decklog.Guard) {
	inproc.Install((*inproc.Host)(g), s, declaredName, install)
}

func install(s *server.MCPServer, door *inproc.Door) {
	m := middleware{s, door}
	if m.door.Notifies() {
		server.WithLogging()(s)
	}
	if s.GetHooks() == nil {
		server.WithHooks(new(server.Hooks))(s)
	}
	m.hook(s.GetHooks())
	m.guardMethods(s.GetHooks())
	s.Use(func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return m.call(ctx, req, next)
		}
	})
}

// declaredName asks as a client would, since the SDK has no getter. The server's
// own hooks are set aside meanwhile: they could refuse the request, or count it.
func declaredName(s *server.MCPServer) string {
	hooks := s.GetHooks()
	server.WithHooks(new(server.Hooks))(s)
	defer server.WithHooks(hooks)(s)
	request := wire.Request(wire.Quote("decklog"), wire.MethodInitialize, []byte("{}"))
	response, _ := s.HandleMessage(context.Background(), request.Raw).(mcp.JSONRPCResponse)
	result, _ := response.Result.(mcp.InitializeResult)
	return result.ServerInfo.Name
}

type middleware struct {
	server *server.MCPServer
	door   *inproc.Door
}

func (m middleware) call(ctx context.Context, req mcp.CallToolRequest, next server.ToolHandlerFunc) (*mcp.CallToolResult, error) {
	passageOf(&req.Request).guarded = true
	var own *mcp.CallToolResult
	var cause error
	o := m.door.Do(ctx, m.peer(ctx, req.Header), params(&req), func(ctx context.Context) wire.Frame {
		if guard.IsOwnState(req.Params.RequestState) { // for the handler this is the first round
			req.Params.RequestState, req.Params.InputResponses = "", nil
		}
		ctx, done := m.guardSession(ctx)
		defer done()
		own, cause = next(ctx, req)
		return encode(own, cause)
	})
	m.notify(ctx, o.Notification)
	switch {
	case o.Intact:
		return own, cause
	case o.Returned:
		return decode(o.Response, cause)
	}
	return decode(o.Response, nil)
}

func params(req *mcp.CallToolRequest) inproc.Params {
	p := inproc.Params{Name: req.Params.Name, Arguments: req.Params.RawArguments,
		RequestState: req.Params.RequestState, Input: inproc.Responses(req.Params.InputResponses)}
	if p.Arguments == nil && req.Params.Arguments != nil { // made by other middleware
		var err error
		if p.Arguments, err = json.Marshal(req.Params.Arguments); err != nil {
			p.Fault = &wire.Fault{Code: wire.CodeInvalidParams, Reason: "the arguments are not JSON"}
		}
	}
	if req.Params.Meta != nil {
		p.Meta = req.Params.Meta.AdditionalFields
	}
	return p
}

// listing marks the context of the guard's own tools/list.
type listing struct{}

func (m middleware) peer(ctx context.Context, header http.Header) inproc.Peer {
	peer := inproc.Peer{Revision: wire.Revision(server.RequestProtocolVersion(ctx)), Window: window{m.server}}
	if len(header) > 0 { // off HTTP the SDK makes an empty one
		peer.Header = header
	}
	session := server.ClientSessionFromContext(ctx)
	if session != nil {
		peer.Session = session.SessionID()
	}
	if s, ok := session.(server.SessionWithClientInfo); ok {
		peer.Client = s.GetClientInfo().Name
	}
	// The SDK's getters leave out session tools, task tools and filters, so the
	// guard asks as a client would: a legacy one, whose headers are not checked.
	peer.List = func(fetch context.Context, params []byte) ([]byte, error) {
		ctx, cancel := inproc.Borrow(fetch, context.WithValue(ctx, listing{}, true))
		defer cancel()
		request := wire.Request(wire.Quote("decklog-"+rand.Text()), wire.MethodList, params)
		response, err := json.Marshal(m.server.HandleMessage(ctx, request.Raw))
		if err != nil {
			return nil, err
		}
		if failure := wire.Get(response, "error", "message"); failure != nil {
			return nil, errors.New(wire.String(failure))
		}
		return wire.Get(response, "result"), nil
	}
	return peer
}

func (m middleware) notify(ctx context.Context, notification []byte) {
	if notification != nil { // a client that cannot get it still gets its answer
		_ = m.server.SendNotificationToClient(ctx, wire.String(wire.Get(notification, "method")), fieldsOf(wire.Get(notification, "params")))
	}
}

// fieldsOf keeps every digit of a number, which may be a token. It returns nil unless it is given an object.
func fieldsOf(params []byte) (fields map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.UseNumber()
	_ = decoder.Decode(&fields)
	return fields
}
