package mcpgo

import (
	"context"
	"encoding/json"
	"go/token"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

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
)

// guardedStdio is a handler's session. The SDK has no hook for what a handler says to its client.
type guardedStdio struct {
	stdioSession
	relay *relay // or nil
}

type guardedHTTP struct {
	httpSession
	guarded guardedStdio
}

func (s guardedStdio) NotificationChannel() chan<- mcp.JSONRPCNotification {
	if s.relay == nil {
		return s.stdioSession.NotificationChannel()
	}
	return s.relay.channel()
}

func (s guardedStdio) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	s.relay.flush()
	defer guard.NotesFrom(ctx).Clock().Pause()()
	return s.stdioSession.RequestElicitation(ctx, r)
}

func (s guardedStdio) RequestSampling(ctx context.Context, r mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	if level := guard.NotesFrom(ctx).Mask(); level != redact.Nothing {
		own, err := json.Marshal(r.CreateMessageParams)
		if err != nil {
			return nil, err
		}
		r.CreateMessageParams = mcp.CreateMessageParams{}
		if err := json.Unmarshal(guard.MaskAside(wire.Notification(wire.MethodSample, own), level).Params, &r.CreateMessageParams); err != nil {
			return nil, err
		}
	}
	s.relay.flush()
	return s.stdioSession.RequestSampling(ctx, r)
}

func (s guardedHTTP) NotificationChannel() chan<- mcp.JSONRPCNotification {
	return s.guarded.NotificationChannel()
}

func (s guardedHTTP) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	return s.guarded.RequestElicitation(ctx, r)
}

func (s guardedHTTP) RequestSampling(ctx context.Context, r mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	return s.guarded.RequestSampling(ctx, r)
}

// guardSession gives a handler a session that stops the call's clock while a person is asked, and masks
// what it says beside its result. done sends what is left of that. A session whose type a handler could
// name is left as it is.
func (m middleware) guardSession(ctx context.Context) (_ context.Context, done func()) {
	done = func() {}
	session, ok := server.ClientSessionFromContext(ctx).(stdioSession)
	if !ok {
		return ctx, done
	}
	if t := reflect.Indirect(reflect.ValueOf(session)).Type(); t.PkgPath() != reflect.TypeFor[server.MCPServer]().PkgPath() || token.IsExported(t.Name()) {
		return ctx, done
	}
	guarded, level := guardedStdio{stdioSession: session}, guard.NotesFrom(ctx).Mask()
	overHTTP, isHTTP := session.(httpSession)
	if isHTTP || level != redact.Nothing {
		guarded.relay = &relay{send: func(n mcp.JSONRPCNotification) { m.sendAside(ctx, n, level) }}
		done = guarded.relay.end
	}
	if isHTTP {
		return m.server.WithContext(ctx, guardedHTTP{overHTTP, guarded}), done
	}
	return m.server.WithContext(ctx, guarded), done
}

// sendAside sends a handler's notification, masked, through the SDK's own session, which ctx holds.
func (m middleware) sendAside(ctx context.Context, n mcp.JSONRPCNotification, level redact.Level) {
	if level != redact.Nothing {
		own, err := json.Marshal(n)
		if err != nil {
			return
		}
		if n.Params.AdditionalFields = fieldsOf(guard.MaskAside(wire.Split(own), level).Params); n.Params.AdditionalFields == nil {
			return
		}
	}
	if n.Params.Meta == nil {
		_ = m.server.SendNotificationToClient(ctx, n.Method, n.Params.AdditionalFields) // the server's hooks hear of a failure
		return
	}
	select { // only the channel takes a _meta
	case server.ClientSessionFromContext(ctx).NotificationChannel() <- n:
	default:
	}
}
