package relay

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// How many notifications may wait for their task's handle, and the size of each.
const maxEarly, maxEarlyBytes = 16, 16 << 10

// viewer is a client that the server says something to, outside any call.
type viewer struct {
	*Session
	caller  guard.Caller
	profile config.Profile
}

func (x *Exchange) viewer() viewer { return viewer{x.session, x.Caller, x.Profile} }

func (v viewer) describe() guard.Call {
	return guard.Call{Arrived: time.Now(), Server: v.server, Session: v.counter, Caller: v.caller, Profile: v.profile}
}

// overhear learns from the response to a request that is not a call, and returns
// it as the client may see it.
func (v viewer) overhear(method string, f wire.Frame) wire.Frame {
	if method != wire.MethodInitialize && method != wire.MethodDiscover {
		return v.relay.Guard.Show(v.describe(), method, f)
	}
	v.server.Introduce(f.Result)
	added := false
	if v.relay.Guard.Settings().Config.Notify != config.NotifyNever {
		f, added = wire.AddLogging(f)
	}
	if method == wire.MethodInitialize {
		if f.Result != nil {
			v.ourLogging.Store(added)
		}
		v.agree(f.Result)
	}
	return f
}

// earlyNotice is a notification about a task that nobody is known to have started.
// A server may send one ahead of the task's handle.
type earlyNotice struct {
	wire.Frame
	arrived time.Time
}

// screen returns a message of the server's as the client of an exchange may see it,
// which may be not at all. With no exchange, that is the client who spoke last.
func (r *Relay) screen(to *Exchange, f wire.Frame) wire.Frame {
	r.mu.Lock()
	v, mask := r.latest, redact.Nothing
	if to != nil && to.Client != Client(nobody{}) {
		v = to.viewer()
	}
	if v.Session != nil {
		mask = v.mask
	}
	r.mu.Unlock()
	switch {
	case !guard.Screens(f):
		return guard.MaskAside(f, mask)
	case v.Session == nil:
		return wire.Frame{}
	}
	shown := r.Guard.Screen(v.describe(), f)
	if shown.Raw == nil && wire.AboutTask(f.Method) && len(f.Raw) <= maxEarlyBytes {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.early = append(r.early[max(0, len(r.early)-maxEarly+1):], earlyNotice{wire.Split(bytes.Clone(f.Raw)), time.Now()})
	}
	return shown
}

// catchUp delivers what the server said about a task while the call that started it was unanswered.
func (x *Exchange) catchUp(task string) {
	r := x.session.relay
	r.mu.Lock()
	early := slices.Clone(r.early)
	r.mu.Unlock()
	for _, n := range early {
		if wire.TaskID(n.Params) != task || n.arrived.Before(x.Arrived) {
			continue
		}
		// On a shared pipe it may bear a subscription's id, which is ours and not the client's.
		if f := r.Guard.Screen(x.viewer().describe(), n.Frame); f.Raw != nil && r.Sharing != Multiplexed {
			x.Client.Deliver(ours(http.StatusOK, f))
		}
	}
}
