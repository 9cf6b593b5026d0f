package mcpgo

import (
	"context"
	"go/token"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/guard"
)

// window is the guard's way to ask the client of a call.
type window struct{ server *server.MCPServer }

func (window) ShowsForms(ctx context.Context) bool {
	if server.IsModernRequest(ctx) {
		return inproc.ShowsForms(server.RequestProtocolInfoFromContext(ctx).ClientCapabilities)
	}
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	return ok && inproc.ShowsForms(session.GetClientCapabilities())
}

func (w window) Elicit(ctx context.Context, params []byte) ([]byte, error) {
	return inproc.Elicit(params, func(p mcp.ElicitationParams) (*mcp.ElicitationResult, error) {
		return w.server.RequestElicitation(ctx, mcp.ElicitationRequest{Params: p})
	})
}

// What the SDK's sessions offer a handler: on stdio, and over Streamable HTTP.
type (
	stdioSession interface {
		server.SessionWithElicitation
		server.SessionWithSampling
		server.SessionWithRoots
		server.SessionWithLogging
		server.SessionWithClientInfo
		server.SessionWithProtocolVersion
	}
	httpSession interface {
		stdioSession
		server.SessionWithTools
		server.SessionWithResources
		server.SessionWithResourceTemplates
		server.SessionWithStreamableHTTPConfig
		server.SessionWithSubscriptionFilter
	}
	timedStdio struct{ stdioSession }
	timedHTTP  struct{ httpSession }
)

func (s timedStdio) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	defer guard.NotesFrom(ctx).Clock().Pause()()
	return s.stdioSession.RequestElicitation(ctx, r)
}

func (s timedHTTP) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	return timedStdio{s.httpSession}.RequestElicitation(ctx, r)
}

// timed gives a handler a session that stops the call's clock while a person is asked,
// since the SDK has no hook for that. A session whose type a handler could name is left as it is.
func (m middleware) timed(ctx context.Context) context.Context {
	session, ok := server.ClientSessionFromContext(ctx).(stdioSession)
	if !ok {
		return ctx
	}
	if t := reflect.Indirect(reflect.ValueOf(session)).Type(); t.PkgPath() != reflect.TypeFor[server.MCPServer]().PkgPath() || token.IsExported(t.Name()) {
		return ctx
	}
	if session, ok := session.(httpSession); ok {
		return m.server.WithContext(ctx, timedHTTP{session})
	}
	return m.server.WithContext(ctx, timedStdio{session})
}
