// Package web is the dashboard. Its pages are rendered on the server, and work
// without their one small script.
package web

import (
	"cmp"
	"crypto/cipher"
	"crypto/rand"
	"embed"
	"errors"
	"net/http"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/recent"
	"github.com/decklog/decklog/internal/store"
)

//go:embed static templates
var files embed.FS

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 16 << 10
)

// Dashboard serves the pages. The server around it must check the Host header.
type Dashboard struct {
	engine    *engine.Engine
	gate      *access.Gate // nil when people sign in by the link
	token     string       // of the link
	workspace string       // that the link opens
	cookies   cipher.AEAD
	handler   http.Handler
	open      *fair.Pool
	verdicts  recent.Map[question, *verdict]
}

// WithKeys returns a dashboard that people sign in to with a key of the gate's.
func WithKeys(e *engine.Engine, gate *access.Gate) *Dashboard {
	return newDashboard(&Dashboard{engine: e, gate: gate})
}

// WithLink returns a dashboard of one workspace, and the path of the link that
// signs in to it with every scope for as long as it is served.
func WithLink(e *engine.Engine, workspace string) (d *Dashboard, link string) {
	d = newDashboard(&Dashboard{engine: e, workspace: workspace, token: rand.Text()})
	return d, "/signin?token=" + d.token
}

func newDashboard(d *Dashboard) *Dashboard {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", d.page(0, showOverview))
	mux.Handle("GET /tool", d.page(call.ScopeLogs, showTool))
	mux.Handle("GET /calls", d.page(call.ScopeLogs, listCalls))
	mux.Handle("GET /calls/{id}", d.page(call.ScopeLogs, showCall))
	mux.Handle("GET /runs", d.page(call.ScopeLogs, listRuns))
	mux.Handle("GET /run", d.page(call.ScopeLogs, showRun))
	mux.Handle("GET /record", d.page(call.ScopeLogs, showRecord))
	mux.Handle("GET /search", d.page(call.ScopeLogs, search))
	mux.Handle("GET /approvals", d.page(call.ScopeApprove, listApprovals))
	mux.Handle("GET /approvals/{id}", d.page(call.ScopeApprove, showApproval))
	mux.Handle("POST /approvals/{id}", d.page(call.ScopeApprove, decideApproval))
	mux.Handle("POST /marks/clear", d.page(call.ScopeApprove, clearMark))
	mux.Handle("GET /audit", d.page(call.ScopeAdmin, showAudit))
	mux.Handle("GET /audit/checkpoint.txt", d.page(call.ScopeAdmin, downloadCheckpoint))
	mux.Handle("GET /audit/audit.pub", d.page(call.ScopeAdmin, downloadPublicKey))
	mux.Handle("GET /audit/audit.jsonl", d.page(call.ScopeAdmin, downloadEntries))
	mux.Handle("GET /audit/bundle.zip", d.page(call.ScopeAdmin, downloadBundle))
	mux.Handle("POST /audit/checkpoint", d.page(call.ScopeAdmin, takeCheckpoint))
	mux.HandleFunc("GET /signin", d.signInByLink)
	mux.HandleFunc("POST /signin", d.signInByKey)
	mux.HandleFunc("GET /signin/oidc", d.beginSignOn)
	mux.HandleFunc("GET /signin/callback", d.finishSignOn)
	mux.HandleFunc("POST /signout", d.signOut)
	mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		d.newVisit(w, r).fail(&problem{http.StatusNotFound, "There is no such page", "Check the address, or start from the overview."})
	})
	d.verdicts.Limit = 64
	d.open = fair.NewPool(maxOpen, fewOpen)
	d.cookies = d.engine.Key.Cipher("dashboard sign-in")
	d.handler = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm))
	return d
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	d.handler.ServeHTTP(w, r)
}

// page serves one page to those who have signed in and have its scope.
func (d *Dashboard) page(scope call.Scopes, serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := d.newVisit(w, r)
		var err error
		switch v.Who, err = d.signedIn(r); {
		case errors.Is(err, access.ErrUnavailable):
			v.fail(&problem{http.StatusServiceUnavailable, "Your sign-in cannot be checked", "The store or the issuer does not answer. Try again shortly."})
		case err != nil:
			d.rememberPage(w, r)
			v.askToSignIn(r.URL.RequestURI(), err)
		case cmp.Or(v.query("workspace"), v.Who.Workspace) != v.Who.Workspace:
			v.askToSignIn(r.URL.RequestURI(), errOtherWorkspace)
		case !v.Who.Scopes.Has(scope):
			v.fail(v.lacking(scope))
		default:
			if err := v.withinShare(serve); err != nil {
				v.fail(err)
			}
		}
	}
}

// problem is an error that a person can do something about.
type problem struct {
	status        int
	Title, Advice string
}

func (p *problem) Error() string { return p.Title }

func (v *visit) lacking(scope call.Scopes) *problem {
	if v.Who.OAuth {
		return &problem{http.StatusForbidden, "You cannot open this page", "It needs the scope “" + scope.String() + "”. Ask the operator for a role that has it."}
	}
	return &problem{http.StatusForbidden, "Your key cannot open this page", "It needs the scope “" + scope.String() + "”. Sign in with a key that has it."}
}

// fail answers with a page for the error. Only the log gets the text of an
// unforeseen one, which can name the store.
func (v *visit) fail(err error) {
	p, ok := errors.AsType[*problem](err)
	switch {
	case ok:
	case v.ctx.Err() != nil:
		return
	case errors.Is(err, approval.ErrNotFound):
		p = &problem{http.StatusNotFound, "There is no such approval", "Check the id. It may belong to another workspace."}
	case errors.Is(err, store.ErrBadCursor):
		p = &problem{http.StatusBadRequest, "This page of calls does not exist", "Start again from the list of calls."}
	default:
		v.engine.Guard.Log.Warn("a page of the dashboard failed", "error", err)
		p = &problem{http.StatusInternalServerError, "This page could not be read", "The store may be out of reach. decklog's standard error has the cause."}
	}
	v.status = p.status
	if v.render("problem", p.Title, p) != nil {
		http.Error(v.w, p.Title, p.status)
	}
}
