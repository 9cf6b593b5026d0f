package dashboard

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/oauth2"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store/storetest"
)

// passIssuer goes through those of the issuer's pages that come up.
func (b browser) passIssuer(issuer, login string) {
	b.Helper()
	for range 3 {
		if evaluate[string](b, `location.origin`) != issuer {
			return
		}
		if evaluate[bool](b, `!!document.querySelector("[name=login]")`) {
			b.do(chromedp.SendKeys(chromedp.CSS("[name=login]"), login), chromedp.SendKeys(chromedp.CSS("[name=password]"), rand.Text()))
		}
		b.follow("button[type=submit]")
	}
	b.shows("an end to the issuer's pages")
}

func TestABrowserSignsOnThroughTwoNodes(t *testing.T) {
	t.Parallel()
	b, database, secret := newBrowser(t), storetest.Postgres(t), rand.Text()
	var nodes [2]*url.URL
	var turn atomic.Int64
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		node, fixed := map[string]int64{"/signin/oidc": 0, "/signin/callback": 1}[r.In.URL.Path]
		if !fixed {
			node = turn.Add(1) % 2
		}
		r.SetURL(nodes[node])
		r.Out.Host = r.In.Host
	}})
	front := "http://" + balancer.Listener.Addr().String()
	issuer, keyFile := startIssuer(t, "signon.mjs", front, "CLIENT_SECRET="+secret), filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(keyFile, []byte(rand.Text()+rand.Text()), 0o600))
	var home *rig.Home
	for i := range nodes {
		home = rig.NewHome(t, fmt.Sprintf(`
store: %q
key_file: %q
auth: {oidc: {issuer: %q, audience: %q, client_id: dashboard, client_secret: %s}}
roles:
  staff: {groups: staff, scopes: [read, write]}
  finance: {groups: finance, scopes: [approve, logs]}
servers: {shop: {command: [%q]}}
rules: [{tool: change, approval: {wait: 0s}}]
`, database, keyFile, issuer, front, secret, rig.NewHome(t, "").Puppet()[0]))
		nodes[i] = accesstest.Must(url.Parse(home.Serve().URL()))(t)
	}
	balancer.Start()
	defer balancer.Close()
	defer balancer.CloseClientConnections()

	// Ada lets her agent in, and it asks for a change.
	client, verifier := oauth2.Config{
		ClientID: "agent", RedirectURL: front + "/healthz", Scopes: []string{"read", "write"},
		Endpoint: oauth2.Endpoint{AuthURL: issuer + "/auth", TokenURL: issuer + "/token", AuthStyle: oauth2.AuthStyleInParams},
	}, oauth2.GenerateVerifier()
	b.open(client.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", front)))
	b.passIssuer(issuer, "ada")
	code := evaluate[string](b, `new URLSearchParams(location.search).get("code")`)
	agent := visitor{bearer: accesstest.Must(client.Exchange(t.Context(), code, oauth2.VerifierOption(verifier)))(t).AccessToken}
	change := func() (int, string) { return agent.send(t, "POST "+front+"/mcp/shop", toolCall("change", "{}")) }
	if _, answer := change(); !strings.Contains(answer, "approval_pending") {
		t.Fatalf("the agent got %s", answer)
	}
	if status, _ := agent.send(t, "GET "+front+"/api/v1/approvals", ""); status != http.StatusForbidden {
		t.Errorf("her agent's token gets %d for approvals", status)
	}
	page := "/approvals/" + rig.Lines[struct{ ID string }](t, home.Run("approvals", "list", "--json"))[0].ID

	b.open(front + page)
	b.follow("#signon")
	b.passIssuer(issuer, "ada")
	b.shows("signed in as ada@example.com")
	if at := evaluate[string](b, `location.pathname`); at != page {
		t.Fatalf("she came back to %s", at)
	}
	evaluate[bool](b, `document.querySelector("[value=approve]").disabled = false`)
	b.follow("[value=approve]")
	if _, answer := change(); !strings.Contains(answer, "approval_pending") {
		t.Fatalf("she approved her own agent's call: %s", answer)
	}

	home.Run("people", "block", "ada@example.com")
	for _, node := range nodes {
		b.eventually("the node refuses her agent", func() bool {
			status, _ := agent.send(t, "POST "+node.String()+"/mcp/shop", toolCall("echo", "{}"))
			return status == http.StatusForbidden
		})
	}
	b.open(front + page)
	b.shows("blocked")
	home.Run("people", "unblock", "ada")

	b.follow("#signon")
	b.passIssuer(issuer, "eve")
	b.shows("you have no role")
	b.follow("#signon")
	b.passIssuer(issuer, "bob")
	b.shows("signed in as bob@example.com", "ada@example.com")
	b.follow("[value=approve]")
	b.eventually("the call runs", func() bool {
		status, answer := change()
		return status == http.StatusOK && !strings.Contains(answer, `"isError":true`)
	})
	if listed := home.Run("audit", "list"); !bytes.Contains(listed, []byte("bob@example.com (bob)")) {
		t.Errorf("the trail's list lacks his name:\n%s", listed)
	}
	b.eventually("her calls are found by her name", func() bool {
		return bytes.Contains(home.Run("logs", "--key", "ada@example.com"), []byte("ada@example.com"))
	})
	if kept := append(home.Run("export"), home.Run("audit", "export")...); bytes.Contains(kept, []byte("@example.com")) {
		t.Errorf("rows or entries hold a name:\n%s", kept)
	}
	b.follow(".signout button")
	b.shows("Sign in with single sign-on")
}
