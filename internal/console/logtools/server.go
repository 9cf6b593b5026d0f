package logtools

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

// newServer returns a plain MCP server. The guard in front of it checks scopes
// and writes the rows. Its calls end when life does.
func newServer(life context.Context, l Log) *mcp.Server {
	self := &mcp.Implementation{Name: Name}
	if info, ok := debug.ReadBuildInfo(); ok {
		self.Version = info.Main.Version
	}
	s := mcp.NewServer(self, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	for _, t := range tools() {
		s.AddTool(t.definition(), func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(life, cancel)()
			answer, err := t.run(ctx, l, asQuery(request.Params.Arguments))
			if err != nil {
				return l.failure(ctx, err), nil
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(answer)}}, StructuredContent: jsontext.Value(answer)}, nil
		})
	}
	s.AddReceivingMiddleware(resolveAliases)
	return s
}

func resolveAliases(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if c, ok := request.(*mcp.CallToolRequest); ok && c.Params != nil && Aliases[c.Params.Name] != "" {
			c.Params.Name = Aliases[c.Params.Name]
		}
		return next(ctx, method, request)
	}
}

// asQuery spells arguments as a URL's query would.
func asQuery(arguments []byte) url.Values {
	q := url.Values{}
	for name, value := range wire.Members(arguments) {
		text := wire.String(value)
		if n, err := strconv.ParseFloat(string(value), 64); err == nil {
			text = strconv.FormatFloat(n, 'f', -1, 64) // 10.0 is an integer too
		} else if value[0] != '"' && string(value) != "null" {
			text = string(value)
		}
		q.Add(string(name), text)
	}
	return q
}

func (l Log) failure(ctx context.Context, err error) *mcp.CallToolResult {
	text := err.Error()
	if _, ours := errors.AsType[*calllog.ParamError](err); !ours && !errors.Is(err, ErrNoCall) {
		text = l.Excuse(ctx, err)
	}
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// Transport answers like a stateless Streamable HTTP server of both eras, with
// no network between. A call reads the workspace of access.From(req.Context()).
func Transport(e *engine.Engine) http.RoundTripper {
	return transport(func(ctx context.Context) Log {
		p := access.From(ctx)
		return Log{Engine: e, Workspace: p.Workspace, Caller: p.KeyID}
	})
}

// Start serves the tools as a stdio server would, until Stop.
func Start(l Log) stdio.Upstream {
	return bridge.NewLocal(transport(func(context.Context) Log { return l }), l.Engine.Guard.Log)
}

func transport(log func(context.Context) Log) http.RoundTripper {
	return inProcess{mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return newServer(r.Context(), log(r.Context()))
	}, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true})} // the gateway has checked the Host
}
