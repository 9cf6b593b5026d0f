package operator

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

const metadata = "/.well-known/oauth-protected-resource/mcp/shop"

// gateway serves the puppet as "shop", and holds its tool "change" for approval.
type gateway struct {
	*rig.Server
	t    *testing.T
	home *rig.Home
	url  string
}

func serve(t *testing.T, auth string, flags ...string) *gateway {
	g := &gateway{t: t, home: rig.NewHome(t, "")}
	g.save(auth, "")
	g.Server = g.home.Serve(flags...)
	g.url = "http://127.0.0.1:" + accesstest.Must(url.Parse(g.URL()))(t).Port()
	return g
}

// save replaces the configuration. more follows the server "shop".
func (g *gateway) save(auth, more string) {
	text := fmt.Sprintf("auth: %s\nrules:\n  - {tool: change, approval: {wait: 5m}}\nservers:\n  shop: {command: [%q]}\n%s\n", auth, g.home.Puppet()[0], more)
	if err := os.WriteFile(g.home.Path("next.yaml"), []byte(text), 0o600); err != nil {
		g.t.Fatal(err)
	}
	if err := os.Rename(g.home.Path("next.yaml"), g.home.Path("decklog.yaml")); err != nil {
		g.t.Fatal(err)
	}
}

func (g *gateway) reload(auth, more string) {
	g.t.Helper()
	reloads := func() int { return strings.Count(g.Stderr(), "the changed configuration is in force") }
	before := reloads()
	g.save(auth, more)
	testenv.Eventually(g.t, "the reload", func() bool { return reloads() > before })
}

func oidc(issuer *accesstest.Issuer, audience, workspace string) string {
	return fmt.Sprintf("{oidc: {issuer: %q, audience: %q, workspace: %s}}", issuer.URL, audience, workspace)
}

func (g *gateway) key() string {
	return strings.TrimSpace(string(g.home.Run("keys", "create", "agent", "--scope", "read,write,logs")))
}

// client is an agent with a credential, or a browser with cookies.
type client struct {
	*gateway
	http                *http.Client
	credential, session string
}

func (g *gateway) as(credential string) *client {
	jar := accesstest.Must(cookiejar.New(nil))(g.t)
	return &client{gateway: g, http: &http.Client{Jar: jar, Timeout: rig.Patience}, credential: credential}
}

func (c *client) send(method, path, body string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if path == "/signin" {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if c.credential != "" {
		r.Header.Set("Authorization", "Bearer "+c.credential)
	}
	if c.session != "" {
		r.Header.Set("Mcp-Session-Id", c.session)
	}
	return c.http.Do(r)
}

func (c *client) expect(method, path, body string, status int) (http.Header, string) {
	c.t.Helper()
	response, err := c.send(method, path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	text := string(accesstest.Must(io.ReadAll(response.Body))(c.t))
	if response.StatusCode != status {
		c.t.Fatalf("%s %s: status %d, want %d: %.300s", method, path, response.StatusCode, status, text)
	}
	return response.Header, text
}

func (c *client) get(path string, status int) string {
	c.t.Helper()
	_, text := c.expect(http.MethodGet, path, "", status)
	return text
}

// agent is a client with an MCP session, an open stream and a held call.
type agent struct {
	*client
	approval     string
	stream, call chan string // each gets what was read, once its response has ended
}

func (g *gateway) agent(credential string) *agent {
	g.t.Helper()
	a := &agent{client: g.as(credential), stream: make(chan string, 1), call: make(chan string, 1)}
	header, _ := a.expect(http.MethodPost, "/mcp/shop", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, http.StatusOK)
	a.session = header.Get("Mcp-Session-Id")
	a.expect(http.MethodPost, "/mcp/shop", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, http.StatusAccepted)

	stream, err := a.send(http.MethodGet, "/mcp/shop", "") //nolint:bodyclose // readAll does
	if err != nil || stream.StatusCode != http.StatusOK {
		g.t.Fatalf("the stream did not open: %v, %v", stream, err)
	}
	go func() { a.stream <- readAll(stream, nil) }()

	pending := func() []struct{ ID string } {
		return rig.Lines[struct{ ID string }](g.t, g.home.Run("approvals", "list", "--json"))
	}
	before := len(pending())
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"change","arguments":{"n":%d}}}`, before)
	go func() { a.call <- readAll(a.send(http.MethodPost, "/mcp/shop", call)) }()
	testenv.Eventually(g.t, "the call is held", func() bool { return len(pending()) > before })
	for _, p := range pending() {
		a.approval = max(a.approval, p.ID)
	}
	return a
}

func readAll(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a stream may be broken off
	return string(text)
}

func (a *agent) await(what string, ended <-chan string) (text string) {
	a.t.Helper()
	select {
	case text = <-ended:
	case <-time.After(rig.Patience / 4): // sooner than the client gives up
		a.t.Fatalf("%s did not end", what)
	}
	return text
}

func (a *agent) expectShutOut() {
	a.t.Helper()
	a.await("the stream", a.stream)
	if text := a.await("the held call", a.call); strings.Contains(text, `"result"`) {
		a.t.Errorf("the held call got %s", text)
	}
}

// expectUntouched approves the held call, which must then run.
func (a *agent) expectUntouched() {
	a.t.Helper()
	a.home.Run("approvals", "approve", a.approval, "--yes")
	if text := a.await("the approved call", a.call); !strings.Contains(text, `"result"`) || strings.Contains(text, `"isError":true`) {
		a.t.Errorf("the approved call got %s", text)
	}
	if len(a.stream) > 0 {
		a.t.Error("the stream has ended")
	}
}

func expectText(t *testing.T, text, part string, want bool) {
	t.Helper()
	if strings.Contains(text, part) != want {
		t.Errorf("has %q: %t, want %t, in %.500s", part, !want, want, text)
	}
}

func TestTurningAuthOnShutsOutAnonymousCallers(t *testing.T) {
	t.Parallel()
	g := serve(t, "none")
	stays, leaves := g.agent(""), g.agent("")
	g.reload("none", "notify: false")
	stays.expectUntouched()
	expectText(t, g.as("").get("/metrics", http.StatusOK), `"shop"`, true)

	g.reload("keys", "")
	leaves.expectShutOut()
	for _, path := range []string{"/mcp/shop", "/mcp", "/api/v1/logs"} {
		leaves.get(path, http.StatusUnauthorized)
	}
	expectText(t, g.as("").get("/metrics", http.StatusOK), `"shop"`, false)
	expectText(t, g.as(g.key()).get("/metrics", http.StatusOK), `"shop"`, true)
	g.Stop()
	var outcomes []string
	for _, row := range g.home.Rows() {
		outcomes = append(outcomes, row.Tool+" "+row.Error)
	}
	if got := strings.Join(outcomes, ", "); got != "change , change cancelled" {
		t.Errorf("the rows are %q", got)
	}
}

func TestOnlyTokensOfADroppedIssuerOrAudienceAreShutOut(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const oldAudience, newAudience = accesstest.Audience, "https://new.example.com"
	first, second := accesstest.NewIssuer(t), accesstest.NewIssuer(t)
	token := func(issuer *accesstest.Issuer, audience ...string) string {
		return issuer.Token(t, map[string]any{"aud": audience, "scope": "read write logs"})
	}
	g := serve(t, "keys")
	byKey := g.agent(g.key())
	g.as("").get(metadata, http.StatusNotFound)

	g.reload(oidc(first, oldAudience, "default"), "")
	expectText(t, g.as("").get(metadata, http.StatusOK), first.URL, true)
	forOld, forBoth := g.agent(token(first, oldAudience)), g.agent(token(first, oldAudience, newAudience))

	// The keys at hand must do, after an unrelated reload and for a new audience.
	first.Down.Store(true)
	g.reload(oidc(first, oldAudience, "default"), "notify: false")
	forOld.get("/api/v1/logs", http.StatusOK)
	g.reload(oidc(first, newAudience, "default"), "")
	forOld.expectShutOut()
	forOld.get("/api/v1/logs", http.StatusUnauthorized)
	forBoth.expectUntouched()

	ofFirst := g.agent(token(first, newAudience))
	g.reload(oidc(second, newAudience, "default"), "")
	ofFirst.expectShutOut()
	header, _ := ofFirst.expect(http.MethodGet, "/mcp/shop", "", http.StatusUnauthorized)
	expectText(t, header.Get("WWW-Authenticate"), metadata, true)
	expectText(t, g.as("").get(metadata, http.StatusOK), second.URL, true)

	moved := g.agent(token(second, newAudience))
	g.reload(oidc(second, newAudience, "acme"), "")
	moved.expectShutOut()
	moved.get("/mcp/shop", http.StatusNotFound)

	g.reload(oidc(second, newAudience, "default"), "")
	stays, leaves := g.agent(token(second, newAudience)), g.agent(token(second, newAudience))
	g.reload("none", "")
	g.as("").get(metadata, http.StatusNotFound)
	g.as("").get("/api/v1/logs", http.StatusOK)
	stays.expectUntouched()

	g.reload("keys", "")
	leaves.expectShutOut()
	byKey.expectUntouched()
}

func TestDashboardTakesALinkOnlyWhileAuthIsOff(t *testing.T) {
	t.Parallel()
	g := serve(t, "none")
	links := func(n int) (found []string) {
		testenv.Eventually(t, "the link", func() bool {
			found = regexp.MustCompile(`/signin\?token=\w+`).FindAllString(g.Stderr(), -1)
			return len(found) == n
		})
		return found
	}
	byLink, byKey, form := g.as(""), g.as(""), "key="+g.key()
	byLink.get(links(1)[0], http.StatusOK)
	byKey.expect(http.MethodPost, "/signin", form, http.StatusUnauthorized)
	g.reload("none", "notify: false")
	byLink.get("/calls", http.StatusOK)

	g.reload("keys", "")
	byLink.get("/calls", http.StatusUnauthorized)
	byLink.get(links(1)[0], http.StatusUnauthorized)
	byKey.expect(http.MethodPost, "/signin", form, http.StatusOK)

	g.reload("none", "")
	byKey.get("/calls", http.StatusUnauthorized)
	byLink.get("/calls", http.StatusUnauthorized)
	byLink.get(links(2)[0], http.StatusUnauthorized)
	byLink.get(links(2)[1], http.StatusOK)
}

func TestAuthNoneIsRefusedOffLoopback(t *testing.T) {
	t.Parallel()
	g := serve(t, "keys", "--listen", "0.0.0.0:0")
	scraper := g.as(strings.Repeat("scrape", 6))
	more := "metrics_token: " + scraper.credential
	g.save("none", more)
	testenv.Eventually(t, "the refusal", func() bool { return strings.Contains(g.Stderr(), "the last good configuration stays") })
	expectText(t, g.Stderr(), `decklog.yaml: "auth: none" lets anyone call, so it works only on loopback`, true)
	g.as("").get("/api/v1/logs", http.StatusUnauthorized)
	scraper.get("/metrics", http.StatusUnauthorized) // nor does the rest of the file apply

	g.reload("keys", more)
	scraper.get("/metrics", http.StatusOK)
}

func TestWorkspaceOfAnAddedServerHasItsPolicyNoted(t *testing.T) {
	t.Parallel()
	g := serve(t, "keys")
	added := fmt.Sprintf("  bank: {command: [%q], workspace: acme}\n", g.home.Puppet()[0])
	for i, more := range []string{added, added + "notify: false"} {
		g.reload("keys", more)
		testenv.Eventually(t, "the policy's entry", func() bool {
			trail, _ := g.home.Command("--workspace", "acme", "audit", "export").Output() // at first there is no trail
			return strings.Count(string(trail), `"kind":"policy`) == i+1
		})
	}
}
