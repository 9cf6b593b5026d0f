package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// exchange is one HTTP request of a client's, and the one that we make of it.
type exchange struct {
	gateway  *Gateway
	r        *http.Request
	reply    reply
	arrived  time.Time
	caller   access.Principal
	upstream *upstream
	profile  config.Profile
	session  *session
	charged  int64 // of the gateway's bodyBytes

	modern   bool
	opening  bool       // it is an initialize, whose reply may name a session
	requests []*request // in its body

	// ctx is the life of our request to the server, and before that of a call's admission.
	ctx    context.Context
	hangUp context.CancelCauseFunc
	// resumable is set once the client has an event id from which to resume the reply.
	resumable atomic.Bool
}

// enter finds the exchange's session, or answers it. f is its message, if it has one.
func (x *exchange) enter(f wire.Frame, revision wire.Revision) bool {
	version := wire.Revision(x.r.Header.Get(wire.HeaderVersion))
	x.modern = revision.Modern() || version.Modern()
	a := address{owner: owner{x.upstream.Workspace, x.caller.KeyID, x.caller.OAuth}, upstream: x.upstream, profile: x.profile.Name, modern: x.modern}
	if x.upstream.Own {
		a.workspace = x.caller.Workspace
	}
	if !x.modern {
		a.id = x.r.Header.Get(wire.HeaderSession)
	}
	if x.opening = f.Method == wire.MethodInitialize && a.id == ""; x.opening {
		a.modern = false // whatever its header says, what it opens is legacy
		var err error
		switch x.session, err = x.gateway.sessions.reserve(a, x); {
		case errors.Is(err, errKeyHasTooMany):
			x.reply.refuse(http.StatusTooManyRequests, f.ID, err.Error())
		case err != nil:
			x.reply.refuse(http.StatusServiceUnavailable, f.ID, err.Error())
		}
		return err == nil
	}
	if x.session = x.gateway.sessions.enter(a, x); x.session == nil {
		x.reply.refuse(http.StatusNotFound, f.ID, "there is no such MCP session; initialize again")
		return false
	}
	if a.id == "" && !x.modern {
		x.session.assume(version)
	}
	return true
}

func (x *exchange) leave() { x.gateway.sessions.leave(x.session) }

// bind makes our request end with the client's, or with the gateway.
func (x *exchange) bind() (unbind func()) {
	x.ctx, x.hangUp = context.WithCancelCause(x.r.Context())
	stop := context.AfterFunc(x.gateway.running, func() { x.hangUp(guard.ErrServerGone) })
	return func() {
		stop()
		x.hangUp(nil)
	}
}

// checkMirror refuses headers that disagree with the body. Whether a plain script,
// which names no revision in its header, may leave them out is the server's to say.
func (x *exchange) checkMirror(f wire.Frame, params []wire.HeaderParam) *wire.Fault {
	h := x.r.Header
	if x.modern && h[wire.HeaderVersion] == nil {
		h = http.Header{}
		wire.Mirror(h, f, params)
		maps.Copy(h, x.r.Header)
	}
	return wire.CheckMirror(h, f, params)
}

// header returns what the server gets of the client's header: only what MCP and
// tracing give a meaning to, so that no credential or cookie goes along.
func (x *exchange) header() http.Header {
	h := make(http.Header, 8)
	for name, values := range x.r.Header {
		switch name {
		case "Accept", "User-Agent", "Traceparent", "Tracestate", "X-Request-Id", "X-Trace-Id", wire.HeaderVersion:
			h[name] = values
		case wire.HeaderSession, wire.HeaderLastEvent:
			if x.session.id != "" {
				h[name] = values[:1]
			}
		default:
			// On a legacy request nothing has checked these against the body.
			if x.modern && strings.HasPrefix(name, "Mcp-") {
				h[name] = values
			}
		}
	}
	return h
}
