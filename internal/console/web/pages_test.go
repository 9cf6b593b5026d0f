package web

import (
	"database/sql"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.Body.String(), -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func calls(n int, tool string, code call.Code) []*calllog.Row {
	rows := make([]*calllog.Row, n)
	for i := range rows {
		rows[i] = &calllog.Row{Workspace: "a", Server: "shop", Tool: tool, User: "ada", Error: code, Duration: time.Millisecond}
	}
	return rows
}

func TestOverviewLeadsToTheFailingToolAndItsCalls(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		const odd = "a/b?c&d" // a name that an address must not take apart
		s.store(slices.Concat(calls(40, "fine", ""), calls(20, "fine", call.InvalidArguments),
			calls(15, odd, ""), calls(5, odd, call.Timeout), calls(3, "new", ""))...)
		p := s.signedInAs("a", call.ScopeLogs)
		for _, span := range spans {
			page := p.get("/?range="+span.Name).is(http.StatusOK, "is failing: 25% timed out.", "too few calls", "33% had invalid arguments", "<strong>83</strong>")
			page.lacks("NaN")
			tools := page.all(`class="row" href="(/tool[^"]*)"`)
			if names := page.all(`href="/tool[^"]*"><b>([^<]*)`); !slices.Equal(names, []string{odd, "new", "fine"}) {
				t.Fatalf("the tools are in the order %q", names)
			}
			tool := p.get(tools[0]).is(http.StatusOK, "−75", "timeout 10m", "the tool may still have run")
			byCode := p.get(tool.all(`class="row tag bad" href="([^"]*)"`)[0]).is(http.StatusOK)
			if recent, listed := tool.all(`id="(call-\w+)"`), byCode.all(`id="(call-\w+)"`); len(recent) != 5 || !slices.Equal(recent, listed) {
				t.Errorf("the tool lists %q, and its link %q", recent, listed)
			}
		}
		p.get("/?range=2h").is(http.StatusBadRequest)
		p.get("/tool?name=gone").is(http.StatusOK, "No calls of this tool")
	})
}

func TestAQuietLogWidensTheRange(t *testing.T) {
	s := newSite(t, "")
	s.store(&calllog.Row{Workspace: "a", Tool: "list", Time: time.Now().Add(-72 * time.Hour)})
	p := s.signedInAs("a", call.ScopeLogs)
	p.get("/").is(http.StatusOK, "<strong>1</strong> in the last 7 days")
	p.get("/?range=1h").is(http.StatusOK, "No calls in the last hour", "3 days ago").lacks("decklog run")
	s.signedInAs("b", call.ScopeLogs).get("/?range=1h").is(http.StatusOK, "No calls yet", "decklog run")
}

func TestCallsKeepTheirFiltersFromPageToPage(t *testing.T) {
	s := newSite(t, "")
	s.store(slices.Concat(calls(pageRows+7, "refund", call.Denied), calls(9, "refund", ""))...)
	p := s.signedInAs("a", call.ScopeLogs)
	p.get("/calls?since=&tool=refund&failed=1&key=").leadsTo("/calls?failed=1&tool=refund")
	first := p.get("/calls?failed=1&tool=refund&key=ada").is(http.StatusOK, `name="key" value="ada"`)
	for _, filter := range calllog.Params() {
		first.is(http.StatusOK, `name="`+filter.Name+`"`)
	}
	second := p.get(first.all(`rel="next" href="([^"]*)"`)[0]).is(http.StatusOK)
	if n := len(second.all(`id="(call-\w+)"`)); n != 7 {
		t.Errorf("the second page has %d calls, want 7", n)
	}
	p.get("/calls?since=soon").is(http.StatusBadRequest, "since: ", `value="soon"`)
	p.get("/calls?cursor=x").is(http.StatusBadRequest)
	p.get("/calls?tool=none").is(http.StatusOK, "No call matches")
}

func TestSearch(t *testing.T) {
	s := newSite(t, "")
	row := &calllog.Row{Workspace: "a", Server: "shop", Tool: "refund", Error: call.Timeout, TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", Records: []string{"order:7"}}
	s.store(row)
	p, held := s.signedInAs("a", call.AllScopes), s.hold("a", "ada", `{}`)
	for typed, want := range map[string]string{
		" " + strings.ToLower(row.ID): "/calls/" + row.ID, row.TraceID: "/calls?trace=" + row.TraceID,
		"order:7": "/record?id=order%3A7", "7": "/record?id=7", held.ID: "/approvals/" + held.ID, held.Call: "/approvals/" + held.ID,
		"refund": "/calls?tool=refund", "shop": "/calls?server=shop", "timeout": "/calls?error=timeout",
		row.ID + ")": "/calls/" + row.ID, "Ask for " + held.ID + ". (decklog call id: " + row.ID + ")": "/calls/" + row.ID,
		"traceparent: 00-" + row.TraceID + "-00f067aa0ba902b7-01": "/calls?trace=" + row.TraceID,
		"`" + held.ID + "`": "/approvals/" + held.ID, `"order:7",`: "/record?id=order%3A7", "EFUN": "/calls?grep=EFUN",
	} {
		p.get(link("/search", "q", typed)).leadsTo(want)
		p.get(want).is(http.StatusOK, "refund")
	}
	for _, typed := range []string{"8", "a\x00\xff"} {
		p.get(link("/search", "q", typed)).leadsTo(link("/record", "id", typed))
		p.get(link("/record", "id", typed)).is(http.StatusOK, "Nothing found")
	}
}

func TestARunIsFoundByItsCallersName(t *testing.T) {
	s, rows := newSite(t, ""), calls(3, "refund", "")
	rows[0].RunID, rows[1].RunID, rows[2].RunID = "nightly@K1", "both@K1", "both@K2"
	s.store(rows...)
	p := s.signedInAs("a", call.ScopeLogs)
	for _, path := range []string{"/calls?run=nightly", "/calls?run=nightly&live=1&after=0", "/runs?run=nightly", "/run?id=nightly"} {
		p.get(path).is(http.StatusOK, "nightly@K1").lacks("both@")
	}
	p.get("/search?q=nightly").leadsTo("/run?id=nightly%40K1")
	p.get("/search?q=both").leadsTo("/runs?run=both")
	p.get("/run?id=both").leadsTo("/runs?run=both")
	p.get("/runs?run=both").is(http.StatusBadRequest, "several keys have a run of this name")
	s.signedInAs("b", call.ScopeLogs).get("/run?id=nightly").is(http.StatusNotFound)
}

func TestARunListsATableOnce(t *testing.T) {
	s := newSite(t, "")
	s.store(&calllog.Row{Workspace: "a", Tool: "query", RunID: "r", Target: "SELECT", Records: []string{"table:public.invoices", "table:invoices", "table:orders"}})
	page := s.signedInAs("a", call.ScopeLogs).get("/run?id=r").is(http.StatusOK)
	if got := page.all(`href="/record[^"]*"><code>([^<]*)`); !slices.Equal(got, []string{"orders", "public.invoices"}) {
		t.Errorf("the tables are %q", got)
	}
}

func TestAHeldCallLeadsToItsApproval(t *testing.T) {
	s := newSite(t, "")
	held := s.hold("a", "ada", `{}`)
	s.signedInAs("a", call.AllScopes).get("/calls/" + held.Call).leadsTo("/approvals/" + held.ID)
	s.signedInAs("a", call.ScopeLogs).get("/calls/" + held.Call).is(http.StatusNotFound).lacks(held.ID)
	s.signedInAs("b", call.AllScopes).get("/calls/" + held.Call).is(http.StatusNotFound).lacks(held.ID)
}

func TestAuditVerifiesAndSigns(t *testing.T) {
	s := newSite(t, "")
	p := s.signedInAs("a", call.ScopeAdmin) // its key is the first entry
	grow := func(n int) {
		must(t, storetest.Append(t.Context(), s.engine.Store, "a", slices.Repeat([]audit.Event{{Kind: audit.Paused}}, n)...))
	}
	grow(pageRows)
	p.get("/audit").is(http.StatusOK, "All 51 entries link up", "/audit?from=1")
	p.get("/audit?from=1").is(http.StatusOK, "key created").lacks("paused")

	public, err := audit.ReadPublicKey(p.get("/audit/audit.pub").Body)
	must(t, err)
	if checkpoint, err := public.ReadCheckpoint(p.get("/audit/checkpoint.txt").Body); err != nil || checkpoint.Size != 51 {
		t.Errorf("got %+v, %v", checkpoint, err)
	}
	grow(verifiedUnasked)
	p.get("/audit").is(http.StatusOK, "Verify now").lacks("link up")
	p.get("/audit?verify=1").is(http.StatusOK, "All 5,051 entries link up")
}

func TestAuditShowsABrokenChain(t *testing.T) {
	location := storetest.SQLite(t)
	s := newSite(t, location)
	p := s.signedInAs("a", call.ScopeAdmin)
	db, err := sql.Open("sqlite", location+"?_pragma=busy_timeout(10000)")
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`DROP TRIGGER audit_entries_no_update; UPDATE audit_entries SET entry = 'x'`)
	must(t, err)
	p.get("/audit").is(http.StatusOK, ">broken<", "entry 1 cannot be read", "unreadable")
	p.get("/audit/checkpoint.txt").is(http.StatusConflict)
}

func TestTokensHoldTheWholeBody(t *testing.T) {
	for _, body := range []string{
		`{"a":[1,-2.50e3,true,null,{},[]],"b:":"\",:"}`, `null`, `"x"`, `{"cut`, `{"a":1,"a":2}`,
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000), `["` + strings.Repeat("x", maxColoured) + `"]`,
	} {
		var shown strings.Builder
		for _, token := range tokens([]byte(body)) {
			shown.WriteString(token.Text)
		}
		if got := strings.Join(strings.Fields(shown.String()), ""); got != body || shown.Len() > 4*len(body) {
			t.Errorf("%.40s is shown as %d bytes: %.40s", body, shown.Len(), got)
		}
	}
}
