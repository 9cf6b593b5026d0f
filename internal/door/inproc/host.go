// Package inproc is the front door for calls that stay in one process. It holds
// what the public library and both middlewares share, so that none of it is exported.
package inproc

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/recent"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const maxSessions = 10_000

// Options are those of the public library.
type Options struct {
	Home, Config    string
	Name, Workspace string
	Log             *slog.Logger
	Identify        func(context.Context, http.Header) (Caller, error)
}

// Caller is what Identify says.
type Caller struct {
	ID, Workspace string
	ReadOnly      bool
}

// Host is an engine and the sessions of those who call through it. The public
// Guard is defined as this type, so it must have no exported field.
type Host struct {
	options  Options
	user     string
	program  string
	run      *agent.Run
	engine   *engine.Engine
	guard    *guard.Guard
	runner   *guard.Runner
	close    func() error
	sessions recent.Map[connection, *session] // here, so that a server made for each request cannot reset a limit

	installed *sync.Map // from a weak pointer to each server, to its Once
}

// connection is one caller's session with one server. Without a session, all of
// the caller's requests count as one.
type connection struct{ workspace, server, caller, session string }

type session struct {
	*guard.Session
	level atomic.Int64                   // the wire.Level that a legacy client has set
	noted atomic.Pointer[guard.Settings] // the last that its workspace's trail was asked to note
}

// Open starts an engine on the home and configuration that the CLI would use.
func Open(o Options) (*Host, error) {
	dir, err := home.Open(o.Home)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Find(o.Config, dir.Config())
	if err != nil {
		return nil, err
	}
	run, err := agent.Join(dir)
	if err != nil {
		return nil, err
	}
	log := engine.NewLog(os.Stderr)
	if o.Log != nil {
		log = slog.New(masking{o.Log.Handler()})
	}
	o.Workspace = cmp.Or(o.Workspace, call.DefaultWorkspace)
	e, err := engine.Open(engine.Options{Home: dir, Config: cfg, Workspaces: []string{o.Workspace}, Log: log})
	if err != nil {
		return nil, err
	}
	o.Name = redact.Label(o.Name)
	h := &Host{options: o, user: call.User(), run: run, engine: e, guard: e.Guard, runner: e.Guard.NewRunner(), installed: new(sync.Map)}
	h.program = redact.Label(strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"))
	h.sessions.Limit = maxSessions
	h.close = sync.OnceValue(func() error {
		h.runner.Close()
		run.Leave()
		return e.Close()
	})
	return h, nil
}

// Close ends the calls in flight and drains their rows. It may be repeated.
func (h *Host) Close() error { return h.close() }

// Abandoned counts the handlers that still run though their calls have ended.
func (h *Host) Abandoned() int { return h.runner.Abandoned() }

// Do guards a call to a plain function.
func (h *Host) Do(ctx context.Context, header http.Header, p Params, effect call.Effect, fn guard.Handler) guard.Outcome {
	name := cmp.Or(h.options.Name, h.program)
	c, conn := h.describe(ctx, name, Peer{Header: header}, p)
	c.Server, c.Source = h.guard.NewFunction(h.upstream(conn), p.Name, effect), calllog.REST
	return h.runner.Do(ctx, c, fn)
}

// upstream leaves the program's path out of the origin, so that an approval
// holds on every node and across a release.
func (h *Host) upstream(conn connection) guard.Upstream {
	return guard.Upstream{Workspace: conn.workspace, Name: conn.server, Origin: "library\x00" + conn.server, Folder: h.run.Dir}
}

// describe returns a call that lacks only its server.
func (h *Host) describe(ctx context.Context, server string, peer Peer, p Params) (guard.Call, connection) {
	c := guard.Call{Arrived: time.Now(), ToolCall: p.parse(), Revision: peer.Revision, Header: peer.Header, Window: peer.Window}
	caller, conn := h.identify(ctx, server, peer)
	s, meta := h.session(conn), p.meta()
	c.Caller, c.Session, c.LogLevel = caller, s.Session, wire.Level(s.level.Load())
	c.Caller.Client, c.Meta.Traceparent = redact.Label(cmp.Or(meta.Client, peer.Client)), meta.Traceparent
	if meta.Revision != "" {
		c.Revision, c.LogLevel = meta.Revision, meta.LogLevel
	}
	if now := h.guard.Settings(); conn.workspace != h.options.Workspace && s.noted.Swap(now) != now {
		h.engine.NotePolicy(conn.workspace)
	}
	joinTrace(ctx, &c)
	return c, conn
}

// joinTrace makes the program's own span the call's parent, unless the caller
// names another trace. A span that has ended is left out: a session's context can
// still hold that of the request which opened it.
func joinTrace(ctx context.Context, c *guard.Call) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	own, named := span.SpanContext(), cmp.Or(c.Meta.Traceparent, c.Header.Get("Traceparent"))
	if named == "" || strings.Contains(named, own.TraceID().String()) {
		c.Meta.Traceparent = fmt.Sprintf("00-%s-%s-%s", own.TraceID(), own.SpanID(), own.TraceFlags())
	}
}

func (h *Host) session(conn connection) *session {
	return h.sessions.Get(conn, func() *session { return &session{Session: guard.NewSession()} })
}

func (h *Host) identify(ctx context.Context, server string, peer Peer) (guard.Caller, connection) {
	who := Caller{ID: peer.Subject}
	var err error
	if h.options.Identify != nil {
		if who, err = h.askProgram(ctx, peer.Header); err != nil {
			h.guard.Log.Warn("a caller could not be identified, and may call no tool", "error", err)
			who = Caller{}
		}
	}
	caller := guard.Caller{KeyID: h.guard.Keys.StorableName(who.ID), KeyName: who.ID, Scopes: call.AllScopes, ReadOnly: who.ReadOnly, Unidentified: err != nil}
	if h.options.Identify == nil && peer.Header == nil {
		caller.User = h.user // whoever started the program
	}
	if peer.Header == nil {
		caller.Run = h.run
	}
	workspace := h.options.Workspace
	if who.Workspace != "" && who.Workspace != workspace {
		workspace = h.guard.Keys.StorableName(who.Workspace)
	}
	return caller, connection{workspace, server, caller.KeyID, peer.Session}
}

// askProgram turns a panic in Identify into a refusal, since neither SDK would catch it.
func (h *Host) askProgram(ctx context.Context, header http.Header) (who Caller, err error) {
	defer recoverAs(&err, "Identify")
	return h.options.Identify(ctx, header)
}

func recoverAs(err *error, what string) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%s panicked: %v", what, p)
	}
}
