package policy

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
)

func tryCompile(text string, o Overrides) (*Policy, error) {
	cfg, err := config.Parse("decklog.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return New(cfg, o)
}

func compiled(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := tryCompile(text, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// withRules compiles a file whose first rule is on line 2.
func withRules(t testing.TB, rules ...string) *Policy {
	t.Helper()
	return compiled(t, "rules:\n- "+strings.Join(rules, "\n- "))
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestMatching(t *testing.T) {
	c := Call{Server: "shop", Tool: "orders.delete", Effect: call.Write, Key: "k1", KeyName: "ci", User: "ana"}
	for match, want := range map[string]bool{
		"enforce: true": true, "server: shop": true, "server: [mail, sh*]": true, "server: mail": false,
		"tool: '*delete'": true, "tool: shop/orders.*": true, "tool: mail/*": false, "tool: orders": false,
		"effect: [send, write]": true, "effect: read": false,
		"key: k1": true, "key: ci": true, "key: [bo, ana]": true, "key: bo": false,
		"server: shop, effect: read": false,
		`when: 'tool + server + effect + key + user == "orders.deleteshopwritek1ana"'`: true,
	} {
		if got := withRules(t, "{deny: true, "+match+"}").Decide(c).Deny != nil; got != want {
			t.Errorf("%s: got %v", match, got)
		}
	}
	if withRules(t, "{deny: true, effect: destructive}").Decide(Call{Tool: "unlisted"}).Deny == nil {
		t.Error("a tool of unknown effect escaped a rule for destructive ones")
	}
}

func TestRuleByAnAgentsNameForAToolCoversItAtItsServer(t *testing.T) {
	for pattern, want := range map[string]bool{
		"mcp__my-shop__delete-order": true, "mcp__my-shop__*": true, "mcp__my_shop__delete_order": true,
		"mcp__my-shop__refund": false, "mcp__my__*": false, "mcp__*": false, // which would cover an agent's own tools too
	} {
		p := withRules(t, `{tool: "`+pattern+`", deny: true}`)
		if got := p.Decide(Call{Server: "my-shop", Tool: "delete-order"}).Deny != nil; got != want {
			t.Errorf("%s: denied is %v", pattern, got)
		}
	}
}

func TestRulesCombine(t *testing.T) {
	p := withRules(t,
		"{timeout: 1s, mask_result: all, approval: {expires: 2h, auto: 'true'}}",
		"{timeout: 2s, deny: first, approval: {wait: 1m, auto: args.n < 5}}",
		"{mask_result: secrets, deny: second}",
	)
	want := Decision{
		Timeout: 2 * time.Second, TimeoutRule: "decklog.yaml:3", Mask: redact.All, Deny: &Denial{Rule: "decklog.yaml:3", Message: "first"},
		Approval: &Approval{Rule: "decklog.yaml:2", Wait: 45 * time.Second, Expires: time.Hour, Auto: true},
	}
	same(t, p.Decide(Call{Arguments: []byte(`{"n":1}`)}), want)
	want.Approval.Rule, want.Approval.Auto = "decklog.yaml:3", false
	same(t, p.Decide(Call{Arguments: []byte(`{"n":9}`)}), want)
}

func TestUnevaluableConditionRestrictsAndGrantsNothing(t *testing.T) {
	d := withRules(t,
		"{when: args.n > 1, deny: Stop., limit: {calls: 999}, approval: {auto: args.n < 5}, mask_result: all, timeout: 1h}",
		"{when: args.n > 1, limit: none}",
	).Decide(Call{Declared: true})
	same(t, d.Deny.Message, "Stop."+unevaluableNote)
	same(t, namesOf(d.Limits, func(l Limit) string { return l.Rule }), []string{"decklog.yaml:2", BuiltIn})
	same(t, d.Approval.Auto, false)
	same(t, d.Mask, redact.All)
	same(t, d.Timeout, DefaultTimeout)
}

func TestUnenforcedRulesOnlyWarn(t *testing.T) {
	const actions = "deny: true, approval: true, timeout: 1s, mask_result: all"
	want := Decision{Timeout: DefaultTimeout, Warnings: []call.Code{call.Denied, call.ApprovalPending}}
	same(t, withRules(t, "{enforce: false, "+actions+"}", "{enforce: false, deny: true}").Decide(Call{}), want)
	same(t, compiled(t, "rules: [{"+actions+"}]\nenforce: false").Decide(Call{}), want)
	same(t, withRules(t, "{enforce: false, approval: {auto: 'true'}}").Decide(Call{}).Warnings, nil)
	same(t, compiled(t, "enforce: false\nrules: [{enforce: true, timeout: 1s}]").Decide(Call{}).Timeout, time.Second)
}

func TestBuiltInLimit(t *testing.T) {
	const builtIn = "60 calls per session every 1m"
	for text, want := range map[string][]string{
		"":                                       {builtIn},
		"enforce: false":                         {builtIn + "?"},
		"rules: [{limit: none}]":                 {},
		"rules: [{limit: none, tool: b}]":        {builtIn},
		"rules: [{limit: {calls: 100}}]":         {"100 calls per session"},
		"rules: [{limit: none, enforce: false}]": {builtIn},
		"rules: [{limit: {calls: 100}, enforce: false}]":      {"100 calls per session?", builtIn},
		"rules: [{limit: {calls: 1, per: key}}, limit: none]": {"1 call per key"},
	} {
		got := namesOf(compiled(t, text).Decide(Call{Tool: "a", Declared: true}).Limits, func(l Limit) string {
			return l.String() + map[bool]string{true: "?"}[l.Advisory]
		})
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	p := compiled(t, "")
	same(t, p.Decide(Call{Effect: call.Destructive}).Limits, nil)
	if p.builtInLimit("a/b", "c").ID == p.builtInLimit("a", "b/c").ID {
		t.Error("two tools share a built-in count")
	}
}

func TestLimitKeepsItsCounterAcrossEdits(t *testing.T) {
	ids := func(rules ...string) []string {
		return namesOf(withRules(t, rules...).Decide(Call{Tool: "a"}).Limits, func(l Limit) string { return l.ID })
	}
	const original = "{tool: [a, b], limit: {calls: 3, every: 1h}}"
	id := ids(original)[0]
	same(t, ids("timeout: 1s", "{limit: {every: 60m, calls: 9}, tool: [b, a], enforce: false}"), []string{id})
	for _, other := range []string{
		"{tool: a, limit: {calls: 3, every: 1h}}",
		"{tool: [a, b], limit: {calls: 3, every: 1d}}",
		"{tool: [a, b], limit: {calls: 3, every: 1h, per: session}}",
		"{tool: [a, b], limit: {calls: 3, every: 1h}, when: 'true'}",
		"{tool: [a, b], limit: {calls: 5, every: 1h}}",
		"{tool: [a, b], limit: {calls: 1, every: 1h}, enforce: false}",
	} {
		if got := ids(other, original); got[0] == id || got[1] != id {
			t.Errorf("after %s: got %q, and the original had %q", other, got, id)
		}
	}
}

func TestTimeoutFlagBeatsRulesThatNameNoTool(t *testing.T) {
	p, err := tryCompile("rules: [{tool: slow, timeout: 1h}, {timeout: 1s}]", Overrides{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	same(t, p.Decide(Call{Tool: "slow"}).Timeout, time.Hour)
	same(t, p.Decide(Call{Tool: "other"}).Timeout, time.Minute)
}

func TestMostSpecificToolEntryWins(t *testing.T) {
	p := compiled(t, `tools:
  shop/list_all: {prose: errors}
  list_all: {effect: write, prose: masked, redact: a}
  list_*: {effect: read, bodies: count}
  shop/*: {effect: send}
  "*": {effect: destructive, bodies: none, redact: b}
`)
	same(t, p.Tool("shop", "list_all"), Facts{Effect: call.Write, Redaction: redact.Rules{Redact: []string{"b", "a"}, Bodies: redact.BodiesCount}})
	same(t, p.Tool("mail", "list_all").Redaction.Prose, redact.ProseMasked)
	same(t, p.Tool("shop", "list_one").Effect, call.Read)
	same(t, p.Tool("shop", "other").Effect, call.Send)
	same(t, p.Tool("mail", "other").Effect, call.Destructive)
}

func TestBodiesAreSealedOnlyWhereNothingWithholdsThem(t *testing.T) {
	p := compiled(t, `tools: {"files/*": {bodies: sealed}, files/write: {prose: none}, files/read: {bodies: cleaned}, "vault/*": {bodies: none}}`)
	same(t, p.Tool("files", "read").Sealed, false)
	facts := p.Tool("files", "write")
	same(t, facts.Redaction.Bodies, redact.BodiesCleaned)
	facts.Withhold(p.Tool("disk", "write"))
	same(t, facts.Sealed, true)
	facts.Withhold(p.Tool("vault", "write"))
	same(t, facts.Sealed, false)
	other := p.Tool("disk", "write")
	other.Withhold(p.Tool("files", "write"))
	same(t, other.Sealed, false)
}

func TestRulesInWords(t *testing.T) {
	p := withRules(t,
		"{tool: [refund, pay], key: ana, when: args.n > 5, approval: {auto: args.n < 9}, mask_result: secrets}",
		"{effect: read, timeout: 90s, enforce: false}",
		"{tool: purge, limit: {calls: 2, per: workspace, every: 1d}}",
	)
	same(t, p.Rules("s", "refund", call.Write), []Description{{
		"decklog.yaml:2", "tool refund or pay, key ana, when args.n > 5",
		"need approval (wait 45s, expires 1h), automatic when args.n < 9; mask secrets in the result", true, "",
	}})
	same(t, p.Rules("s", "get", call.Read), []Description{{"decklog.yaml:3", "effect read", "time out after 1m30s", false, ""}})
	same(t, p.Rules("s", "purge", call.Destructive), []Description{{"decklog.yaml:4", "tool purge", "allow 2 calls per workspace every 1d", true, ""}})
	same(t, p.Rules("s", "drop", call.Destructive)[0].Rule, BuiltIn)
}

const everydayRules = `
tools: {"list_*": {effect: read, redact: [query]}}
rules:
- {timeout: 2s}
- {tool: "delete_*", limit: {calls: 3}}
- {tool: refund, when: args.amount > 500 && args.currency == "EUR", deny: true}
`

func TestUnrestrictedCallDoesNotAllocate(t *testing.T) {
	for _, text := range []string{"", everydayRules} {
		p := compiled(t, text)
		same(t, testing.AllocsPerRun(100, func() {
			p.Decide(Call{Server: "shop", Tool: "list_orders", Effect: p.Tool("shop", "list_orders").Effect})
		}), 0)
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct{ name, text, tool string }{
		{"no rules", "", "list_orders"}, {"no condition", everydayRules, "list_orders"}, {"condition", everydayRules, "refund"},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, arguments := compiled(b, c.text), []byte(`{"order":7,"amount":900,"currency":"USD"}`)
			b.ReportAllocs()
			for b.Loop() {
				p.Decide(Call{Server: "shop", Tool: c.tool, Arguments: arguments})
			}
		})
	}
}
