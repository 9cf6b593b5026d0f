package dashboard

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/mcpsdk"
)

const (
	markedTool  = `<img src=x class=injected>`
	markedValue = `</pre><b class=injected>bold</b>`

	config = `
tools:
  "*": {keep: [note]}
rules:
  - tool: "<*"
    approval: {wait: 5m}
`
)

// agent calls a guarded server that shares the dashboard's home.
type agent struct {
	*mcp.ClientSession
	runs atomic.Int32
}

func newAgent(t *testing.T, home *rig.Home) *agent {
	a, server := &agent{}, mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"refund", markedTool} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"order_id":{"type":"integer"}}}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				a.runs.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
			})
	}
	guard, err := decklog.Open(t.Context(), decklog.Options{Home: home.Dir})
	must(t, err)
	t.Cleanup(func() { must(t, guard.Close()) })
	mcpsdk.Install(server, guard)
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverEnd, nil)
	must(t, err)
	a.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), clientEnd, nil)
	must(t, err)
	t.Cleanup(func() { a.Close() })
	return a
}

func (a *agent) call(t *testing.T, tool, arguments string) (*mcp.CallToolResult, error) {
	return a.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
}

func TestAnOperatorInABrowser(t *testing.T) {
	b, home := newBrowser(t), rig.NewHome(t, config)
	agent := newAgent(t, home)
	link := rig.Listen(t, home.Command("ui", "--listen", "127.0.0.1:0")).URL()
	site, _, _ := strings.Cut(link, "/signin")

	t.Log("signs in by the link, which leads once to the address that was shared")
	const shared = "/calls?failed=1&grep=a%3Bb+%D8%A8"
	b.open(site + shared)
	b.shows("Open the link")
	for _, want := range []string{shared, "/"} {
		b.open(link)
		if got := evaluate[string](b, `location.href + document.cookie`); got != site+want {
			t.Errorf("the address and the readable cookies are %q, want %q", got, want)
		}
	}
	b.shows("Overview", "No calls yet")

	t.Log("sees a failed call arrive, and finds it by the id that the agent was given")
	b.follow(`nav a[href="/calls"]`)
	b.follow("#tail")
	failed, err := agent.call(t, "refund", `{"order_id":"seven"}`)
	must(t, err)
	id := failed.Meta["decklog/call"].(map[string]any)["id"].(string)
	b.comesToShow("invalid_arguments")
	b.load(chromedp.KeyEvent("/\b" + id + "\r")) // unlike a keyboard, the driver also types a key that was handled
	b.shows(id, "refund", "do not fit the tool's schema", `"order_id": "seven"`)

	t.Log("approves a held call and sees it run, while markup stays text")
	staysText := func(texts ...string) {
		t.Helper()
		if b.shows(texts...); evaluate[int](b, `document.querySelectorAll(".injected").length`) != 0 {
			t.Fatalf("markup took effect on %s", evaluate[string](b, `location.href`))
		}
	}
	b.follow(`nav a[href="/approvals"]`)
	answered := make(chan bool, 1)
	go func() {
		result, err := agent.call(t, markedTool, `{"order_id":7,"note":"`+markedValue+`"}`)
		answered <- err == nil && !result.IsError
	}()
	b.comesToShow("Waiting for a decision")
	staysText(markedTool)
	b.open(site + evaluate[string](b, `document.querySelector(".waiting a").pathname`)) // the list may be redrawn under a click
	staysText(markedTool, markedValue)
	b.do(chromedp.SendKeys(chromedp.CSS(`[name=reason]`), "checked\r")) // Enter decides nothing
	if agent.runs.Load() != 0 {
		t.Fatal("the tool ran before it was approved")
	}
	b.follow(`button[value=approve]`)
	b.comesToShow("The call ran and succeeded")
	if !<-answered || agent.runs.Load() != 1 {
		t.Fatalf("the tool ran %d times, or the agent got an error", agent.runs.Load())
	}
	b.follow("#ran")
	staysText(markedTool, markedValue, "Approved by", "approved", "checked")
	b.follow(".heading .button")
	staysText(markedTool, "need approval")
	b.follow(`nav a[href="/approvals"]`)
	evaluate[bool](b, `document.querySelector("a.row").focus(); document.activeElement.href += "/gone"; true`)
	testenv.Eventually(t, "the keyboard keeps its place though its link has gone", func() bool {
		return evaluate[bool](b, `document.activeElement.matches("a.row:not([href$=gone])")`)
	})

	t.Log("reads every page on a phone")
	b.do(chromedp.EmulateViewport(360, 740))
	for _, path := range []string{"/", "/calls", "/calls/" + id, "/tool?server=shop&name=refund", "/record?id=order:7", "/approvals", "/audit"} {
		if b.open(site + path); strings.Contains(path, "refund") || strings.Contains(path, id) {
			b.shows("invalid")
		} else {
			staysText(markedTool)
		}
		if evaluate[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
			t.Errorf("%s is wider than a phone", path)
		}
	}
	if evaluate[bool](b, `document.body.append(Object.assign(document.createElement("script"), {text: "ran = true"})); "ran" in window`) {
		t.Error("the content policy lets an inline script run")
	}

	t.Log("signs in to the gateway with a key, until that is revoked")
	key := rig.Lines[struct{ ID, Secret string }](t, home.Run("keys", "create", "operator", "--scope", "logs", "--json"))[0]
	gateway := home.Serve().URL()
	b.open(gateway + "/calls?failed=1&live=1")
	b.load(chromedp.SendKeys(chromedp.CSS("#key"), key.Secret+"\r"))
	b.shows("invalid_arguments", "signed in as operator")
	home.Run("keys", "revoke", key.ID)
	testenv.Eventually(t, "the open page asks for a key", func() bool {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`)) // it fails while the page changes
		return strings.Contains(text, "revoked")
	})
}

func fetch(t *testing.T, client *http.Client, address, host string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	request.Host = host
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestLoopbackNeedsASignInAndItsOwnHost(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"ui", "serve"} {
		site, _, _ := strings.Cut(rig.Listen(t, rig.NewHome(t, "auth: none").WithStore().Command(command, "--listen", "127.0.0.1:0")).URL(), "/signin")
		for host, want := range map[string]int{"localhost": http.StatusUnauthorized, "rebound.example": http.StatusForbidden} {
			if status, _ := fetch(t, http.DefaultClient, site+"/calls", host); status != want {
				t.Errorf("%s as %s: got %d, want %d", command, host, status, want)
			}
		}
	}
}

func TestDemoHasCallsAndAHeldOne(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	link := rig.Listen(t, rig.NewHome(t, "").Command("demo", "--ui")).URL()
	jar, err := cookiejar.New(nil)
	must(t, err)
	for _, want := range []string{"<b>charge_card</b>", "had invalid arguments", `aria-label="1 waiting"`} {
		testenv.Eventually(t, "the overview has "+want, func() bool {
			_, page := fetch(t, &http.Client{Jar: jar}, link, "")
			return strings.Contains(page, want)
		})
	}
}
