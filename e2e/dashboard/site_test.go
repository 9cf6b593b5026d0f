package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const persianTool = "ثبت\u200cنام"

// site is a gateway with its dashboard open in a browser. Cases share it, and
// keep apart by their servers, tools and clients.
type site struct {
	browser
	home     *rig.Home
	url, key string
	db       *store.Store
	hung     string // the file that the hang tool writes
}

func newSite(t *testing.T) site {
	s, dir := site{browser: newBrowser(t)}, t.TempDir()
	s.hung = filepath.Join(dir, "hung")
	tools := filepath.Join(dir, "tools")
	must(t, os.WriteFile(tools, []byte(`[{"name":"`+persianTool+`","inputSchema":{"type":"object"}}]`), 0o600))
	command, err := json.Marshal(rig.NewHome(t, "").Puppet("-pages", tools, "-hung", s.hung))
	must(t, err)
	s.home = rig.NewHome(t, fmt.Sprintf(`
servers:
  shop:
    command: %s
    profiles: {careful: {propose: true}}
rules:
  - {name: keep the keys, when: 'has(args.path) && args.path.endsWith(".env")', deny: Leave it.}
`, command))
	s.key = rig.Lines[struct{ Secret string }](t, s.home.Run("keys", "create", "night-shift", "--scope", "read,write,send,destructive,logs", "--only", "*", "--json"))[0].Secret
	s.url = s.home.Serve().URL()
	s.db = accesstest.Must(store.Open(s.home.Path("decklog.db")))(t)
	t.Cleanup(func() { must(t, s.db.Close()) })
	s.open(s.url + "/calls")
	s.load(chromedp.SendKeys(chromedp.CSS("#key"), s.key+"\r"))
	return s
}

func (s site) run(name string, test func(site)) {
	s.Run(name, func(t *testing.T) {
		s.T = t
		test(s)
	})
}

// visit opens a path with parameters, given as names and values.
func (s site) visit(path string, pairs ...string) {
	s.Helper()
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	s.open(s.url + path + "?" + query.Encode())
}

// submit fills in one field and sends its form.
func (s site) submit(selector, value string) {
	s.Helper()
	evaluate[string](s.browser, fmt.Sprintf(`var field = document.querySelector(%q); field.value = %q`, selector, value))
	s.load(chromedp.Click(chromedp.CSS(`form:has(` + selector + `) .primary`)))
}

func (s site) search(text string) {
	s.Helper()
	evaluate[string](s.browser, fmt.Sprintf(`document.querySelector("#search").value = %q`, text))
	s.load(chromedp.SendKeys(chromedp.CSS("#search"), "\r"))
}

func (s site) texts(selector string) []string {
	s.Helper()
	return evaluate[[]string](s.browser, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, " ").trim())`, selector))
}

func (s site) has(selector string, want ...string) {
	s.Helper()
	if got := s.texts(selector); !slices.Equal(got, want) {
		s.Errorf("%s at %s: got %q, want %q", selector, evaluate[string](s.browser, `location.href`), got, want)
	}
}

// listed is the ids of the calls on the page.
func (s site) listed() []string {
	s.Helper()
	return evaluate[[]string](s.browser, `[...document.querySelectorAll("[id^=call-]")].map((e) => e.id.slice(5))`)
}

func (s site) lists(want ...*calllog.Row) {
	s.Helper()
	var ids []string
	for _, r := range want {
		ids = append(ids, r.ID)
	}
	if got := s.listed(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(ids))) {
		s.Errorf("%s lists %d calls, want %d others: %q", evaluate[string](s.browser, `location.href`), len(got), len(ids), s.texts("main"))
	}
}

// store puts n calls like this one in the log, for those that no client could make now.
func (s site) store(n int, like calllog.Row) (rows []*calllog.Row) {
	s.Helper()
	like.Workspace, like.Source, like.Effect = "default", calllog.MCP, cmp.Or(like.Effect, call.Read)
	like.Time, like.Tool = cmp.Or(like.Time, time.Now()), cmp.Or(like.Tool, "list")
	for range n {
		r := like
		r.ID = call.NewID(r.Time)
		rows = append(rows, &r)
	}
	must(s.T, s.db.InsertCalls(s.Context(), "default", rows))
	return rows
}

// stored waits for the gateway to store n calls of a client.
func (s site) stored(client string, n int) (rows []*calllog.Row) {
	s.Helper()
	s.eventually("the calls are stored", func() bool {
		rows = accesstest.Must(s.db.Calls(s.Context(), calllog.Filter{Workspace: "default", Client: client}, store.Page{OldestFirst: true}))(s)
		return len(rows) == n
	})
	return rows
}

// connect starts a run of a client, through the gateway.
func (s site) connect(client, path string) *agent {
	s.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: s.url + path, HTTPClient: &http.Client{Transport: accesstest.Bearer(s.key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: client}, nil).Connect(context.Background(), transport, nil)
	must(s.T, err)
	s.Cleanup(func() { session.Close() })
	return &agent{ClientSession: session}
}

func (s site) call(a *agent, tool, arguments string) *mcp.CallToolResult {
	s.Helper()
	return accesstest.Must(a.call(s.T, tool, arguments))(s)
}
