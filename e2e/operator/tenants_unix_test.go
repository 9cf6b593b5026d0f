//go:build unix

package operator

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/testenv"
)

const servers = `
rules: [{tool: delete_order, approval: {wait: 0s}}]
servers:
  shop: {command: [%[1]q], env: {MCP_DB: %[2]q}, workspace: acme, profiles: {careful: {propose: true}}}
  stall: {command: [%[1]q], env: {MCP_DB: %[3]q}, workspace: zeta, profiles: {careful: {propose: true}}}
`

type tenants struct {
	*testing.T
	home *rig.Home
	url  string
}

func serveTenants(t *testing.T, auth string) tenants {
	h := rig.NewHome(t, auth+fmt.Sprintf(servers, testenv.Build(t, "./examples/shop"), t.TempDir()+"/a.db", t.TempDir()+"/z.db"))
	cmd := h.Command("serve", "--listen", "127.0.0.1:0")
	cmd.Stderr = t.Output()
	out := accesstest.Must(cmd.StdoutPipe())(t)
	accesstest.Must(0, cmd.Start())(t)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		accesstest.Must(0, cmd.Wait())(t)
	})
	words := strings.Fields(accesstest.Must(bufio.NewReader(out).ReadString('\n'))(t))
	return tenants{t, h, words[len(words)-1]}
}

type key struct{ ID, Secret string }

func (g tenants) key(workspace string) key {
	return rig.Lines[key](g, g.home.Run("--workspace", workspace, "keys", "create", workspace+"-agent", "--scope", call.AllScopes.String(), "--only", "*", "--json"))[0]
}

func (g tenants) send(secret, method, path, body, session string) (status int, answer string) {
	r := accesstest.Must(http.NewRequest(method, g.url+path, strings.NewReader(body)))(g)
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if session != "" {
		r.Header.Set("Mcp-Session-Id", session)
	}
	response, err := accesstest.Bearer(secret).RoundTrip(r)
	accesstest.Must(0, err)(g)
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("WWW-Authenticate") + string(accesstest.Must(io.ReadAll(response.Body))(g))
}

func (g tenants) connect(secret, path, revision string) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: g.url + path, HTTPClient: &http.Client{Transport: accesstest.Bearer(secret)}}
	session := accesstest.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(g.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))(g)
	g.Cleanup(func() { _ = session.Close() })
	return session
}

// signIn returns a browser that is signed in to the dashboard.
func (g tenants) signIn(secret string) *http.Client {
	browser := &http.Client{Jar: accesstest.Must(cookiejar.New(nil))(g)}
	if status, page := g.browse(browser, "/signin", url.Values{"key": {secret}}); status != http.StatusOK {
		g.Fatalf("signing in: %d %s", status, page)
	}
	return browser
}

// browse gets a page, or posts a form to it.
func (g tenants) browse(browser *http.Client, path string, form url.Values) (status int, page string) {
	send := browser.Get
	if form != nil {
		send = func(address string) (*http.Response, error) { return browser.PostForm(address, form) }
	}
	response, err := send(g.url + path)
	accesstest.Must(0, err)(g)
	defer response.Body.Close()
	return response.StatusCode, string(accesstest.Must(io.ReadAll(response.Body))(g))
}

// call returns a tool's whole result as JSON.
func (g tenants) call(s *mcp.ClientSession, tool, arguments string) string {
	result := accesstest.Must(s.CallTool(g.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))(g)
	return string(accesstest.Must(json.Marshal(result))(g))
}

func (g tenants) want(got, part string) {
	if g.Helper(); !strings.Contains(got, part) {
		g.Errorf("got %.600s, want %q", got, part)
	}
}

const countOrders = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count_orders"}}`

func TestAnotherWorkspacesKeyFindsNothing(t *testing.T) {
	t.Parallel()
	g := serveTenants(t, "")
	owner, outsider := g.key("acme"), g.key("zeta")
	session := g.connect(owner.Secret, "/mcp/shop", "2025-11-25")
	g.want(g.call(session, "delete_order", `{"id":1,"confirm":true}`), "approval_pending")
	held := rig.Lines[struct{ ID, Call, Digest string }](t, g.home.Run("--workspace", "acme", "approvals", "list", "--json"))[0]
	g.home.Run("--workspace", "acme", "approvals", "approve", held.ID, "--yes")
	nothing := func(what, answer string) {
		for _, ours := range []string{"acme", "shop", "approval_pending", owner.ID} {
			if strings.Contains(answer, ours) {
				t.Errorf("%s shows %q: %.600s", what, ours, answer)
			}
		}
	}

	// Each server and session looks like one that does not exist.
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		_, absent := g.send(outsider.Secret, method, "/mcp/nowhere", countOrders, session.ID())
		for _, path := range []string{"/mcp/shop", "/mcp/shop/careful"} {
			if status, answer := g.send(outsider.Secret, method, path, countOrders, session.ID()); status != http.StatusNotFound || answer != absent {
				t.Errorf("%s %s: %d %s", method, path, status, answer)
			}
		}
		if status, answer := g.send(outsider.Secret, method, "/mcp/stall", countOrders, session.ID()); status != http.StatusNotFound {
			t.Errorf("%s in another's session: %d %s", method, status, answer)
		}
	}

	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		own, other := g.connect(owner.Secret, "/mcp", revision), g.connect(outsider.Secret, "/mcp", revision)
		arguments := map[string]string{"logs_get": `{"id":"` + held.Call + `"}`, "logs_list": "{}", "logs_summary": "{}", "logs_runs": "{}"}
		for _, tool := range accesstest.Must(other.ListTools(t.Context(), nil))(t).Tools {
			g.want(g.call(own, tool.Name, arguments[tool.Name]), cmp.Or(map[string]string{"logs_runs": `"items"`}[tool.Name], "approval_pending"))
			nothing(tool.Name, g.call(other, tool.Name, arguments[tool.Name]))
		}
		g.want(g.call(own, "logs.get", arguments["logs_get"]), `"key_name":"acme-agent"`)
		applied := g.call(g.connect(outsider.Secret, "/mcp/stall/careful", revision), "apply", `{"approval_id":"`+held.ID+`"}`)
		g.want(applied, `"isError":true`)
		nothing("apply", applied)
	}

	var api struct{ Paths map[string]map[string]any }
	_, document := g.send("", http.MethodGet, "/api/v1/openapi.json", "", "")
	accesstest.Must(0, json.Unmarshal([]byte(document), &api))(t)
	for path, methods := range api.Paths {
		for method := range methods {
			filled := strings.NewReplacer("logs/{id}", "logs/"+held.Call, "{id}", held.ID).Replace(path)
			status, answer := g.send(outsider.Secret, strings.ToUpper(method), "/api/v1"+filled, "", "")
			if nothing(path, answer); filled == path && status != http.StatusOK || filled != path && status != http.StatusNotFound {
				t.Errorf("%s: %d %s", path, status, answer)
			}
		}
	}
	own, other := g.signIn(owner.Secret), g.signIn(outsider.Secret)
	for _, page := range []string{
		"/", "/tool?server=shop&name=delete_order", "/calls", "/calls?key=" + owner.ID, "/calls/" + held.Call, "/record?id=order:1", "/search?q=" + held.Call,
		"/search?q=" + held.ID, "/approvals", "/approvals/" + held.ID, "/audit", "/audit/checkpoint.txt", "/audit/audit.pub", "/calls?workspace=acme",
	} {
		_, shown := g.browse(own, page, nil)
		g.want(shown, "acme")
		// A page may repeat what its address says, and a filter offers every error code.
		_, shown = g.browse(other, page, nil)
		shown = strings.ReplaceAll(shown, `<option value="approval_pending">`, "")
		for _, word := range []string{"acme", "shop", owner.ID} {
			if strings.Contains(page, word) {
				shown = strings.ReplaceAll(shown, word, "")
			}
		}
		nothing(page, shown)
	}
	if status, _ := g.browse(other, "/approvals/"+held.ID, url.Values{"decision": {"deny"}, "digest": {held.Digest}}); status != http.StatusNotFound {
		t.Errorf("a decision on the dashboard: %d", status)
	}
	_, metrics := g.send(outsider.Secret, http.MethodGet, "/metrics", "", "")
	// The whole process's totals by outcome are public, and name nobody.
	nothing("/metrics", strings.Replace(metrics, `decklog_calls_total{outcome="approval_pending"}`, "", 1))

	// The owner's session and approval came through untouched, until its key is revoked.
	g.want(g.call(session, "delete_order", `{"id":1,"confirm":true}`), `"deleted":true`)
	g.home.Run("--workspace", "acme", "keys", "revoke", owner.ID)
	testenv.Eventually(t, "the revocation", func() bool {
		status, _ := g.send(owner.Secret, http.MethodPost, "/mcp/shop", countOrders, session.ID())
		return status == http.StatusUnauthorized
	})
}

func TestOAuthThroughTheGateway(t *testing.T) {
	t.Parallel()
	issuer := accesstest.NewIssuer(t)
	issuer.Down.Store(true)
	g := serveTenants(t, fmt.Sprintf("auth: {oidc: {issuer: %q, audience: %q, workspace_claim: org}}", issuer.URL, accesstest.Audience))
	g.want(g.call(g.connect(g.key("acme").Secret, "/mcp/shop", "2026-07-28"), "count_orders", "{}"), `"count"`)

	issuer.Down.Store(false)
	token := issuer.Token(t, map[string]any{"org": "acme"})
	testenv.Eventually(t, "the issuer's start", func() bool {
		status, _ := g.send(token, http.MethodGet, "/api/v1/logs", "", "")
		return status == http.StatusOK
	})
	session := g.connect(token, "/mcp/shop", "2025-11-25")
	g.want(g.call(session, "count_orders", "{}"), `"count"`)

	for _, c := range []struct {
		token  string
		status int
		answer string
	}{
		{"", 401, `resource_metadata="` + g.url + `/.well-known/oauth-protected-resource/mcp/shop"`},
		{issuer.Token(t, map[string]any{"org": "acme", "aud": "another"}), 401, "another audience"},
		{issuer.Token(t, map[string]any{"org": "acme", "exp": 1}), 401, "expired"},
		{issuer.Token(t, map[string]any{"org": "zeta"}), 404, "no such server"},
		{token, 403, `error="insufficient_scope", scope="read destructive logs"`},
	} {
		status, answer := g.send(c.token, http.MethodPost, "/mcp/shop", strings.Replace(countOrders, "count_orders", "delete_order", 1), session.ID())
		if g.want(answer, c.answer); status != c.status {
			t.Errorf("got status %d with %q", status, c.answer)
		}
	}
	_, rows := g.send(token, http.MethodGet, "/api/v1/summary?key=ada&status=403", "", "")
	g.want(rows, `{"delete_order":{"calls":1,"failed":1,"errors":{"forbidden":1}`)
}

func TestShowSaysWhoMadeACallAndWhoAllowedIt(t *testing.T) {
	t.Parallel()
	g := serveTenants(t, "")
	agent := g.key("acme")
	run := func(args ...string) []byte { return g.home.Run(append(args, "--workspace", "acme")...) }
	session := g.connect(agent.Secret, "/mcp/shop", "2025-11-25")
	g.call(session, "delete_order", `{"id":1,"confirm":true}`)
	held := rig.Lines[struct{ ID string }](t, run("approvals", "list", "--json"))[0]
	run("approvals", "approve", held.ID, "--yes")
	g.call(session, "delete_order", `{"id":1,"confirm":true}`)
	g.call(session, "count_orders", `{"approval_id":"`+held.ID+`"}`)
	var rows []rig.Row
	testenv.Eventually(t, "three rows", func() bool {
		rows = rig.Lines[rig.Row](t, run("export"))
		return len(rows) == 3
	})
	ran, name := string(run("show", rows[1].ID)), "acme-agent ("+agent.ID+")"
	g.want(ran, name)
	g.want(ran, "approved by "+call.User())
	g.want(string(run("audit", "list", "--call", rows[1].ID)), name)
	if other := string(run("show", rows[2].ID)); strings.Contains(other, "approved by") {
		t.Errorf("a call that only names an approval passes for approved:\n%s", other)
	}
}
