package stdio_test

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
)

func TestOnlyForwardedCallsCountInArrivalOrder(t *testing.T) {
	w := connect(t, setup{config: "rules: [{tool: delete, limit: {calls: 3, per: session}}]"})
	w.refuses(0, "delete", "[]", "invalid_arguments")
	burst := []string{toolCall(1, "delete", "{}"), toolCall(2, "delete", "{}"), toolCall(3, "delete", "{}"), toolCall(4, "delete", "{}")}

	setPaused(t, w, true)
	w.client.send(burst...)
	for range burst {
		w.client.expect(`"error":"paused"`)
	}
	w.runs(5, "get", "{}")

	setPaused(t, w, false)
	w.client.send(burst...)
	w.client.expect(`"id":4`, "rate limit", `"error":"rate_limited"`)
	for _, line := range burst[:3] {
		w.server.expect(line)
	}
	w.quiet()
}

func TestARulesNameIsShownWhereverItStopsACall(t *testing.T) {
	w := connect(t, setup{config: `
use: [{preset: git-safe, approval: {wait: 1ms}}, sql-read-only]
rules: [{name: one look, tool: get, limit: {calls: 1}}]`})
	w.runs(0, "get", "{}")
	for i, c := range []struct{ tool, arguments, code, rule string }{
		{"get", "{}", "rate_limited", "one look"},
		{"delete", `{"sql":"DELETE FROM a"}`, "denied", "sql-read-only"},
		{"delete", `{"command":"git push -f"}`, "approval_pending", "git-safe"},
	} {
		if got := w.refuses(1+i, c.tool, c.arguments, c.code); !strings.Contains(got, "(Rule: "+c.rule+")") {
			t.Errorf("got %s", got)
		}
	}
	rows := w.expectRows("get ok", "get rate_limited", "delete denied", "delete approval_pending")
	got := []string{rows[1].Rule, rows[2].Rule, rows[3].Rule, w.expectTrail(rows[3], "approval_opened")[0].Rule}
	if !slices.Equal(got, []string{"one look", "sql-read-only", "git-safe", "git-safe"}) {
		t.Errorf("the rows and the trail have %q", got)
	}
}

func TestTheBuiltInLimitStopsALoop(t *testing.T) {
	w := connect(t, setup{})
	w.offer(deleteTool, `{"name":"plain"}`)
	for id := range 60 {
		w.runs(id, "delete", "{}")
		w.runs(id, "plain", "{}")
	}
	if got := w.refuses(60, "delete", "{}", "rate_limited"); !strings.Contains(got, "retry_after_ms") {
		t.Errorf("got %s", got)
	}
	w.runs(60, "plain", "{}") // it never said that it is destructive
}

func TestALimitPerKeyOutlivesTheProcess(t *testing.T) {
	s := setup{home: home.Home{Dir: t.TempDir()}, config: "rules: [{limit: {calls: 2, per: key, every: 1h}}]"}
	first := connect(t, s)
	first.runs(1, "get", "{}")
	first.stop()
	w := connect(t, s)
	w.runs(1, "delete", "{}")
	if got := w.refuses(2, "get", "{}", "rate_limited"); !strings.Contains(got, "Retry in") {
		t.Errorf("got %s", got)
	}
}

func TestRulesThatAreNotEnforcedOnlyWarn(t *testing.T) {
	w := connect(t, setup{config: "enforce: false\nrules: [{deny: No.}, {limit: {calls: 1, per: session}}]"})
	w.runs(1, "get", "{}")
	w.runs(2, "get", "{}")
	w.expectRows("get ok denied", "get ok denied rate_limited")
}

func TestARoundIsFreeOnlyIfWeRelayedItsState(t *testing.T) {
	w := connect(t, setup{config: "rules: [{limit: {calls: 1, per: session}}]"})
	again := func(arguments, state string) string {
		return fmt.Sprintf(`%s,"requestState":%q,"inputResponses":{},"_meta":{%s}`, arguments, state, modernMeta)
	}
	w.passes(w.client, toolCall(1, "delete", `{"id":1},"_meta":{`+modernMeta+`}`))
	w.passes(w.server, result(1, `{"resultType":"input_required","requestState":"s1"}`))
	w.refuses(2, "delete", again(`{"id":1}`, "made up"), "rate_limited")
	w.refuses(3, "delete", again(`{"id":2}`, "s1"), "rate_limited")
	w.runs(4, "delete", again(`{"id":1}`, "s1"))
	w.refuses(5, "delete", again(`{"id":1}`, "s1"), "rate_limited")
	if rows := w.rows(); rows[0].ResultType != "input_required" || rows[3].Continues != rows[0].ID {
		t.Errorf("the rounds are %s and %s", rows[0].AppendJSON(nil, false), rows[3].AppendJSON(nil, false))
	}
}

func TestATaskIsRecordedAsStarted(t *testing.T) {
	w := connect(t, setup{})
	w.passes(w.client, toolCall(1, "delete", `{},"task":{}`))
	w.passes(w.server, result(1, `{"task":{"taskId":"t9","status":"working"}}`))
	row := w.rows()[0]
	if row.ResultType != "task" || !slices.Contains(row.Records, "task:t9") {
		t.Errorf("the row is %s", row.AppendJSON(nil, false))
	}
	w.expectTrail(row, "intent", "outcome unknown")
}

func TestAChangedConfigurationAppliesAndABadOneLiftsNothing(t *testing.T) {
	w := connect(t, setup{config: "notify: auto\n"})
	w.runs(1, "delete", "{}")
	w.configure("rules:\n  - {tool: delete, when: args.id > 5, deny: Ask finance.}\n")
	testenv.Eventually(t, "the file applies", func() bool { return strings.Contains(w.stderr.String(), "in force") })
	w.runs(2, "delete", `{"id":5}`)
	w.refuses(3, "delete", `{"id":6}`, "denied")
	w.configure("rulez: []\n")
	testenv.Eventually(t, "the fault is reported", func() bool { return strings.Contains(w.stderr.String(), "rulez") })
	w.refuses(4, "delete", `{}`, "denied")
}

func TestNoChangeWithoutARecord(t *testing.T) {
	const rules = "rules: [{tool: get, limit: {calls: 2, per: key, every: 1h}}]"
	check := func(t *testing.T, w *wiring) {
		w.refuses(1, "delete", "{}", "audit_unavailable")
		w.runs(2, "get", "{}")
		w.runs(3, "get", "{}")
		w.refuses(4, "get", "{}", "rate_limited") // counted in the home
		w.quiet()
	}
	t.Run("a damaged store", func(t *testing.T) {
		t.Parallel()
		h := home.Home{Dir: t.TempDir()}
		must(t, os.WriteFile(h.Database(), []byte(strings.Repeat("not a database", 1000)), 0o600))
		check(t, connect(t, setup{home: h, config: rules, storeFails: true}))
	})
	t.Run("a locked store", func(t *testing.T) {
		t.Parallel()
		w := connect(t, setup{config: rules})
		w.runs(0, "delete", "{}")
		db, err := sql.Open("sqlite", w.home.Database()+"?_txlock=immediate&_pragma=busy_timeout(30000)")
		must(t, err)
		defer db.Close()
		lock, err := db.Begin()
		must(t, err)
		check(t, w)
		must(t, lock.Rollback())
		w.runs(5, "delete", "{}")
		w.expectRows("delete ok", "delete audit_unavailable", "get ok", "get ok", "get rate_limited", "delete ok")
	})
}

func TestAUsedUpLimitStaysSoWhileTheStoreIsLocked(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const rules = "rules: [{tool: get, limit: {calls: 2, every: 1h}}]"
	w := connect(t, setup{config: rules})
	w.runs(1, "get", "{}")
	db, err := sql.Open("sqlite", w.home.Database()+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	must(t, err)
	defer db.Close()
	lock, err := db.Begin()
	must(t, err)
	w.runs(2, "get", "{}")
	w.refuses(3, "get", "{}", "rate_limited")
	reconnected := connect(t, setup{home: w.home, config: rules})
	reconnected.refuses(1, "get", "{}", "rate_limited")
	must(t, lock.Rollback())
	w.runs(4, "delete", "{}")
	w.refuses(5, "get", "{}", "rate_limited")
}
