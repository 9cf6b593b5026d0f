package rehearse

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
)

func suggest(t testing.TB, log Log) string {
	t.Helper()
	yaml, _, err := Suggest(log)
	if err != nil {
		t.Fatal(err)
	}
	return yaml
}

// series is n calls of a tool, some seconds apart.
func series(n, apart int, name toolName, effect call.Effect) (rows []*calllog.Row) {
	for i := range n {
		rows = append(rows, madeCall(i*apart, func(r *calllog.Row) { r.Server, r.Tool, r.Effect = name.server, name.tool, effect }))
	}
	return rows
}

func pinned(tool string, effect call.Effect, at time.Time) admission.Tool {
	d := admission.Definition{Name: tool, Effect: effect}
	return admission.Tool{Server: "shop", Seen: d, Pinned: admission.Pin(d), PinnedAt: at}
}

func TestSuggestions(t *testing.T) {
	refund, getOrder := toolName{"shop", "refund"}, toolName{"shop", "getOrder"}
	slow := func(run time.Duration) *calllog.Row { return madeCall(500, func(r *calllog.Row) { r.Run = run }) }
	withTools := func(rows []*calllog.Row, tools ...admission.Tool) Log {
		log := logOf(rows...)
		log.Tools = tools
		return log
	}
	for name, c := range map[string]struct {
		log        Log
		has, lacks string
	}{
		"19 calls are too few":        {logOf(series(19, 1, refund, call.Write)...), "# No limit: that takes 20 calls.", "- server"},
		"20 are enough":               {logOf(series(20, 1, refund, call.Write)...), "{calls: 40, per: key, every: 1m}  # one caller's busiest minute had 20 calls", "1h"},
		"a day gives an hourly one":   {logOf(series(1000, 100, refund, call.Write)...), "{calls: 75, per: key, every: 1h}", "approval"},
		"reads have no limit":         {logOf(series(20, 1, refund, call.Read)...), "timeout: 5s  # 20 answered: median 1s, p95 1s, slowest 1s", "limit"},
		"an outlier still fits":       {logOf(append(series(40, 1, refund, call.Write), slow(21*time.Second))...), "timeout: 45s", "No timeout"},
		"one call past the default":   {logOf(slow(11 * time.Minute)), "timeout: 45m", "No timeout"},
		"a preset that stops nothing": {logOf(madeCall(0, with(`{"sql":"SELECT 1"}`))), "\n  - sql-read-only  # it looked at 1 call,", "git-safe"},
		"a preset that would have": {
			logOf(madeCall(0, with(`{"command":"ls[cut]"}`)), madeCall(1, with(`{"command":"git push -f"}`))),
			"\n  # - git-safe  # it would have stopped 1 call that succeeded and perhaps 1 more, such as 1\n", "\n  - git-safe"},
		"a guess": {logOf(series(20, 1, getOrder, call.Destructive)...), "\n  \"shop/getOrder\": {effect: read}  # a guess", "limit"},
		"no guess against a server that annotates": {
			withTools(series(20, 1, getOrder, call.Destructive), pinned("other", call.Read, epoch)), `# "shop/getOrder": {effect: read}`, "(read)"},
		"a configured effect is kept": {
			withTools(series(1, 1, refund, call.Read), pinned("refund", call.Destructive, epoch)), `"shop/refund": {effect: read}`, "approval"},
		"an outdated effect is not": {
			withTools(series(1, 1, refund, call.Read), pinned("refund", call.Destructive, epoch.Add(time.Hour))), "#   approval: true", "effect: read"},
	} {
		yaml := suggest(t, c.log)
		if compiled(t, yaml); !strings.Contains(yaml, c.has) || strings.Contains(yaml, c.lacks) {
			t.Errorf("%s: want %q and no %q in\n%s", name, c.has, c.lacks, yaml)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	t.Setenv("V", "x")
	var names []toolName
	for _, text := range []string{
		"*", "get_?", "[a-z]", "a[", "a,b", "{a}", "${V}", "$${V}", "a/b", "a|b", "^a", `a\b`, `"a"`, "it's", "a: b", "a #b", "- a", "!a", "&a",
		"true", "null", "7", " a", "주문 조회", "a\nenforce: false", "a\u2028rules: []", "a\u0085b", "a\x1b[2J", "\ufdd0a\ufdd1", "😀",
	} {
		names = append(names, toolName{"shop", text}, toolName{text, "tool"}, toolName{"bare", "send " + text})
	}
	var rows []*calllog.Row
	for _, name := range names {
		rows = append(rows, series(20, 1, name, call.Destructive)...)
	}
	yaml := suggest(t, logOf(rows...))
	rules, approvals, _ := strings.Cut(yaml, "wait for a person.\n")
	cfg, suggested := compiled(t, yaml)
	_, approving := compiled(t, rules+"\n"+strings.ReplaceAll("\n"+approvals, "\n  # ", "\n  "))
	if cfg.Advisory || len(cfg.Rules) != len(names) || strings.ContainsAny(yaml, "\x1b\u2028\u0085") {
		t.Fatalf("%d rules for %d tools in\n%s", len(cfg.Rules), len(names), yaml)
	}
	for _, name := range names {
		c := policy.Call{Server: name.server, Tool: name.tool}
		if d := suggested.Decide(c); len(d.Limits) != 1 || d.Timeout != leastTimeout || d.Approval != nil || approving.Decide(c).Approval == nil {
			t.Errorf("%q: got %+v", name, d)
		}
	}
	for _, other := range []toolName{{"shop", "x"}, {"shop", "get_a"}, {"x", "tool"}, {"a", "b"}, {"bare", "send x"}} {
		d := approving.Decide(policy.Call{Server: other.server, Tool: other.tool})
		if len(d.Limits) > 0 || d.Approval != nil || approving.Tool(other.server, other.tool).Effect != "" {
			t.Errorf("%q is covered by what was meant for another tool", other)
		}
	}
}

func TestGuessEffect(t *testing.T) {
	for name, want := range map[string]call.Effect{
		"list_orders": call.Read, "getUser": call.Read, "search-docs": call.Read, "slack.postMessage": call.Send, "add_note": call.Write,
		"get_and_delete": call.Destructive, "write_file": call.Destructive, "find_or_create": call.Write,
		"slack_list_channels": call.Read, "list_pop": call.Destructive, "search_and_read": call.Read,
		"empty_list": "", "slack_mark_read": "", "find_then_approve": "", "create_and_submit": "", "approve_and_notify": "", "get_and": "",
		"mark_as_read": "", "get_and_lock": "", "getaway": "", "query": "", "": "",
	} {
		if got, _ := guessEffect(toolName{"my-slack", name}); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestBudgetRestsOnCallsThatRan(t *testing.T) {
	const rule = "limit: {sum: args.amount, max: 400, every: 1d}  # one caller's busiest day came to 200.00"
	for _, c := range []struct {
		refused, amount int
		margin          string
	}{{1, 90_000, "\n    "}, {4, 50, "\n    "}, {30, 50, "\n  #   "}} {
		var rows []*calllog.Row
		for i := range c.refused {
			rows = append(rows, madeCall(i, with(`{"amount":`+strconv.Itoa(c.amount)+`}`), stoppedBy(call.RateLimited)))
		}
		for i := range 20 {
			rows = append(rows, madeCall(100+i, with(`{"amount":10}`)))
		}
		yaml := suggest(t, logOf(rows...))
		if broken := replay(t, logOf(rows...), yaml, func(*calllog.Row, Finding) {}).Broken; broken > 0 || !strings.Contains(yaml, c.margin+rule) {
			t.Errorf("%d refused calls of %d: %d broken, under\n%s", c.refused, c.amount, broken, yaml)
		}
	}
}
