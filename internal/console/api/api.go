// Package api is the REST API: the call log, approvals and the audit trail of
// the caller's workspace. openapi.yaml describes it.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/httpserver"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

const (
	prefix           = "/api/v1"
	maxQuery         = 8 << 10
	maxOpen, fewOpen = 256, 2 // requests being answered
	// writeWait is how long a caller may take over an answer, or over each piece of an export.
	writeWait = 20 * time.Second

	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

type route struct {
	method, path string
	name         string // the tool on its rows, and its operationId
	scope        call.Scopes
	params       []string // of the query, besides workspace
	mediaType    string
	serve        func(*request) ([]byte, error)
}

func routes() []route {
	var filters []string
	for _, p := range calllog.Params() {
		filters = append(filters, p.Name)
	}
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/logs", "logs_list", call.ScopeLogs, append([]string{"limit", "cursor"}, filters...), jsonType, listLogs},
		{get, "/logs/{id}", "logs_get", call.ScopeLogs, nil, jsonType, getLog},
		{get, "/summary", "logs_summary", call.ScopeLogs, append([]string{"by"}, filters...), jsonType, summarize},
		{get, "/runs", "logs_runs", call.ScopeLogs, append([]string{"limit", "cursor"}, filters...), jsonType, listRuns},
		{get, "/approvals", "approvals_list", call.ScopeApprove, []string{"limit", "cursor", "all"}, jsonType, listApprovals},
		{get, "/approvals/{id}", "approvals_get", call.ScopeApprove, nil, jsonType, getApproval},
		{post, "/approvals/{id}/approve", "approvals_approve", call.ScopeApprove, nil, jsonType, approve},
		{post, "/approvals/{id}/deny", "approvals_deny", call.ScopeApprove, nil, jsonType, deny},
		{get, "/audit", "audit_list", call.ScopeAdmin, []string{"limit", "cursor", "call"}, jsonType, listEntries},
		{get, "/audit/export", "audit_export", call.ScopeAdmin, nil, "application/jsonl", exportTrail},
		{get, "/audit/checkpoint", "audit_checkpoint", call.ScopeAdmin, nil, textType, checkpoint},
		{get, "/audit/pubkey", "audit_pubkey", call.ScopeAdmin, nil, textType, publicKey},
	}
}

// request is one call of a route, by someone who has signed in.
type request struct {
	*http.Request
	logtools.Log // the engine, and the workspace asked for
	principal    access.Principal
	query        url.Values
	arguments    map[string]string // for the row
	out          *response
}

// response counts a body's bytes, and drops a caller who has stopped reading them.
type response struct {
	http.ResponseWriter
	size int64
}

func (w *response) Write(b []byte) (int, error) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeWait)) // net/http clears it after the request
	n, err := w.ResponseWriter.Write(b)
	w.size += int64(n)
	return n, err
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type api struct {
	engine *engine.Engine
	gate   *access.Gate
	open   *fair.Pool
}

// Mount adds everything under /api/ to mux.
func Mount(mux *http.ServeMux, e *engine.Engine, gate *access.Gate) {
	a := &api{engine: e, gate: gate, open: fair.NewPool(maxOpen, fewOpen)}
	for _, rt := range routes() {
		mux.Handle(prefix+rt.path, a.handler(rt))
	}
	mux.Handle("/api/", a.handler(route{name: calllog.UnknownTool}))
	mux.HandleFunc("GET "+prefix+"/openapi.json", serveDocument)
}

func (a *api) handler(rt route) http.Handler {
	signedIn := a.gate.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if access.From(r.Context()).Anonymous() && fromAnotherSite(r) {
			access.WriteError(w, http.StatusForbidden, "forbidden", "another site's page may not use this API")
			return
		}
		a.serve(rt, w, r)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		signedIn.ServeHTTP(w, r)
	})
}

// fromAnotherSite matters with no credential to ask for, when any page that the
// user opens could decide an approval. A GET counts too, since it writes a row.
func fromAnotherSite(r *http.Request) bool {
	return http.NewCrossOriginProtection().Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header}) != nil
}

// serve answers a request, and has its row in the journal before the answer ends.
func (a *api) serve(rt route, w http.ResponseWriter, r *http.Request) {
	arrived, p := time.Now(), access.From(r.Context())
	q := &request{
		Request: r, principal: p, arguments: map[string]string{}, out: &response{ResponseWriter: w},
		Log: logtools.Log{Engine: a.engine, Workspace: p.Workspace, Caller: p.KeyID, Owner: p.OnlyRowsOf()},
	}
	var body []byte
	err := a.take(q)
	if err == nil {
		defer a.open.Give(p.Share(), 1)
		err = a.admit(rt, q)
	}
	if err == nil {
		w.Header().Set("Content-Type", rt.mediaType)
		body, err = rt.serve(q)
	}
	if err == nil {
		q.report(rt, arrived, "", http.StatusOK, q.out.size+int64(len(body)))
		_, _ = q.out.Write(body) // the caller has gone
		return
	}
	f := q.explain(err)
	if q.out.size > 0 {
		q.report(rt, arrived, f.row, http.StatusOK, q.out.size)
		panic(http.ErrAbortHandler) // or half an export would pass for a whole one
	}
	q.report(rt, arrived, f.row, f.status, int64(len(access.ErrorBody(f.code, f.message))))
	access.WriteError(w, f.status, f.code, f.message)
}

// take counts a request against its caller's share.
func (a *api) take(q *request) error {
	err := httpserver.Admit(q.out, q.Request, q.principal.Share())
	if err == nil {
		err = a.open.Take(q.principal.Share(), 1)
	}
	if err == nil {
		return nil
	}
	q.out.Header().Set("Retry-After", "1")
	q.out.Header().Set("Connection", "close") // or the answer would wait for the body
	return refuse(http.StatusServiceUnavailable, "too many requests are open: "+err.Error())
}

func (a *api) admit(rt route, q *request) error {
	switch {
	case rt.serve == nil:
		return refuse(http.StatusNotFound, "there is no such route; "+prefix+"/openapi.json lists them")
	case q.Method != rt.method:
		q.out.Header().Set("Allow", rt.method)
		return refuse(http.StatusMethodNotAllowed, "this route takes "+rt.method)
	case len(q.URL.RawQuery)+len(q.URL.Path) > maxQuery:
		return refuse(http.StatusRequestURITooLong, fmt.Sprintf("the URL is longer than %d KiB", maxQuery>>10))
	}
	if id := q.PathValue("id"); id != "" {
		q.arguments["id"] = id
	}
	if !q.principal.Scopes.Has(rt.scope) {
		a.gate.InsufficientScope(q.out, q.Request, rt.scope)
		return refuse(http.StatusForbidden, "this needs the scope "+rt.scope.String())
	}
	return q.readQuery(rt.params)
}

func (q *request) readQuery(known []string) (err error) {
	if q.query, err = url.ParseQuery(q.URL.RawQuery); err != nil {
		return refuse(http.StatusBadRequest, "the query is not properly URL-encoded")
	}
	for _, name := range slices.Sorted(maps.Keys(q.query)) {
		switch {
		case name != "workspace" && !slices.Contains(known, name):
			return &calllog.ParamError{Name: name, Cause: errors.New("this route has no such parameter")}
		case len(q.query[name]) > 1:
			return &calllog.ParamError{Name: name, Cause: errors.New("it is given more than once")}
		}
		q.arguments[name] = q.query.Get(name)
	}
	workspace := cmp.Or(q.query.Get("workspace"), q.Workspace)
	if !q.principal.Sees(workspace) {
		return refuse(http.StatusNotFound, "there is no such workspace")
	}
	q.Workspace = workspace
	q.query.Del("workspace")
	return nil
}

func (q *request) report(rt route, arrived time.Time, code call.Code, status int, size int64) {
	effect := map[string]call.Effect{http.MethodGet: call.Read, http.MethodPost: call.Write}[rt.method]
	arguments := []byte("{}")
	for _, name := range slices.Sorted(maps.Keys(q.arguments)) {
		arguments = wire.Set(arguments, name, wire.Quote(q.arguments[name]))
	}
	g := q.Engine.Guard
	g.Report(guard.Call{
		ToolCall: wire.ToolCall{Name: rt.name, Arguments: arguments}, Arrived: arrived, Source: calllog.REST,
		Server:  g.NewServer(guard.Upstream{Workspace: q.Workspace, Name: logtools.Name, Own: true}),
		Session: new(guard.Session), Caller: q.principal.Caller(), Header: q.Header,
	}, effect, code, status, size)
}
