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

// maxAsides is how many notifications may wait to be masked, as in the SDK's own channel.
const maxAsides = 100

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
	asides chan<- mcp.JSONRPCNotification
}

type guardedHTTP struct {
	httpSession
	guarded guardedStdio
}

func (s guardedStdio) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.asides }

func (s guardedStdio) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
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
	return s.stdioSession.RequestSampling(ctx, r)
}

func (s guardedHTTP) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.guarded.asides }

func (s guardedHTTP) RequestElicitation(ctx context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	return s.guarded.RequestElicitation(ctx, r)
}

func (s guardedHTTP) RequestSampling(ctx context.Context, r mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	return s.guarded.RequestSampling(ctx, r)
}

// guardSession gives a handler a session that stops the call's clock while a person is asked, and masks
// what it says beside its result, until done. A session whose type a handler could name is left as it is.
func (m middleware) guardSession(ctx context.Context) (_ context.Context, done func()) {
	done = func() {}
	session, ok := server.ClientSessionFromContext(ctx).(stdioSession)
	if !ok {
		return ctx, done
	}
	if t := reflect.Indirect(reflect.ValueOf(session)).Type(); t.PkgPath() != reflect.TypeFor[server.MCPServer]().PkgPath() || token.IsExported(t.Name()) {
		return ctx, done
	}
	guarded := guardedStdio{session, session.NotificationChannel()}
	if level := guard.NotesFrom(ctx).Mask(); level != redact.Nothing {
		guarded.asides, done = m.maskAsides(ctx, level)
	}
	if session, ok := session.(httpSession); ok {
		return m.server.WithContext(ctx, guardedHTTP{session, guarded}), done
	}
	return m.server.WithContext(ctx, guarded), done
}

// maskAsides sends on a handler's notifications, masked. done returns once those that came before it are sent.
func (m middleware) maskAsides(ctx context.Context, level redact.Level) (_ chan<- mcp.JSONRPCNotification, done func()) {
	asides, sent := make(chan mcp.JSONRPCNotification, maxAsides), make(chan struct{})
	go func() {
		defer close(sent)
		for n := <-asides; n.Method != ""; n = <-asides {
			if own, err := json.Marshal(n); err == nil {
				m.notify(ctx, guard.MaskAside(wire.Split(own), level).Raw)
			}
		}
	}()
	return asides, func() {
		select {
		case asides <- mcp.JSONRPCNotification{}: // closing it would make a handler's late goroutine panic
			<-sent
		case <-sent:
		}
	}
}
