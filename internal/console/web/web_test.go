package web

import (
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
)

// site is a dashboard with keys, over an engine of its own.
type site struct {
	testing.TB
	*Dashboard
}

func newSite(t testing.TB, location string) site {
	t.Helper()
	h, err := home.Open(t.TempDir())
	must(t, err)
	cfg := config.Default()
	cfg.Store = location
	e, err := engine.Open(engine.Options{Home: h, Config: cfg, Log: engine.NewLog(t.Output())})
	must(t, err)
	gate := access.NewGate(cfg.Auth, e)
	t.Cleanup(func() {
		gate.Close()
		must(t, e.Close())
	})
	return site{t, WithKeys(e, gate)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s site) newKey(workspace string, scopes call.Scopes) (id, secret string) {
	s.Helper()
	key, secret := access.NewKey(workspace, "key of "+workspace, scopes, 0)
	must(s, s.engine.Store.CreateKey(s.Context(), key, "test"))
	return key.ID, secret
}

func (s site) store(rows ...*calllog.Row) {
	s.Helper()
	for _, r := range rows {
		if r.Time.IsZero() {
			r.Time = time.Now()
		}
		r.ID = call.NewID(r.Time)
	}
	must(s, s.engine.Store.InsertCalls(s.Context(), rows[0].Workspace, rows))
}

func (s site) hold(workspace, caller, arguments string) approval.Approval {
	s.Helper()
	a, err := s.engine.Guard.Approvals.Propose(s.Context(), approval.Proposal{
		Workspace: workspace, Server: "shop", Tool: "refund", Caller: caller, Arguments: []byte(arguments), Call: call.NewID(time.Now()),
	})
	must(s, err)
	return a
}

// person keeps a cookie, and follows no redirect.
type person struct {
	site
	keyID  string
	cookie string
	header http.Header
}

func (s site) signedInAs(workspace string, scopes call.Scopes) *person {
	s.Helper()
	id, secret := s.newKey(workspace, scopes)
	p := &person{site: s, keyID: id}
	p.post("/signin", "key", " "+secret+"\n").is(http.StatusSeeOther)
	return p
}

type answer struct {
	testing.TB
	*httptest.ResponseRecorder
	request string
}

func (p *person) get(path string) answer { return p.send(http.MethodGet, path, nil) }

func (p *person) post(path string, pairs ...string) answer {
	return p.send(http.MethodPost, path, strings.NewReader(strings.TrimPrefix(link("", pairs...), "?")))
}

func (p *person) send(method, path string, body io.Reader) answer {
	r, w := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	for name, values := range p.header {
		r.Header[name] = values
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Cookie", p.cookie)
	p.ServeHTTP(w, r)
	if set := w.Header().Get("Set-Cookie"); set != "" {
		p.cookie, _, _ = strings.Cut(set, ";")
	}
	return answer{p.TB, w, method + " " + path}
}

func (a answer) is(status int, texts ...string) answer {
	a.Helper()
	if a.Code != status {
		a.Fatalf("%s: got status %d, want %d\n%s", a.request, a.Code, status, a.Body)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(a.Body.String()), text) {
			a.Errorf("%s: the page lacks %q\n%s", a.request, text, a.Body)
		}
	}
	return a
}

func (a answer) lacks(text string) {
	a.Helper()
	if strings.Contains(a.Body.String(), text) {
		a.Errorf("%s: the page has %q", a.request, text)
	}
}

func (a answer) leadsTo(location string) {
	a.Helper()
	if got := a.is(http.StatusSeeOther).Header().Get("Location"); got != location {
		a.Errorf("%s: led to %q, want %q", a.request, got, location)
	}
}

func TestEveryPageNeedsASignInAndItsScope(t *testing.T) {
	s := newSite(t, "")
	row, held := &calllog.Row{Workspace: "a", Tool: "list", RunID: "r"}, s.hold("a", "ada", `{}`)
	s.store(row)
	people := map[call.Scopes]*person{}
	for _, scope := range []call.Scopes{call.ScopeLogs, call.ScopeApprove, call.ScopeAdmin} {
		people[scope] = s.signedInAs("a", scope)
	}
	for needed, paths := range map[call.Scopes][]string{
		call.ScopeLogs:    {"/calls", "/calls/" + row.ID, "/tool?name=list", "/record?id=7", "/runs", "/run?id=r"},
		call.ScopeApprove: {"/approvals", "/approvals/" + held.ID},
		call.ScopeAdmin:   {"/audit", "/audit/checkpoint.txt", "/audit/audit.pub"},
	} {
		for _, path := range paths {
			if got := (&person{site: s}).get(path).is(http.StatusUnauthorized, "Sign in").Header(); got.Get("Content-Security-Policy") != contentPolicy {
				t.Errorf("%s has the headers %v", path, got)
			}
			for scope, p := range people {
				if scope == needed {
					p.get(path).is(http.StatusOK)
				} else {
					p.get(path).is(http.StatusForbidden, needed.String())
				}
			}
		}
	}
	people[call.ScopeApprove].get("/").leadsTo("/approvals")
	people[call.ScopeAdmin].get("/").leadsTo("/audit")
	people[call.ScopeLogs].get("/calls/" + row.ID).lacks("Audit entries")
	people[call.ScopeLogs].post("/approvals/"+held.ID, "decision", "approve", "digest", string(held.Digest)).is(http.StatusForbidden)
}

func TestAKeySeesOnlyItsWorkspace(t *testing.T) {
	s := newSite(t, "")
	row, held := &calllog.Row{Workspace: "a", Tool: "refund", RunID: "r", Client: "refunder", Records: []string{"order:7"}}, s.hold("a", "ada", `{}`)
	s.store(row)
	own, other := s.signedInAs("a", call.AllScopes), s.signedInAs("b", call.AllScopes)
	for _, path := range []string{"/", "/calls", "/record?id=order:7", "/runs", "/run?id=r", "/approvals", "/audit", "/calls/" + row.ID, "/approvals/" + held.ID} {
		own.get(path).is(http.StatusOK, "refund")
		other.get(path).lacks("refund")
	}
	other.store(&calllog.Row{Workspace: "b", Tool: "invoice"})
	for _, path := range []string{"/?workspace=a", "/calls?workspace=a", "/approvals/" + held.ID + "?workspace=a"} {
		own.get(path).is(http.StatusOK, "refund")
		other.get(path).is(http.StatusForbidden, "another workspace", "Sign in to workspace a", `value="`+path+`"`).lacks("invoice")
	}
	other.get("/calls?workspace=a%3Bdate").is(http.StatusForbidden, "another workspace").lacks("--workspace")
	other.post("/approvals/"+held.ID, "decision", "approve", "digest", string(held.Digest)).is(http.StatusNotFound)
}

func TestSignIn(t *testing.T) {
	s := newSite(t, "")
	_, secret := s.newKey("a", call.ScopeLogs)
	_, agents := s.newKey("a", call.ScopeRead)
	p := &person{site: s}
	p.post("/signin", "key", secret+"0").is(http.StatusUnauthorized, "unknown").lacks(secret)
	p.post("/signin", "key", agents).is(http.StatusUnauthorized, "none of the scopes")
	p.get("/signin?token=" + secret).is(http.StatusUnauthorized)
	for next, want := range map[string]string{
		"/calls?failed=1": "/calls?failed=1", "": "/", "//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/", "https://example.com": "/",
	} {
		p.post("/signin", "key", secret, "next", next).leadsTo(want)
	}
	p.header = http.Header{"X-Forwarded-Proto": {"https"}}
	if set := p.post("/signin", "key", secret).Header().Get("Set-Cookie"); !strings.HasSuffix(set, "HttpOnly; Secure; SameSite=Lax") || strings.Contains(set, secret) {
		t.Errorf("got the cookie %s", set)
	}
	p.get("/").is(http.StatusOK)
	p.post("/signout").leadsTo("/")
	p.get("/").is(http.StatusUnauthorized)

	for _, value := range []string{s.seal(sealedSecret, secret, time.Now().Add(-time.Second)), s.seal(sealedSecret, secret, time.Now().Add(time.Hour))[1:], secret} {
		p.cookie = "decklog=" + value
		p.get("/").is(http.StatusUnauthorized)
	}
}

func TestACookieIsSecureBehindAProxyThatDoesNotSaySo(t *testing.T) {
	s := newSite(t, "")
	_, secret := s.newKey("a", call.ScopeLogs)
	for address, want := range map[string]bool{"https://example.com": true, "https://example.com.test": false, "http://example.com": false} {
		s.engine.Guard.Settings().Config.DashboardURL = address
		if set := (&person{site: s}).post("/signin", "key", secret).Header().Get("Set-Cookie"); strings.Contains(set, "; Secure") != want {
			t.Errorf("under %s the cookie is %s", address, set)
		}
	}
}

func TestALinkLastsAsLongAsItsProcess(t *testing.T) {
	e := newSite(t, "").engine
	first, link := WithLink(e, "a")
	p := &person{site: site{t, first}}
	p.get(link).leadsTo("/")
	p.get("/").is(http.StatusOK, "No calls yet")
	p.Dashboard, _ = WithLink(e, "a")
	p.get("/").is(http.StatusUnauthorized)
	p.get(link).is(http.StatusUnauthorized)
	p.post("/signin").is(http.StatusUnauthorized)
}

func TestDecisions(t *testing.T) {
	s := newSite(t, "")
	maker, checker := s.signedInAs("a", call.AllScopes), s.signedInAs("a", call.ScopeApprove)
	held := s.hold("a", maker.keyID, "{\"to\":\"a\u202eb\",\"n\":9007199254741235}")
	path, digest := "/approvals/"+held.ID, string(held.Digest)
	checker.get(path).is(http.StatusOK, `"a\u202eb"`, "9007199254741235", digest)

	maker.get(path).is(http.StatusOK, "someone else has to approve")
	maker.post(path, "decision", "approve", "digest", digest).is(http.StatusForbidden, "its own call")
	checker.post(path, "decision", "approve").is(http.StatusBadRequest)
	checker.post(path, "digest", digest).is(http.StatusBadRequest)
	checker.post(path, "decision", "approve", "digest", "0"+digest).is(http.StatusConflict, "not the one that was shown")
	checker.post(path, "decision", "deny", "digest", digest, "reason", strings.Repeat("x", approval.MaxReason+1)).is(http.StatusBadRequest, "longer")
	for _, checker.header = range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://example.com:81"}}} {
		checker.post(path, "decision", "approve", "digest", digest).is(http.StatusForbidden)
	}
	checker.header = nil
	checker.get(path+"?"+url.Values{"decision": {"approve"}, "digest": {digest}}.Encode()).is(http.StatusOK, ">pending<")

	checker.post(path, "decision", "approve", "digest", digest).leadsTo(path)
	checker.post(path, "decision", "approve", "digest", digest).leadsTo(path)
	checker.post(path, "decision", "deny", "digest", digest, "reason", "wrong order").leadsTo(path)
	if got, err := s.engine.Guard.Approvals.Get(t.Context(), "a", held.ID); err != nil || got.State != approval.Denied || got.DecidedBy != checker.keyID {
		t.Errorf("got %+v, %v", got, err)
	}
	checker.get(path).is(http.StatusOK, "wrong order").lacks("9007199254741235")
}
