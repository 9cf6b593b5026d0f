package rehearse

import (
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

func inRun(run, tool string, effect call.Effect) func(*calllog.Row) {
	return func(r *calllog.Row) { r.RunID, r.Tool, r.Effect = run, tool, effect }
}

func TestReplayOfBudgetsAndMarks(t *testing.T) {
	amount := func(second int, text string) *calllog.Row { return madeCall(second, with(`{"amount":`+text+`}`)) }
	failed := func(r *calllog.Row) { r.Error = call.ToolError }
	test, deploy := inRun("a", "test", call.Read), inRun("a", "deploy", call.Write)
	for rules, c := range map[string]struct {
		rows []*calllog.Row
		want []Verdict
	}{
		"{limit: {sum: args.amount, max: 0.3, every: 1m}}": {
			[]*calllog.Row{amount(0, "0.1"), amount(2, "0.21"), amount(4, "0.2"), amount(6, `"0"`), amount(61, "0.1"), amount(200, `"[redacted]"`), amount(202, "0.1")},
			[]Verdict{Allowed, Refused, Allowed, Refused, Allowed, Undecided, Undecided},
		},
		"{tool: test, mark: tested}, {tool: deploy, unless_after: tested, deny: true}": {
			[]*calllog.Row{madeCall(0, test, failed), madeCall(2, deploy), madeCall(4, test), madeCall(6, deploy), madeCall(8, inRun("b", "deploy", call.Write))},
			[]Verdict{Allowed, Refused, Allowed, Allowed, Refused},
		},
	} {
		var got []Verdict
		replay(t, logOf(c.rows...), "rules: ["+rules+"]", func(_ *calllog.Row, f Finding) { got = append(got, f.Verdict) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", rules, got, c.want)
		}
	}
}

func TestSuggestedBudgetAndTrifecta(t *testing.T) {
	rows := []*calllog.Row{madeCall(0, inRun("a", "fetch", call.Read), with(`{"url":"https://a.example"}`)), madeCall(1, inRun("a", "get_customer", call.Read))}
	for i := range 20 {
		rows = append(rows, madeCall(2+i, with(`{"amount":10.5}`)))
	}
	has := func(want string) {
		t.Helper()
		if got := suggest(t, logOf(rows...)); !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
	has("\n    limit: {sum: args.amount, max: 450, every: 1d}  # one caller's busiest day came to 210.00")
	has("\n  - trifecta  # it looked at 1 call")
	rows = append(rows, madeCall(30), madeCall(31, inRun("a", "send_mail", call.Send)))
	has("#   limit: {sum: args.amount, max: 450, every: 1d}")
	has("# - trifecta  # it would have stopped 1 call that succeeded, such as 31")
}

func TestReplayOfAResumedConversation(t *testing.T) {
	hooked := func(second int, run, session, tool string, effect call.Effect, arguments string) *calllog.Row {
		return madeCall(second, inRun(run, tool, effect), with(arguments), func(r *calllog.Row) { r.Source, r.Session = calllog.Hook, session })
	}
	const push = `{"command":"git push"}`
	log := logOf(
		hooked(0, "a", "s1", "WebFetch", call.Read, `{}`),
		hooked(2, "b", "s2", "Bash", call.Destructive, push),
		hooked(4, "c", "s1", "Bash", call.Destructive, `{"command":"make"}`),
		hooked(6, "c", "s1", "Bash", call.Destructive, push),
	)
	var got []Verdict
	replay(t, log, "rules: [{tool: WebFetch, mark: web}, {effect: send, after: web, deny: true}]", func(_ *calllog.Row, f Finding) { got = append(got, f.Verdict) })
	if want := []Verdict{Allowed, Allowed, Allowed, Refused}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
