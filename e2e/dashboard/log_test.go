package dashboard

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/testenv"
)

func TestTheLogPages(t *testing.T) {
	s := newSite(t)
	s.run("a caller's row opens only its calls", callersRow)
	s.run("a run reads as a story", runStory)
	s.run("a long run has pages", longRun)
	s.run("filters take what the list shows", filtersTakeWhatIsShown)
	s.run("search takes pasted text", searchTakesPastedText)
	s.run("a full last page offers no other", fullLastPage)
	s.run("a range agrees with summary", rangeAgreesWithSummary)
	s.run("a call's health link holds the call", healthLink)
	s.run("right-to-left text", rightToLeft)
	s.run("a Persian name is found", persianName)
	s.run("a timeline says what it may lack", incompleteTimeline)
	s.run("long words on a phone", longWords)
	s.run("the live tail agrees with logs --follow", liveTail)
	s.run("the audit page", auditPages)
}

func liveTail(s site) {
	var followed testenv.Buffer
	follow := s.home.Command("logs", "--follow", "--json", "--limit", "0", "--client", "tailed")
	follow.Stdout = &followed
	must(s.T, follow.Start())
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }() // it ends only so
	s.visit("/calls", "client", "tailed", "live", "1")

	slow, giveUp := context.WithCancel(s.Context())
	defer giveUp()
	a := s.connect("tailed", "/mcp/shop")
	go func() { _, _ = a.CallTool(slow, &mcp.CallToolParams{Name: "hang"}) }() // it is cancelled
	s.eventually("the slow call has begun", func() bool { _, err := os.Stat(s.hung); return err == nil })
	const burst = 1100
	s.store(burst, calllog.Row{Client: "tailed"})
	s.store(3, calllog.Row{Client: "another"})
	s.eventually("the burst is shown", func() bool { return len(s.listed()) == burst })
	giveUp()
	s.eventually("the slow call is shown and followed", func() bool {
		return len(s.listed()) == burst+1 && strings.Count(followed.String(), "\n") == burst+1
	})
	s.has("tbody tr:first-child .what b", "hang")
	var want []string
	for _, r := range slices.Backward(rig.Lines[rig.Row](s, []byte(followed.String()))) {
		want = append(want, r.ID)
	}
	if !slices.Equal(s.listed(), want) {
		s.Error("the page and the command list different calls, or in another order")
	}
}

func rangeAgreesWithSummary(s site) {
	for name, length := range map[string]time.Duration{"1h": time.Hour, "24h": 24 * time.Hour, "7d": 7 * 24 * time.Hour} {
		tool, start := "edge_"+name, time.Now().Add(-length)
		s.store(500, calllog.Row{Server: "edge", Tool: tool, Time: start.Add(-2 * time.Second), Error: call.Timeout, Duration: time.Hour})
		// Refusals and a wait for approval count for both, and 1.97s is low in its bin.
		s.store(40, calllog.Row{Server: "edge", Tool: tool, Time: start.Add(time.Minute), Error: call.Denied, Duration: 250 * time.Microsecond})
		s.store(10, calllog.Row{Server: "edge", Tool: tool, Duration: 1970 * time.Millisecond, Run: time.Millisecond})
		s.visit("/", "range", name)
		s.has(`tr:has([href*="`+tool+`"]) .num`, "50", "80%", "250µs", "1.97s")
		summary := strings.Join(strings.Fields(string(s.home.Run("summary", "--since", name, "--tool", tool))), " ")
		if !strings.Contains(summary, tool+" 50 40 250µs 1.97s 1.97s") {
			s.Errorf("summary says %s", summary)
		}
	}
}

func rightToLeft(s site) {
	const body = `{"שם":"שלום עולם","note":"مرحبا بالعالم"`
	for _, padding := range []int{0, 40 << 10} { // a long body is not coloured
		arguments := redact.Stored([]byte(body + `,"pad":"` + strings.Repeat("x", padding) + `"}`))
		s.visit("/calls/" + s.store(1, calllog.Row{Arguments: arguments})[0].ID)
		// From left to right: a name comes before its value, and the last word of each text is leftmost.
		for _, pieces := range []string{`["שם", "עולם", "ום", "של"]`, `["note", "بالعالم", "مرحبا"]`} {
			lefts := evaluate[[]float64](s.browser, pieces+`.map((piece) => {
				const nodes = document.createTreeWalker(document.querySelector("#arguments pre"), NodeFilter.SHOW_TEXT), range = new Range();
				while (nodes.nextNode() && !nodes.currentNode.data.includes(piece));
				const at = nodes.currentNode.data.indexOf(piece);
				range.setStart(nodes.currentNode, at), range.setEnd(nodes.currentNode, at + piece.length);
				return range.getBoundingClientRect().left;
			})`)
			if !slices.IsSorted(lefts) {
				s.Errorf("%s are drawn at %v", pieces, lefts)
			}
		}
	}
}

func persianName(s site) {
	s.call(s.connect("persian", "/mcp/shop"), persianTool, `{}`)
	rows := append(s.stored("persian", 1), s.store(1, calllog.Row{Tool: strings.ReplaceAll(persianTool, "\u200c", "")})...) // as it used to be stored
	s.search(persianTool)
	s.lists(rows...)
	s.has("#call-"+rows[0].ID+" b", persianTool)
	if listed := string(s.home.Run("logs", "--tool", persianTool)); !strings.Contains(listed, persianTool) || !strings.Contains(listed, rows[1].ID) {
		s.Errorf("logs lists %s", listed)
	}
}

func longWords(s site) {
	long := func(word string) string { return strings.Repeat(word+"_", 64/(len(word)+1)) }
	row := s.store(1, calllog.Row{
		Server: "billing", Tool: "charge_card", Effect: call.Write, Run: time.Second, Error: call.UpstreamUnavailable, ToolCode: long("declined"), Rule: long("rule"),
		Target: long("target"), User: long("user"), Client: long("client"), RunID: long("run"), Project: "/" + long("project"), Records: []string{"file:/" + long("file")},
	})[0]
	defer s.do(chromedp.EmulateViewport(1280, 900))
	for _, width := range []int64{360, 1000} {
		s.do(chromedp.EmulateViewport(width, 740))
		for _, path := range []string{"/calls?server=billing", "/tool?server=billing&name=charge_card", "/calls/" + row.ID, "/runs", "/run?id=" + row.RunID, "/record?id=" + row.Records[0]} {
			s.open(s.url + path)
			if spilt := evaluate[[]string](s.browser, `[...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.className)`); len(spilt) > 0 {
				s.Errorf("%s at %d px: %q are too wide", path, width, spilt)
			}
			if evaluate[bool](s.browser, `[...document.querySelectorAll("b")].some((e) => e.innerText === "charge_card" && e.getClientRects().length > 1)`) {
				s.Errorf("%s at %d px: the tool's name is squeezed", path, width)
			}
		}
	}
}

func searchTakesPastedText(s site) {
	result := s.call(s.connect("pasted", "/mcp/shop"), "echo", `{"path":"/srv/.env"}`)
	row, message := s.stored("pasted", 1)[0], result.Content[0].(*mcp.TextContent).Text
	traceparent := "00-" + row.TraceID + "-00f067aa0ba902b7-01"
	for _, text := range []string{row.ID + ")", `"` + row.ID + `"`, message, traceparent} {
		if s.search(text); text == traceparent {
			s.lists(row)
		} else {
			s.has(".crumbs .id", row.ID)
		}
		if shown := string(s.home.Run("show", text)); !strings.Contains(shown, row.ID) {
			s.Errorf("show %q gives %s", text, shown)
		}
	}
	s.search("srv/.ENV")
	s.lists(row)
	s.search("`" + row.RunID + "`")
	s.has(".crumbs .id", row.RunID)
}

func callersRow(s site) {
	for client, shown := range map[string]string{"editor": "editor", "terminal": "terminal", "": "%28none%29"} {
		rows := s.store(2, calllog.Row{User: "ada", Client: client})
		s.store(1, calllog.Row{Client: client})
		s.visit("/")
		s.open(evaluate[string](s.browser, `document.querySelector("#callers [href*='key=ada'][href*='client=`+shown+`']").href`))
		s.lists(rows...)
	}
}

func filtersTakeWhatIsShown(s site) {
	a := s.connect("filtered", "/mcp/shop")
	s.call(a, "echo", `{"sku":"quince-41"}`)
	s.call(a, "fail", `{}`)
	made := s.stored("filtered", 2)
	old := s.store(1, calllog.Row{Client: "filtered", User: "grace", RunID: "nightly", Project: "/srv/depot", Time: time.Now().Add(-time.Hour)})[0]
	s.visit("/calls", "client", "filtered")
	shown := func(r *calllog.Row, part string) string { return s.texts("#call-" + r.ID + " " + part)[0] }
	for _, c := range []struct {
		filter, value string
		want          []*calllog.Row
	}{
		{"key", shown(made[0], ".who span"), made},
		{"since", shown(made[0], ".when"), made},
		{"status", shown(made[0], ".how"), []*calllog.Row{made[0], old}},
		{"status", "failed", made[1:]},
		{"run", shown(old, ".run a"), []*calllog.Row{old}},
		{"project", shown(old, ".run .under"), []*calllog.Row{old}},
		{"grep", "QUINCE", made[:1]},
	} {
		s.visit("/calls", "client", "filtered")
		s.submit("[name="+c.filter+"]", c.value)
		s.lists(c.want...)
		if got := rig.Lines[rig.Row](s, s.home.Run("logs", "--json", "--client", "filtered", "--"+c.filter, c.value)); len(got) != len(c.want) {
			s.Errorf("logs --%s %s lists %d calls, want %d", c.filter, c.value, len(got), len(c.want))
		}
	}
}

func fullLastPage(s site) {
	s.store(50, calllog.Row{Server: "fifty", Records: []string{"order:50"}})
	for _, path := range []string{"/calls?server=fifty", "/record?id=order:50"} {
		s.open(s.url + path)
		s.has("[rel=next]")
	}
	oldest := s.store(1, calllog.Row{Server: "fifty", Time: time.Now().Add(-time.Minute)})
	s.visit("/calls", "server", "fifty")
	s.follow("[rel=next]")
	s.lists(oldest...)
}

func healthLink(s site) {
	old := s.store(1, calllog.Row{Server: "quiet", Error: call.Timeout, Time: time.Now().Add(-50 * time.Hour)})[0]
	s.visit("/tool", "server", "quiet", "name", old.Tool)
	s.lists(old)
	s.store(1, calllog.Row{Server: "quiet"})
	s.visit("/calls/" + old.ID)
	s.follow(".heading .button")
	s.lists(old)
}

func incompleteTimeline(s site) {
	bulk := s.store(1, calllog.Row{Records: []string{"ticket:1"}, Warnings: []call.Code{call.TooManyRecords}})[0]
	s.store(1, calllog.Row{Records: []string{"ticket:2"}})
	for _, path := range []string{"/record?id=", "/calls?record=", "/runs?record="} {
		s.open(s.url + path + "ticket:1")
		s.has("[role=note]")
		s.open(s.url + path + "ticket:2")
		s.shows("This timeline may be incomplete")
		s.follow("[role=note]")
		s.has(".crumbs .id", bulk.ID)
	}
}

func runStory(s site) {
	a := s.connect("coder", "/mcp/shop/careful")
	propose := func(arguments string) string {
		return s.call(a, "propose", `{"tool":"change","arguments":`+arguments+`}`).StructuredContent.(map[string]any)["approval_id"].(string)
	}
	for i := range 3 {
		s.call(a, "echo", fmt.Sprintf(`{"path":"/srv/shop/%d.go"}`, i))
	}
	s.call(a, "echo", `{"path":"/srv/shop/.env"}`)
	propose(`{"path":"/srv/shop/never.go"}`)
	approval := propose(`{"sql":"DELETE FROM invoices"}`)
	s.home.Run("approvals", "approve", approval, "--yes")
	s.call(a, "apply", `{"approval_id":"`+approval+`"}`)
	rows := s.stored("coder", 7)

	s.follow(`nav [href="/runs"]`)
	s.submit("[name=client]", "coder")
	s.has("#runs td.num:not(:last-child)", "7", "1", "1")
	s.follow("#runs .row")
	s.shows("7 calls · 1 change · 1 failed · by night-shift")
	const proposal = "change proposal on shop · rule profile careful · nothing ran"
	s.has(".timeline summary, .timeline p:first-child", "3 reads: echo ×3", "echo denied on shop · rule keep the keys",
		proposal, proposal, "change write on shop · rule profile careful")
	s.has(".changed .target", "DELETE invoices")
	s.has(".touched li", "/srv/shop/0.go 1 read", "/srv/shop/1.go 1 read", "/srv/shop/2.go 1 read", "invoices 1 change")
	s.has(".reads li a")
	s.do(chromedp.Click(chromedp.CSS(".reads summary")))
	s.has(".reads li a", "echo", "echo", "echo")
	s.follow(`#story [href*="changes=1"]`)
	s.lists(rows[6])

	s.visit("/calls", "run", rows[0].RunID)
	s.has(".tag.change", "write")
	s.shows("DELETE invoices", "night-shift", "rule keep the keys", rows[0].RunID)
	s.visit("/calls/" + rows[3].ID)
	s.shows("/srv/shop/.env", "night-shift", "keep the keys", rows[0].RunID)
	s.visit("/calls/" + rows[4].ID)
	s.shows("only proposed a call to change")
}

func longRun(s site) {
	like := calllog.Row{RunID: "long/run?", Client: "marathon", Project: "/srv/depot", Time: time.Now().Add(-time.Minute)}
	reads := s.store(500, like)
	like.Time, like.Effect, like.Tool, like.Records = time.Now(), call.Write, "edit_file", []string{"file:/srv/depot/main.go", "file:/srv/depot2/x"}
	change := s.store(1, like)
	s.visit("/runs", "project", "/srv/depot/")
	s.follow("#runs .row")
	s.lists(reads...)
	s.has(".touched li", "/srv/depot2/x 1 change", "main.go 1 change")
	s.follow("[rel=next]")
	s.lists(change...)
	s.has("[rel=next]")
}
