package web

import (
	"bytes"
	"cmp"
	"context"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats()).ParseFS(files, "templates/*.html"))
})

// visit is one request for a page. Templates see its exported parts.
type visit struct {
	*Dashboard
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	status int
	names  map[string]string // of the keys that the page has named so far

	Who   access.Principal
	Now   time.Time
	Title string
	Page  any // what the page's own template shows
}

func (d *Dashboard) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	return &visit{Dashboard: d, ctx: r.Context(), w: w, r: r, status: http.StatusOK, names: map[string]string{}, Now: time.Now()}
}

// render writes nothing if it fails.
func (v *visit) render(name, title string, page any) error {
	v.Title, v.Page = title, page
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name+".html", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	v.write(html.Bytes())
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// With is this page's address with one parameter changed. An empty value removes it.
func (v *visit) With(name, value string) string {
	query := v.r.URL.Query()
	query.Set(name, value)
	var pairs []string
	for name := range query {
		pairs = append(pairs, name, query.Get(name))
	}
	return link(v.r.URL.EscapedPath(), pairs...)
}

// Section is the first word of the path.
func (v *visit) Section() string {
	section, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
	return section
}

func (v *visit) SeesCalls() bool     { return v.Who.Scopes.Has(call.ScopeLogs) }
func (v *visit) SeesApprovals() bool { return v.Who.Scopes.Has(call.ScopeApprove) }
func (v *visit) SeesAudit() bool     { return v.Who.Scopes.Has(call.ScopeAdmin) }

// Waiting counts the pending approvals, for a badge that is not worth a failed page.
func (v *visit) Waiting() int {
	pending, _ := v.engine.Guard.Approvals.List(v.ctx, approval.Filter{Workspace: v.Who.Workspace})
	return len(pending)
}

// Caller names a key or a person, and anyone else as the log has them.
func (v *visit) Caller(id string) string {
	if _, ok := v.names[id]; !ok {
		name, _ := v.engine.Store.DisplayName(v.ctx, v.Who.Workspace, id) // the id will do
		v.names[id] = cmp.Or(name, id)
	}
	return v.names[id]
}

// Command is one for the page to suggest. Only someone who signed in by the
// link that this process printed is shown its paths.
func (v *visit) Command(args string) string {
	var hints home.Hints
	if v.gate == nil {
		hints = v.engine.Guard.Hints
	}
	return hints.Command(v.Who.Workspace, args)
}
