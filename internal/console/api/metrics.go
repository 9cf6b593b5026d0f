package api

import (
	"crypto/subtle"
	"net/http"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/engine/telemetry"
)

// Metrics shows the names of servers and tools only to those who may read
// that workspace's log, or who hold the operator's token. e must keep Counts.
func Metrics(e *engine.Engine, gate *access.Gate) http.Handler {
	write := func(w http.ResponseWriter, sees func(workspace string) bool, anonymous bool) {
		w.Header().Set("Content-Type", telemetry.ContentType)
		w.Header().Set("Cache-Control", "no-store")
		process := telemetry.Process{Recorder: e.Recorder.Stats(), FailedSignIns: gate.Failures(), BrokenTrails: e.Store.Breaks(), SinkLags: e.Sinks.Lags(), Anonymous: anonymous}
		_ = e.Counts.WritePrometheus(w, process, sees) // the scraper has gone
	}
	signedIn := gate.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := access.From(r.Context())
		if !p.Scopes.Has(call.ScopeLogs) && !p.Scopes.Has(call.ScopeAdmin) {
			gate.InsufficientScope(w, r, call.ScopeLogs)
			access.WriteError(w, http.StatusForbidden, string(call.Forbidden), "a workspace's metrics need the scope logs or admin")
			return
		}
		if p.OnlyRowsOf() != "" && !p.Scopes.Has(call.ScopeAdmin) {
			access.WriteError(w, http.StatusForbidden, string(call.Forbidden), "metrics count everyone's calls, and your role shows only your own")
			return
		}
		write(w, p.Sees, false)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := e.Guard.Settings().Config.MetricsToken; {
		case token != "" && subtle.ConstantTimeCompare([]byte(access.Bearer(r)), []byte(token)) == 1:
			write(w, func(string) bool { return true }, false)
		case r.Header.Get("Authorization") == "" && !gate.Open():
			write(w, func(string) bool { return false }, true)
		default:
			signedIn.ServeHTTP(w, r)
		}
	})
}
