package policy

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
)

func TestAmounts(t *testing.T) {
	const refused = "refused"
	for sum, cases := range map[string]map[string]string{
		"args.a": {
			`{"a":0.1}`: "0.1", `{"a":19.99}`: "19.99", `{"a":2e2}`: "200", `{"a":0}`: "0", `{"a":-0.0}`: "0", `{"a":1e-9}`: "0.000001",
			`{"a":999999999.999999}`: "999999999.999999", `{"a":1e300}`: "1000000000000.000001", `{"a":[1,0.5]}`: refused,
			`{}`: refused, `{"a":"5"}`: refused, `{"a":null}`: refused, `{"a":true}`: refused, `{"a":{}}`: refused, `{"a":-0.01}`: refused,
			`{"a":[]}`: refused, `{"a":1e999}`: refused, `{"a":1,"A":900}`: refused, `{"a":1,"a":900}`: refused,
		},
		"args.a * args.b":                {`{"a":1.1,"b":3}`: "3.3", `{"a":19.99,"b":3}`: "59.97", `{"a":"1","b":3}`: refused},
		"args.a / args.b":                {`{"a":199,"b":100}`: "1.99", `{"a":1,"b":0}`: refused},
		"args.a - args.b + 0.2":          {`{"a":1000000.1,"b":1000000}`: "0.3", `{"a":1,"b":2}`: refused},
		"has(args.a) ? args.a : args.b":  {`{"b":2}`: "2"},
		"double(args.a)":                 {`{"a":"5.5"}`: "5.5", `{"a":"NaN"}`: refused, `{"a":"Inf"}`: refused},
		"args.items.map(i, i.n * i.per)": {`{"items":[{"n":1,"per":0.1},{"n":2,"per":0.1}]}`: "0.3", `{"items":[{"n":9,"per":1},{"n":-8,"per":1}]}`: refused},
	} {
		p := compiled(t, "rules: [{limit: {sum: '"+sum+"', max: 200}}]")
		for arguments, want := range cases {
			got, d := refused, p.Decide(Call{Arguments: []byte(arguments)})
			if d.Deny == nil {
				got = d.Limits[0].Amount.String()
			}
			if got != want {
				t.Errorf("%s of %s: got %s, want %s", sum, arguments, got, want)
			}
		}
	}
	tried := compiled(t, "rules: [{limit: {sum: args.a, max: 1}, enforce: false}]").Decide(Call{})
	same(t, tried, Decision{Timeout: DefaultTimeout, Warnings: []call.Code{call.Denied}})
}

func TestFaultyBudgetsAndMarks(t *testing.T) {
	for rule, want := range map[string]string{
		"limit: {sum: args.a}":                   "needs both sum and max",
		"limit: {calls: 1, sum: args.a, max: 1}": "write two rules",
		"limit: {sum: args.a, max: $200}":        "such as 200 or 99.95",
		"limit: {sum: args.a, max: -1}":          "above zero",
		"limit: {sum: args.a, max: 0.0000001}":   "six decimals",
		"limit: {sum: amount, max: 1}":           "sum: undeclared reference",
		"limit: {sum: args.a > 1, max: 1}":       "must be a number",
		"mark: 'a, b'":                           "as in [a, b]",
		"after: a":                               "does nothing",
		"flow: out, deny: true":                  "send or upload",
	} {
		if _, err := tryCompile("rules: [{"+rule+"}]", Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", rule, err, want)
		}
	}
	same(t, compiled(t, "rules: [{after: typo, deny: true}]").AllRules()[0].Covers, "after typo (which no rule here sets)")
}
