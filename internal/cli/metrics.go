package cli

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/telemetry"
)

func init() { mount((*app).mountMetrics) }

// mountMetrics shows the names of servers and tools only to those who may read
// that workspace's log, or who hold the operator's token.
func (*app) mountMetrics(s serving) error {
	if s.engine.Counts == nil {
		return nil
	}
	write := func(w http.ResponseWriter, sees func(workspace string) bool) {
		w.Header().Set("Content-Type", telemetry.ContentType)
		w.Header().Set("Cache-Control", "no-store")
		process := telemetry.Process{Recorder: s.engine.Recorder.Stats(), FailedSignIns: s.gate.Failures()}
		_ = s.engine.Counts.WritePrometheus(w, process, sees) // the scraper has gone
	}
	signedIn := s.gate.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := access.From(r.Context())
		if !p.Scopes.Has(call.ScopeLogs) && !p.Scopes.Has(call.ScopeAdmin) {
			s.gate.InsufficientScope(w, r, call.ScopeLogs)
			access.WriteError(w, http.StatusForbidden, string(call.Forbidden), "a workspace's metrics need the scope logs or admin")
			return
		}
		write(w, p.Sees)
	}))
	s.mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		switch authorization := r.Header.Get("Authorization"); {
		case bears(authorization, s.engine.Guard.Settings().Config.MetricsToken):
			write(w, func(string) bool { return true })
		case authorization == "" && !s.gate.Open():
			write(w, func(string) bool { return false })
		default:
			signedIn.ServeHTTP(w, r)
		}
	})
	return nil
}

func bears(authorization, token string) bool {
	scheme, given, _ := strings.Cut(authorization, " ")
	return token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}
