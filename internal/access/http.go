package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wire"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// Require passes on the requests of callers who have signed in, with the
// Principal in the context. Others get 401, or 503 if nobody can tell. A key's
// revocation or expiry ends that context with ErrShutOut, as does a Configure that
// shuts the caller out.
func (g *Gate) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := g.check(r.Context(), Bearer(r), r.URL.Path)
		switch {
		case err == nil:
			ctx, end := context.WithCancelCause(with(r.Context(), p))
			defer end(nil)
			hangUp := func() { end(ErrShutOut) }
			defer g.track(&request{p, r.URL.Path, hangUp})()
			if p.life != nil {
				defer context.AfterFunc(p.life, hangUp)()
			}
			if p.key != nil && !p.key.Expires.IsZero() {
				defer time.AfterFunc(time.Until(p.key.Expires), hangUp).Stop()
			}
			next.ServeHTTP(w, r.WithContext(ctx))
		case errors.Is(err, ErrUnavailable):
			w.Header().Set("Retry-After", "1")
			WriteError(w, http.StatusServiceUnavailable, "unavailable", err.Error())
		case errors.Is(err, errBlocked): // a 401 would send its client to sign in again
			WriteError(w, http.StatusForbidden, "forbidden", err.Error())
		case errors.Is(err, errNoCredential):
			g.challenge(w, r, g.scopeHint(r)...)
			WriteError(w, http.StatusUnauthorized, "unauthorized", err.Error())
		default:
			g.challenge(w, r, append(g.scopeHint(r), `error="invalid_token"`, `error_description="`+err.Error()+`"`)...)
			WriteError(w, http.StatusUnauthorized, "unauthorized", err.Error())
		}
	})
}

// Bearer returns a request's credential, or "". It also reads the scheme DPoP, so
// that such a client is told why its token is refused.
func Bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") && !strings.EqualFold(scheme, "DPoP") {
		return ""
	}
	return secret
}

// InsufficientScope sets the header of a 403, whose status and body are the
// caller's to write. It names the scopes already held too, so that a client
// that asks for a new token loses none. What the caller's roles lack, no new token will bring.
func (g *Gate) InsufficientScope(w http.ResponseWriter, r *http.Request, needed call.Scopes) {
	if p := From(r.Context()); p.RolesAllow(needed) {
		g.challenge(w, r, `error="insufficient_scope"`, g.scopeParam(needed|p.Scopes))
	}
}

func (g *Gate) scopeParam(scopes call.Scopes) string {
	return `scope="` + strings.Join(g.mode.Load().scopeNames(scopes), " ") + `"`
}

// scopeNames spells scopes as a client must ask for them.
func (m *mode) scopeNames(scopes call.Scopes) []string {
	names := scopes.Names()
	if m.issuer != nil {
		for i := range names {
			names[i] = m.issuer.scopePrefix + names[i]
		}
	}
	return names
}

func (g *Gate) scopeHint(r *http.Request) []string {
	if g.mode.Load().issuer == nil {
		return nil
	}
	return []string{g.scopeParam(scopesAt(r.URL.Path))}
}

// scopesAt is the scopes that are of use at a path. A client asks for all that
// it is told of, so an agent is not told of approve and admin.
func scopesAt(path string) call.Scopes {
	switch path = strings.TrimSuffix(path, "/"); {
	case path == "/mcp", path == "/metrics":
		return call.ScopeLogs
	case strings.HasPrefix(path, "/api/"):
		return ConsoleScopes
	}
	return call.ToolScopes
}

func (g *Gate) challenge(w http.ResponseWriter, r *http.Request, params ...string) {
	params = append([]string{`realm="decklog"`}, params...)
	if i := g.mode.Load().issuer; i != nil {
		params = append(params, `resource_metadata="`+i.publicURL(r, metadataPath+r.URL.Path)+`"`)
	}
	w.Header().Set("WWW-Authenticate", "Bearer "+strings.Join(params, ", "))
}

// WriteError answers with an error in the form that the REST API documents.
func WriteError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(ErrorBody(code, message)) // the caller has gone
}

// ErrorBody is what WriteError sends.
func ErrorBody(code, message string) []byte {
	return fmt.Appendf(nil, `{"error":%s,"message":%s}`, wire.Quote(code), wire.Quote(message))
}

// Mount publishes the RFC 9728 metadata that leads a client to the issuer.
// Without OAuth, as for any other well-known name, the answer is 404.
func (g *Gate) Mount(mux *http.ServeMux) {
	mux.Handle("/.well-known/", http.NotFoundHandler())
	mux.HandleFunc("GET "+metadataPath, g.serveMetadata)
	mux.HandleFunc("GET "+metadataPath+"/", g.serveMetadata)
}

func (g *Gate) serveMetadata(w http.ResponseWriter, r *http.Request) {
	i := g.mode.Load().issuer
	if i == nil {
		http.NotFound(w, r)
		return
	}
	path := strings.TrimPrefix(r.URL.Path, metadataPath)
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, struct { // it fails only when the caller has gone
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
		Methods  []string `json:"bearer_methods_supported"`
	}{i.publicURL(r, path), "decklog", []string{i.url}, g.mode.Load().scopeNames(scopesAt(path)), []string{"header"}})
}

// publicURL is a path as the client addresses it, perhaps through a proxy that ends TLS.
func (i *issuer) publicURL(r *http.Request, path string) string {
	u := url.URL{Scheme: "http", Host: r.Host, Path: path}
	if OverTLS(r, i.audience) {
		u.Scheme = "https"
	}
	return u.String()
}

// OverTLS reports whether the client sent a request over TLS. A proxy may have
// ended that without saying so, which then only the public address shows.
func OverTLS(r *http.Request, public string) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(public+"/", "https://"+r.Host+"/")
}

// Audience is the public address that tokens are issued for, or "" without OAuth.
func (g *Gate) Audience() string {
	if i := g.mode.Load().issuer; i != nil {
		return i.audience
	}
	return ""
}
