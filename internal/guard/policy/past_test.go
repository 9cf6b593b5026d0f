package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
)

func TestConditionsOnStoredArguments(t *testing.T) {
	var wide strings.Builder
	for i := range 60 {
		fmt.Fprintf(&wide, `"k%d":1,`, i)
	}
	sent := `{"n":5,"email":"bo@example.org","phone":4155550134,"to":["al@example.org","x"],"ids":[` + strings.Repeat("1,", 30) + `2],
		"q":"` + strings.Repeat("a b ", 200) + `z","by":{"al@example.org":1,"k":2},"deep":[[[[[[[[[[[1]]]]]]]]]]],
		"filter":"{\"a\":` + strings.Repeat(" ", 600) + `1}","spaced":"{\"a\": 1}","wide":{` + wide.String() + `"last":1}}`
	stored, _, err := redact.Value([]byte(sent), redact.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	for want, sources := range map[verdict][]string{
		holds: {
			"args.n == 5", "has(args.email)", "'phone' in args", "size(args.to) == 2", "args.to[1] == 'x'", "'x' in args.to",
			"args.email == 'a' || args.n == 5", "args.to.exists(a, a == 'x')", "args.wide.k3 == 1", "args.by.k == 2",
			"args.spaced.contains(': ')", "has(args.ids)",
		},
		fails:       {"args.email == 'a' && args.n == 6", "has(args.other)", "args.to.all(a, a == 'y')"},
		unevaluable: {"args.other > 1", "args.n == '5'"},
		undecided: {
			"args.email == '[redacted]'", "args.email.endsWith('.org')", "args.phone > 5", "type(args.phone) == string",
			"args.to[0] == 'a'", "'y' in args.to", "args.to.join(',') == 'x'", "args.to == ['a', 'x']", "size(args.to.filter(a, a == 'x')) == 1",
			"'%s'.format([args.to]).contains('@')", "size(args.ids) == 21", "2 in args.ids", "args.ids.all(i, i == 1)", "args.q.endsWith('z')",
			"has(args.wide.last)", "args.wide.last == 1", "size(args.wide) > 55", "args.wide.exists(k, k == 'last')",
			"'al@example.org' in args.by", "args.by == {'k': 2}", "{'k': 2} != args.by", "args.deep[0][0][0][0][0][0][0][0][0][0][0] == 1",
			"size(args.filter) > 100", "args.other > 1 || args.email == 'a'", "args.email == null", "args.by[args.email] == 1",
		},
	} {
		for _, source := range sources {
			c, err := compileCondition("decklog.yaml", "when", &config.Condition{Source: source, Written: source})
			if err != nil {
				t.Fatal(source, err)
			}
			past := evaluation{call: Call{Arguments: stored.JSON()}, past: &Past{}}
			live := evaluation{call: Call{Arguments: []byte(sent)}}
			if got, was := past.of(c), live.of(c); got != want || was == undecided || want != undecided && was != want {
				t.Errorf("%s: %d stored and %d live, want %d", source, got, was, want)
			}
		}
	}
}

func TestReconsiderBoundsTheLiveDecision(t *testing.T) {
	p := withRules(t,
		"timeout: 5s",
		"{when: args.email == 'a', timeout: 1m, limit: {calls: 1}}",
		"{when: args.email == 'b', timeout: 1s, deny: true}",
		"{when: args.missing > 1, approval: {auto: args.email == 'c'}}")
	for _, arguments := range []string{`{"email":"[redacted]"}`, `"[redacted]"`} {
		lenient, strict := p.Reconsider(Past{Call: Call{Declared: true, Arguments: []byte(arguments)}})
		same(t, []time.Duration{lenient.Timeout, strict.Timeout}, []time.Duration{time.Minute, time.Second})
		same(t, []int{len(lenient.Limits), len(strict.Limits)}, []int{0, 2})
		same(t, []bool{lenient.Deny != nil, strict.Deny != nil, strict.Approval.Auto}, []bool{false, true, false})
		// A missing argument is known to be missing, unless all of them are gone.
		same(t, lenient.Approval != nil && lenient.Approval.Auto, arguments[0] == '{')
	}
	// To a live call a mark is only text.
	same(t, p.Decide(Call{Arguments: []byte(`{"email":"[redacted]"}`)}).Deny, nil)
}
