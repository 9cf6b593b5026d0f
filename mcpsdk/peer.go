package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/wire"
)

func (m middleware) peer(ctx context.Context, req mcp.Request, meta mcp.Meta) (peer inproc.Peer) {
	session, _ := req.GetSession().(*mcp.ServerSession)
	extra := req.GetExtra()
	if extra != nil {
		peer.Header = extra.Header
		if extra.TokenInfo != nil {
			peer.Subject = extra.TokenInfo.UserID
		}
	}
	peer.Session = session.ID()
	if call, ok := req.(*mcp.CallToolRequest); ok {
		peer.Window = window{call}
	}
	if hello := session.InitializeParams(); hello != nil {
		peer.Revision = wire.Revision(hello.ProtocolVersion)
		if hello.ClientInfo != nil {
			peer.Client = hello.ClientInfo.Name
		}
	}
	intro := introductionIn(meta)
	// The SDK has no getter for tools, so the guard asks as a client would.
	peer.List = func(fetch context.Context, params []byte) ([]byte, error) {
		ctx, cancel := inproc.Borrow(fetch, ctx)
		defer cancel()
		list := &mcp.ListToolsRequest{Session: session, Extra: extra}
		if err := json.Unmarshal(params, &list.Params); err != nil {
			return nil, err
		}
		list.Params.Meta = intro.meta()
		result, err := m.next(ctx, wire.MethodList, list)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return peer
}

// window is the guard's way to ask the client of a call.
type window struct{ call *mcp.CallToolRequest }

func (w window) ShowsForms(context.Context) bool {
	if intro := introductionIn(w.call.Params.Meta); intro.version != nil {
		return inproc.ShowsForms(intro.capabilities)
	}
	hello := w.call.Session.InitializeParams()
	return hello != nil && inproc.ShowsForms(hello.Capabilities)
}

func (w window) Elicit(ctx context.Context, params []byte) ([]byte, error) {
	result, err := inproc.Elicit(params, func(p *mcp.ElicitParams) (*mcp.ElicitResult, error) { return w.call.Session.Elicit(ctx, p) })
	if errors.Is(err, context.Canceled) {
		// The SDK withdraws the question in the background, on a stream that the call's answer closes.
		time.Sleep(50 * time.Millisecond)
	}
	return result, err
}

// introduction is what a modern client repeats in every request. It is a copy,
// since the request's own map may change while the tools are listed.
type introduction struct{ version, capabilities, client any }

func introductionIn(meta mcp.Meta) introduction {
	return introduction{meta[mcp.MetaKeyProtocolVersion], meta[mcp.MetaKeyClientCapabilities], meta[mcp.MetaKeyClientInfo]}
}

func (i introduction) meta() mcp.Meta {
	if i.version == nil {
		return nil
	}
	meta := mcp.Meta{mcp.MetaKeyProtocolVersion: i.version, mcp.MetaKeyClientCapabilities: i.capabilities}
	if i.client != nil {
		meta[mcp.MetaKeyClientInfo] = i.client
	}
	return meta
}

// overhear learns from a request that is not a call, and from its result.
//
//nolint:staticcheck // logging is deprecated, and clients still ask for it
func (m middleware) overhear(ctx context.Context, req mcp.Request, result mcp.Result) {
	var capabilities *mcp.ServerCapabilities
	switch r := result.(type) {
	case *mcp.InitializeResult:
		capabilities = r.Capabilities
	case *mcp.DiscoverResult:
		capabilities = r.Capabilities
	}
	if capabilities != nil && capabilities.Logging == nil && m.door.Notifies() {
		capabilities.Logging = &mcp.LoggingCapabilities{}
	}

	switch params := req.GetParams().(type) {
	case *mcp.SetLoggingLevelParams:
		m.door.SetLevel(ctx, m.peer(ctx, req, params.Meta), string(params.Level))
	case *mcp.ListToolsParams:
		if params == nil {
			params = new(mcp.ListToolsParams)
		}
		if page, err := json.Marshal(result); err == nil {
			m.door.Listed(ctx, m.peer(ctx, req, params.Meta), params.Cursor, page)
		}
	}
}

//nolint:staticcheck // as above
func notify(ctx context.Context, session *mcp.ServerSession, notification []byte) {
	if notification == nil {
		return
	}
	var params mcp.LoggingMessageParams
	if json.Unmarshal(wire.Get(notification, "params"), &params) == nil {
		_ = session.Log(ctx, &params) // a client that cannot get it still gets its answer
	}
}
