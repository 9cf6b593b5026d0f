//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// siteLimits are those of what a gateway serves besides tools.
var siteLimits = []limit[*gateway]{
	{
		name: "body", below: 16<<10 - 2, above: 160 * mib, want: [2]string{"200", "413"},
		try: denying(func(n int) string { return "{" + strings.Repeat(" ", n) + "}" }), setup: held,
	},
	{
		name: "reason", below: 500, above: 8000, want: [2]string{"200", "400"},
		try: denying(func(n int) string { return `{"reason":"` + strings.Repeat("é", n) + `"}` }), setup: held,
	},
	{
		name: "URL", below: 8000, above: 60_000, want: [2]string{"200", "414"},
		try: func(_ *run, g *gateway, n int) string {
			return g.at("/api/v1/logs?tool="+strings.Repeat("a", n)).exchange(http.MethodGet, "").outcome()
		},
	},
	{
		name: "page", below: 99, above: 1_000_000_000, want: [2]string{"99", "100"},
		try: func(r *run, g *gateway, n int) string {
			inParallel(200, 8, func(int) { r.use(g.visitor, "echo", `{}`) })
			r.storedRows(200)
			var page struct{ Items []struct{} }
			ok(r.t, json.Unmarshal([]byte(g.at(fmt.Sprint("/api/v1/logs?limit=", n)).exchange(http.MethodGet, "").body), &page))
			return fmt.Sprint(len(page.Items))
		},
	},
	{name: "open requests of a key", above: 193, longBelow: 192, longAbove: 2560, want: [2]string{"192 404", "192 404, %d 503"}, try: openDecisions},
	{
		name: "seconds for a body", above: 100, longBelow: 8, waits: true, want: [2]string{"100 404", "100 408"},
		try: notBefore(10*time.Second, slowDecisions),
	},
	{
		name: "series of a workspace", below: 500, above: 501, longAbove: 19_000, want: [2]string{"500 named, 0 other", "500 named, 1 other"},
		sized: func(n int) setup { return manyTools(1, n) }, try: func(r *run, g *gateway, n int) string { return r.series(g, 1, n) },
	},
	{
		name: "workspaces of 500 series", above: 5, longBelow: 4, longAbove: 80, want: [2]string{"2000 named, 0 other", "2000 named, %d other"},
		setup: manyTools(80, 500), try: func(r *run, g *gateway, n int) string { return r.series(g, n, 500) },
	},
	{
		name: "workspaces with series", below: 200, above: 201, longAbove: 2000, want: [2]string{"200 named, 0 other", "200 named, 1 other"},
		setup: manyTools(2000, 1), try: func(r *run, g *gateway, n int) string { return r.series(g, n, 1) },
	},
	{
		name: "callers on the dashboard", below: 200, above: 202, longAbove: 19_000, want: [2]string{"200", "201"}, // with (other)
		setup: manyTools(0, 1), try: overview(true),
	},
	{
		name: "tools on the dashboard", below: 1000, above: 1002, longAbove: 19_000, want: [2]string{"1000", "1001"},
		sized: func(n int) setup { return manyTools(0, ifLong(19_000, n)) }, try: overview(false),
	},
	{
		name: "rows in the journal", below: 120_000, above: 200_000, want: [2]string{"all stored", "the rest refused"},
		setup: setup{remote: true}, try: backlog,
		notInCI: "the limit is a fixed 1 GiB, which takes 100 s of processor time to fill twice; calllog's own tests pass a smaller one",
	},
	{name: "incidents", below: 99, above: 110, longAbove: 1000, waits: true, want: [2]string{"99", "100"}, setup: held, try: incidents},
}

func TestSiteLimits(t *testing.T) {
	t.Parallel()
	tryLimits(t, siteLimits, cappedGateway)
}

var held = setup{oauth: true, remote: true, rule: "{tool: fail, approval: {wait: 1ms}}"}

func (g *gateway) at(path string) visitor {
	v := g.visitor
	v.path, v.session = path, ""
	return v
}

// denying has a call held, and denies it with a body.
func denying(body func(n int) string) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, n int) string {
		a, _ := r.subjects(g, 1)[0].send(r.request("fail", `{}`))
		return g.at("/api/v1/approvals/"+a.Result.Meta.Call.ApprovalID+"/deny").exchange(http.MethodPost, body(n)).outcome()
	}
}

const denyNothing = "/api/v1/approvals/00000000000000000000000000/deny"

// slowDecisions sends 100, each of which takes some seconds.
func slowDecisions(r *run, g *gateway, seconds int) string {
	var got tally
	inParallel(100, 100, func(int) {
		body := lateEnd(r.t, "{}", time.Duration(seconds)*time.Second)
		got.add(readReply(g.at(denyNothing).request(http.MethodPost, body)).outcome(), 1)
	})
	return got.String()
}

// openDecisions sends no body until each of n requests is refused or asked for its own.
func openDecisions(_ *run, g *gateway, n int) string {
	var got tally
	var undecided sync.WaitGroup
	undecided.Add(n)
	v := g.at(denyNothing)
	v.client = &http.Client{Transport: expecting{&http.Transport{ExpectContinueTimeout: rig.Patience}}, Timeout: rig.Patience}
	inParallel(n, n, func(int) {
		decided := sync.OnceFunc(undecided.Done)
		defer decided()
		body := io.MultiReader(onRead(func() { decided(); undecided.Wait() }), strings.NewReader("{}"))
		got.add(readReply(v.request(http.MethodPost, body)).outcome(), 1)
	})
	return got.String()
}

type expecting struct{ http.RoundTripper }

func (e expecting) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Expect", "100-continue")
	return e.RoundTripper.RoundTrip(r)
}

// onRead is an empty reader that calls a function.
type onRead func()

func (f onRead) Read([]byte) (int, error) { f(); return 0, io.EOF }

var metricsToken = strings.Repeat("m", 32)

// manyTools gives each workspace the tools t0, t1 and so on.
func manyTools(workspaces, tools int) setup {
	return setup{
		remote: true, oauth: true, workspaces: workspaces, config: "metrics_token: " + metricsToken,
		pages: "[" + repeat(tools, `{"name":"t%d","annotations":{"readOnlyHint":true},`+anyInput+`}`) + "]",
	}
}

// series calls each tool of each workspace, and counts the histograms.
func (r *run) series(g *gateway, workspaces, tools int) string {
	for w := range workspaces {
		v := g.at(fmt.Sprint("/mcp/w", w))
		v.key = r.issuer.Token(r.t, map[string]any{"org": fmt.Sprint("w", w)})
		inParallel(tools, 8, func(i int) { r.use(v, fmt.Sprint("t", i), `{}`) })
	}
	scraper, named, other := g.at("/metrics"), 0, 0
	scraper.key = metricsToken
	for line := range strings.Lines(scraper.exchange(http.MethodGet, "").body) {
		switch {
		case !strings.HasPrefix(line, "decklog_tool_call_duration_seconds_count"):
		case strings.Contains(line, "(other)"):
			other++
		default:
			named++
		}
	}
	return fmt.Sprint(named, " named, ", other, " other")
}

// overview has n tools called, or one tool by n callers, and says how many the page tells apart.
func overview(callers bool) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, n int) string {
		if callers {
			visitors := r.subjects(g, n)
			inParallel(n, 8, func(i int) { r.use(visitors[i], "t0", `{}`) })
		} else {
			inParallel(n, 8, func(i int) { r.use(g.visitor, fmt.Sprint("t", i), `{}`) })
		}
		r.storedRows(n)
		jar, err := cookiejar.New(nil)
		ok(r.t, err)
		page := readReply((&http.Client{Jar: jar}).PostForm(g.URL()+"/signin", url.Values{"key": {g.key}}))
		if count := regexp.MustCompile(`the (?:worst|busiest) \d+ of (\d+)`).FindStringSubmatch(page.body); count != nil {
			return count[1]
		}
		return page.outcome() + " with no count"
	}
}

// incidents has n calls held, and counts the alerts that fire before one is
// resolved. That takes a later check, so none that was due is still to come.
func incidents(r *run, g *gateway, n int) string {
	messages := make(chan string, 2*n)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, message *http.Request) {
		body, _ := io.ReadAll(message.Body) // one that is cut short is not counted
		messages <- string(body)
	}))
	r.t.Cleanup(webhook.Close)
	r.askApproval(r.subjects(g, 50), n)
	file, err := os.OpenFile(r.Path("decklog.yaml"), os.O_APPEND|os.O_WRONLY, 0)
	ok(r.t, err)
	_, err = fmt.Fprintf(file, "alerts: [{name: waiting, approval_pending: 1s, webhook: %q}]\n", webhook.URL)
	ok(r.t, errors.Join(err, file.Close()))
	fired := map[string]bool{} // by approval, since a message may come twice
	for {
		select {
		case message := <-messages:
			if strings.Contains(message, "alert.resolved") {
				return fmt.Sprint(len(fired))
			}
			_, id, _ := strings.Cut(message, "waiting for approval ")
			id, _, _ = strings.Cut(id, ".")
			fired[id] = true
			if len(fired) == min(n, 100) {
				g.at("/api/v1/approvals/"+id+"/deny").exchange(http.MethodPost, "{}")
			}
		case <-time.After(rig.Patience):
			return fmt.Sprint(len(fired), ", and then silence")
		}
	}
}

func (r *run) metric(g *gateway, name string) int {
	_, rest, _ := strings.Cut(g.at("/metrics").exchange(http.MethodGet, "").body, "\n"+name+" ")
	var value float64
	_, err := fmt.Sscan(rest, &value)
	ok(r.t, err)
	return int(value)
}

// backlog makes n calls, with rows of 8 KB, while the store is locked.
func backlog(r *run, g *gateway, n int) string {
	unlock := r.lockDatabase()
	full := "{" + repeat(8, `"k%d":"`+strings.Repeat("many words", 46)+`"`) + "}" // none long enough to be cut
	inParallel(n, 8, func(int) { r.use(g.visitor, "echo", full) })
	if size := r.metric(g, "decklog_journal_bytes") / mib; size < 900 || size > 1024+64 { // memory holds 5,000 rows more
		r.t.Errorf("the backlog has %d MiB", size)
	}
	unlock()
	testenv.Eventually(r.t, "the backlog is stored", func() bool {
		time.Sleep(100 * time.Millisecond)
		return r.metric(g, "decklog_queued_rows") == 0
	})
	var summary struct{ Echo struct{ Calls, Failed int } }
	ok(r.t, json.Unmarshal(r.Run("summary", "--json"), &summary))
	stored, lost := summary.Echo.Calls, r.metric(g, "decklog_rows_lost_total")
	switch {
	case stored+lost != n:
		return fmt.Sprint(stored, " stored, ", lost, " lost")
	case summary.Echo.Failed > 0:
		return "the rest refused"
	}
	return "all stored"
}
