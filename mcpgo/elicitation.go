package mcpgo

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/door/inproc"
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
