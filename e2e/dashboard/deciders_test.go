package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/store"
)

const (
	refundTool = `[{"name":"refund","description":"Refunds an order.\nIt cannot be <b>undone</b>.","annotations":{"destructiveHint":false},
"inputSchema":{"type":"object","properties":{"amount":{"type":"integer","description":"In cents"},"lines":{"items":{"$ref":"#/$defs/line"}},
"unused":{"description":"Not given"}},"$defs":{"line":{"properties":{"sku":{"description":"Stock number"}}}}}}]`

	approvalRules = `
servers:
  shop: {command: %s}
roles:
  finance: {scopes: [approve, logs, admin]}
rules:
  - {tool: [refund, fail, hang, change], approval: {wait: 5m}}
  - {tool: hang, timeout: 100ms}
  - {when: has(args.later), approval: {wait: 0s}}
  - {when: has(args.once), limit: {calls: 1, every: 1h}}
  - {name: large refunds, when: has(args.large), approval: {by: finance, count: 2, wait: 5m}}
`
)

type key struct{ ID, Secret string }

// office is a site with an agent, and three deciders: ana and bo of finance, and cy who can only approve.
type office struct {
	site
	agent   *agent
	keys    map[string]key
	changes string // the file to which the change tool adds its mark
}

func newOffice(t *testing.T) office {
	dir := t.TempDir()
	o := office{site: site{browser: newBrowser(t)}, keys: map[string]key{}, changes: filepath.Join(dir, "changes")}
	tools := filepath.Join(dir, "tools")
	must(t, os.WriteFile(tools, []byte(strings.NewReplacer(" ", `\u0020`, "\n", "").Replace(refundTool)), 0o600))
	command := accesstest.Must(json.Marshal(rig.NewHome(t, "").Puppet("-pages", tools, "-changes", o.changes)))(t)
	o.home = rig.NewHome(t, fmt.Sprintf(approvalRules, command))
	for name, grant := range map[string]string{"ana": "--role=finance", "bo": "--role=finance", "cy": "--scope=approve"} {
		o.newKey(name, grant)
	}
	o.url = o.home.Serve().URL()
	o.db = accesstest.Must(store.Open(o.home.Path("decklog.db")))(t)
	t.Cleanup(func() { must(t, o.db.Close()) })
	o.agent = o.newAgent("night-shift")
	o.signIn("ana")
	return o
}

func (o office) run(name string, test func(office)) {
	o.site.run(name, func(s site) {
		o.site = s
		test(o)
	})
}

func (o office) newKey(name, grant string) key {
	o.keys[name] = rig.Lines[key](o, o.home.Run("keys", "create", name, grant, "--only", "*", "--json"))[0]
	return o.keys[name]
}

func (o office) newAgent(name string) *agent {
	o.key = o.newKey(name, "--scope=read,write,send,destructive").Secret
	o.eventually("the gateway knows the key", func() bool {
		status, _ := o.api(name, http.MethodGet, "/approvals", "")
		return status != http.StatusUnauthorized
	})
	return o.connect("agent", "/mcp/shop")
}

// signIn posts the form as another tab would, and leaves the open page alone.
func (o office) signIn(name string) {
	o.Helper()
	if !strings.HasPrefix(evaluate[string](o.browser, `location.href`), o.url) {
		o.open(o.url + "/signin")
	}
	evaluate[int](o.browser, fmt.Sprintf(`var post = new XMLHttpRequest(); post.open("POST", "/signin", false);
		post.send(new URLSearchParams({key: %q, next: "/approvals"})); post.status`, o.keys[name].Secret))
}

// hold makes a call, and returns its approval.
func (o office) hold(tool, arguments string) approval.Approval {
	o.Helper()
	newest := func() approval.Approval {
		list := accesstest.Must(o.db.Approvals(o.Context(), approval.Filter{Workspace: "default", All: true, Limit: 1}))(o)
		return append(list, approval.Approval{})[0]
	}
	before := newest()
	if strings.Contains(arguments, `"later"`) { // which is answered at once
		o.call(o.agent, tool, arguments)
	} else {
		go func() { _, _ = o.agent.call(o.T, tool, arguments) }() // its approval says how it ended
	}
	o.eventually("the call is held", func() bool { return newest().ID != before.ID })
	return newest()
}

func (o office) review(a approval.Approval) { o.Helper(); o.open(o.url + "/approvals/" + a.ID) }

func (o office) now(a approval.Approval) approval.Approval {
	o.Helper()
	return accesstest.Must(o.db.Approval(o.Context(), "default", a.ID))(o)
}

// press submits a decision's form, wherever an update has moved its button.
func (o office) press(decision string) {
	o.Helper()
	_, err := chromedp.RunResponse(o.ctx, chromedp.Evaluate[chromedp.Void](`document.querySelector("button[value=`+decision+`]").click()`))
	must(o.T, err)
}

func (o office) lacks(text string) {
	o.Helper()
	if page := evaluate[string](o.browser, `document.body.innerText`); strings.Contains(page, text) {
		o.Errorf("the page has %q:\n%s", text, page)
	}
}

func (o office) stopsPolling() {
	o.Helper()
	o.eventually("the page stops polling", func() bool { return len(o.texts("[data-live]")) == 0 })
}

// fits checks the page on a phone and on a desktop. $SCREENSHOTS names a folder for pictures of both.
func (o office) fits(name string, texts ...string) {
	o.Helper()
	for _, width := range []int64{360, 1280} {
		o.do(chromedp.EmulateViewport(width, 800))
		o.shows(texts...)
		if evaluate[bool](o.browser, `[document.documentElement, ...document.querySelectorAll(".card")].some((e) => e.scrollWidth > e.clientWidth)`) {
			o.Errorf("%s overflows at %d pixels", name, width)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture := accesstest.Must(chromedp.Run(o.ctx, chromedp.FullScreenshot(100)))(o)
			must(o.T, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o600))
		}
	}
}

func answerOf(response *http.Response, err error) (status int, body string) {
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short one fails its check
	return response.StatusCode, string(text)
}

func (o office) api(name, method, path, body string) (status int, answer string) {
	request := accesstest.Must(http.NewRequestWithContext(o.Context(), method, o.url+"/api/v1"+path, strings.NewReader(body)))(o)
	request.Header.Set("Content-Type", "application/json")
	return answerOf((&http.Client{Transport: accesstest.Bearer(o.keys[name].Secret)}).Do(request))
}

// A channel decides, and returns whether that counted and what its decider was told.
type channel func(a approval.Approval, decision string) (counted bool, told string)

func (o office) byAPI(name string) channel {
	return func(a approval.Approval, decision string) (bool, string) {
		status, told := o.api(name, http.MethodPost, "/approvals/"+a.ID+"/"+decision, "")
		return status == http.StatusOK, told
	}
}

func (o office) byForm(name string) channel {
	client := &http.Client{Jar: accesstest.Must(cookiejar.New(nil))(o)}
	answerOf(client.PostForm(o.url+"/signin", url.Values{"key": {o.keys[name].Secret}}))
	return func(a approval.Approval, decision string) (bool, string) {
		status, told := answerOf(client.PostForm(o.url+"/approvals/"+a.ID, url.Values{"decision": {decision}, "digest": {string(a.Digest)}, "state": {"pending"}}))
		return status == http.StatusOK, told
	}
}

func (o office) byCommand(flags ...string) channel {
	return func(a approval.Approval, decision string) (bool, string) {
		args := append([]string{"approvals", decision, a.ID}, flags...)
		if decision == "approve" {
			args = append(args, "--yes")
		}
		told, err := o.home.Command(args...).CombinedOutput()
		return err == nil, string(told)
	}
}

func (o office) decide(by channel, a approval.Approval, decision string, counts bool, want string) {
	o.Helper()
	if counted, told := by(a, decision); counted != counts || !strings.Contains(told, want) {
		o.Fatalf("to %s: counted is %v, want %v and %q in %s", decision, counted, counts, want, told)
	}
}

func (o office) runsOf(mark string) int {
	marks, _ := os.ReadFile(o.changes) // there is none before the first
	return bytes.Count(marks, []byte(mark+"\n"))
}
