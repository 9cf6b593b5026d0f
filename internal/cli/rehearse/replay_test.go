package rehearse

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func fromEnv(t testing.TB, name string, otherwise int) int {
	if text := os.Getenv(name); text != "" {
		return must(strconv.Atoi(text))(t)
	}
	return otherwise
}

func compiled(t testing.TB, yaml string) (*config.Config, *policy.Policy) {
	t.Helper()
	cfg, err := config.Parse("next.yaml", []byte(yaml))
	if err != nil {
		t.Fatalf("%v\n%s", err, yaml)
	}
	return cfg, must(policy.New(cfg, policy.Overrides{}))(t)
}

func logOf(rows ...*calllog.Row) Log {
	return Log{Rows: func(yield func(*calllog.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}}
}

func replay(t testing.TB, log Log, yaml string, each func(*calllog.Row, Finding)) *Report {
	t.Helper()
	cfg, rules := compiled(t, yaml)
	return must(Replay(log, cfg, rules, func(row *calllog.Row, f Finding) error {
		each(row, f)
		return nil
	}))(t)
}

// madeCall is a successful call of one second, at a second after the epoch.
func madeCall(second int, edits ...func(*calllog.Row)) *calllog.Row {
	row := &calllog.Row{
		ID: strconv.Itoa(second), Time: epoch.Add(time.Duration(second) * time.Second), Server: "shop", Tool: "refund",
		Effect: call.Write, Session: "s", User: "al", Duration: time.Second, Run: time.Second,
	}
	for _, edit := range edits {
		edit(row)
	}
	return row
}

func with(arguments string) func(*calllog.Row) {
	return func(r *calllog.Row) { r.Arguments = redact.Stored([]byte(arguments)) }
}

func stoppedBy(code call.Code) func(*calllog.Row) {
	return func(r *calllog.Row) { r.Error, r.Run, r.Duration = code, 0, 0 }
}

func TestReplayOfAnotherConfiguration(t *testing.T) {
	masked, plain := with(`{"to":"[email]"}`), with(`{"to":"y"}`)
	timedOut := func(r *calllog.Row) { r.Error = call.Timeout }
	asks := func(r *calllog.Row) { r.ResultType = "input_required" }
	after := func(id string) func(*calllog.Row) { return func(r *calllog.Row) { r.Continues = id } }
	writes := func(second int, source calllog.Source, path string) *calllog.Row {
		return madeCall(second, with(`{"path":"`+path+`"}`), func(r *calllog.Row) { r.Source, r.Project = source, "/p" })
	}
	waited := func(r *calllog.Row) { r.Duration += 5 * time.Second }
	for name, c := range map[string]struct {
		yaml string
		rows []*calllog.Row
		want string
	}{
		"windows slide on the rows' clock": {"rules: [limit: {calls: 2, every: 10s}]",
			[]*calllog.Row{madeCall(0), madeCall(5), madeCall(9), madeCall(10), madeCall(14)}, "allowed allowed refused allowed refused"},
		"the log keeps no roles, and a wrapper's caller has none": {"roles: {staff: {scopes: write}}\nrules: [{role: staff, deny: true}]",
			[]*calllog.Row{madeCall(0), madeCall(1, func(r *calllog.Row) { r.KeyID = "ada" })}, "allowed undecided"},
		"a call charged late leaves its window late": {"rules: [limit: {calls: 1, every: 10s}]",
			[]*calllog.Row{madeCall(0, waited), madeCall(9), madeCall(12)}, "allowed refused undecided"},
		"an undecided call casts doubt on one place under a limit": {"rules: [{when: args.to == 'x', deny: true}, limit: {calls: 2}]",
			[]*calllog.Row{madeCall(0, masked), madeCall(1, plain), madeCall(2, plain), madeCall(3, plain), madeCall(4, masked)},
			"undecided allowed undecided refused refused"},
		"the doubt leaves with the window": {"rules: [{when: args.to == 'x', deny: true}, limit: {calls: 1, every: 5s}]",
			[]*calllog.Row{madeCall(0, masked), madeCall(1, plain), madeCall(6, plain), madeCall(7, plain)}, "undecided undecided allowed refused"},
		"a limit that may not cover a call cannot stop it while there is room": {"rules: [{when: args.to == 'x', limit: {calls: 1}}]",
			[]*calllog.Row{madeCall(0, masked), madeCall(1, masked)}, "allowed undecided"},
		"a call that was refused now takes up room": {"rules: [limit: {calls: 1}]",
			[]*calllog.Row{madeCall(0, stoppedBy(call.RateLimited)), madeCall(1)}, "untried refused"},
		"a call that was denied may not fit its schema": {"rules: [limit: {calls: 1}]",
			[]*calllog.Row{madeCall(0, stoppedBy(call.Denied)), madeCall(1)}, "untried undecided"},
		"a held call may be approved": {"rules: [{approval: true, limit: {calls: 1}}]",
			[]*calllog.Row{madeCall(0, stoppedBy(call.ApprovalDenied)), madeCall(1), madeCall(2)}, "held held undecided"},
		"rounds are charged once": {"rules: [limit: {calls: 1}]",
			[]*calllog.Row{madeCall(0, asks), madeCall(1, after("0")), madeCall(2, asks), madeCall(3, after("2"), asks), madeCall(4, after("3"))},
			"allowed allowed refused skipped skipped"},
		"a hook's row does not say which folder .. started from": {"use: project-only",
			[]*calllog.Row{writes(0, calllog.MCP, "../a"), writes(1, calllog.Hook, "../a"), writes(2, calllog.Hook, "/p/../a"), writes(3, calllog.Hook, "a/../b")},
			"refused undecided refused allowed"},
		"a longer timeout":       {"rules: [timeout: 2s]", []*calllog.Row{madeCall(0), madeCall(1, timedOut)}, "allowed untried"},
		"a shorter timeout":      {"rules: [timeout: 900ms]", []*calllog.Row{madeCall(0), madeCall(1, timedOut)}, "timed_out timed_out"},
		"too close to call":      {"rules: [timeout: 995ms]", []*calllog.Row{madeCall(0)}, "undecided"},
		"waiting is not running": {"rules: [timeout: 2s]", []*calllog.Row{madeCall(0, waited)}, "allowed"},
		"a pause is no rule, but spares reads": {"tools: {refund: {effect: read}}",
			[]*calllog.Row{madeCall(0, stoppedBy(call.Paused)), madeCall(1, stoppedBy(call.Paused), func(r *calllog.Row) { r.Tool = "pay" })},
			"undecided skipped"},
		"a warning becomes a refusal": {"changed_tools: refuse",
			[]*calllog.Row{madeCall(0, func(r *calllog.Row) { r.Warnings = []call.Code{call.ToolChanged} })}, "refused"},
	} {
		var got []string
		replay(t, logOf(c.rows...), c.yaml, func(_ *calllog.Row, f Finding) { got = append(got, string(f.Verdict)) })
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestTooManyCountsAreUndecidedNotRefused(t *testing.T) {
	const sessions = 70_000
	rows := make([]*calllog.Row, sessions)
	for i := range rows {
		rows[i] = madeCall(i, func(r *calllog.Row) { r.Session = r.ID })
	}
	r := replay(t, logOf(rows...), "rules: [limit: {calls: 1}]", func(*calllog.Row, Finding) {})
	if r.Allowed != 1<<16 || r.Undecided != sessions-1<<16 {
		t.Errorf("got %+v", r)
	}
	r = replay(t, logOf(rows...), "rules: [limit: {calls: 1, per: session, every: 1m}]", func(*calllog.Row, Finding) {})
	if r.Allowed != sessions {
		t.Errorf("counts that had ended were kept: %+v", r)
	}
}
