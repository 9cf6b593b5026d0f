package policy

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

func TestConditions(t *testing.T) {
	many := "[" + strings.Repeat("1,", 5000) + "2]"
	tooMany := "[" + strings.Repeat("1,", maxItems) + "2]"
	long := strings.Repeat("a", maxText+1)
	var wide strings.Builder
	for i := range maxItems {
		fmt.Fprintf(&wide, `"%d":1,`, i)
	}
	for source, cases := range map[string]map[string]verdict{
		"args.amount > 500": {
			`{"amount":900}`: holds, `{"amount":500.5}`: holds, `{"amount":5e2}`: fails, `{"amount":1e30}`: holds,
			`{"\u0061mount": 900}`: holds, `{"amount":1,"note":"\ud800"}`: fails, `{"amount":0e999999999}`: fails,
			`{"amount":"900"}`: unevaluable, `{"amount":null}`: unevaluable, `{"amount":[900]}`: unevaluable, `{"amount":1e9999999}`: unevaluable,
			`{}`: unevaluable, ``: unevaluable, `[1]`: unevaluable, `{"amount":1`: unevaluable, `{"amount":1,"amount":900}`: unevaluable,
			`{"amount":1,"Amount":900}`: unevaluable, `{"AMOUNT":900,"amount":1}`: unevaluable, `{"amount":1,"a":1,"A":2}`: fails,
		},
		"args.amount <= 20.5":         {`{"amount":20}`: holds, `{"amount":21}`: fails},
		"args.n % 2 == 1":             {`{"n":3.0}`: holds},
		"double(args.n) * 1.5 > 2":    {`{"n":2}`: holds, `{"n":0.5}`: fails},
		"args.id == 9007199254740993": {`{"id":9007199254740993}`: holds, `{"id":9007199254740992}`: fails, `{"id":9007199254740993.0}`: holds},
		"args.id > 9007199254740992":  {`{"id":9007199254740993}`: holds, `{"id":18446744073709551615}`: holds},
		"args.id == 900":              {`{"id":900.0}`: holds, `{"id":900.5}`: fails, `{"id":"900"}`: unevaluable, `{"id":null}`: unevaluable},
		"args.id != 900":              {`{"id":1}`: holds, `{"id":900}`: fails, `{"id":"900"}`: unevaluable},
		"args.id in [1, 900]":         {`{"id":900}`: holds, `{"id":2}`: fails, `{"id":"900"}`: unevaluable},
		"900 in args.ids":             {`{"ids":["a",900]}`: holds, `{"ids":[]}`: fails, `{"ids":["900"]}`: unevaluable, `{"ids":"900"}`: unevaluable},
		"args.ids == [1, 2]":          {`{"ids":[1,2]}`: holds, `{"ids":[2,1]}`: fails, `{"ids":[1]}`: fails, `{"ids":[1,"2"]}`: unevaluable},
		"{'n': 1} == args.o":          {`{"o":{"n":1}}`: holds, `{"o":{"m":1}}`: fails, `{"o":{"N":1}}`: unevaluable},
		"args.o == {'n': 1}":          {`{"o":{"n":1}}`: holds, `{"o":{"n":2}}`: fails, `{"o":{"N":1}}`: unevaluable},
		"args.force == true":          {`{"force":true}`: holds, `{"force":"true"}`: unevaluable, `{"force":1}`: unevaluable},
		"args.force":                  {`{"force":false}`: fails, `{"force":"yes"}`: unevaluable},
		"args.note != null":           {`{"note":"a"}`: holds, `{"note":null}`: fails},
		"type(args.n) == string":      {`{"n":"1"}`: holds, `{"n":1}`: fails, `{"n":{}}`: fails},
		"size(args) == 0":             {``: holds, `null`: holds, `{"a":1}`: fails},
		"has(args.skip) && args.skip": {``: fails, `{"skip":true}`: holds, `{"Skip":true}`: unevaluable, `{"ſKip":true}`: unevaluable},
		"'skip' in args":              {`{}`: fails, `{"skip":0}`: holds, `{"SKIP":0}`: unevaluable},
		"has(args.o.skip)":            {`{"o":{}}`: fails, `{"o":{"Skip":1}}`: unevaluable, `{"o":"{\"skip\":1}"}`: unevaluable},
		"args.items.exists(i, i.n == 9)": {
			`{"items":[ {"n":1}, {"n":9} ]}`: holds, `{"items":[{"n":1}]}`: fails,
			`{"items":[{"n":1,"N":9}]}`: unevaluable, `{"items":[{"n":"9"}]}`: unevaluable,
		},
		"args.o.exists(k, k == 'x')":              {`{"o":{"x":1}}`: holds, `{"o":{` + wide.String() + `"x":1}}`: unevaluable},
		"args.to.lowerAscii().endsWith('.org')":   {`{"to":"A.ORG"}`: holds, `{"to":7}`: unevaluable},
		"size(args.to) > 0":                       {`{"to":"` + long + `"}`: unevaluable, `{"to":"a","body":"` + long + `"}`: holds},
		"args.to.matches('^a+$')":                 {`{"to":"aa"}`: holds, `{"to":"ab"}`: fails},
		"args.l.all(x, x > 0)":                    {`{"l":` + many + `}`: holds, `{"l":` + tooMany + `}`: unevaluable},
		"args.l.all(x, args.l.all(y, x + y > 0))": {`{"l":[1,2]}`: holds, `{"l":` + many + `}`: unevaluable},
		"args.l.all(x, 2 in args.l)":              {`{"l":[1,2]}`: holds, `{"l":` + many + `}`: unevaluable},
	} {
		c, err := compileCondition("decklog.yaml", "when", &config.Condition{Source: source, Written: source})
		if err != nil {
			t.Fatal(source, err)
		}
		names := map[verdict]string{holds: "holds", fails: "fails", unevaluable: "unevaluable"}
		for arguments, want := range cases {
			e := evaluation{call: Call{Arguments: []byte(arguments)}}
			if got := e.of(c); got != want {
				t.Errorf("%s on %.60s: got %s, want %s", source, arguments, names[got], names[want])
			}
		}
	}
}

func TestBadConditionHasLineAndCause(t *testing.T) {
	t.Setenv("S", "plum")
	for source, cause := range map[string]string{
		"amount > 5":        "the variables are args",
		"args.a = 5":        "Syntax error",
		"args.a >":          "Syntax error",
		"size(args)":        "must be true or false",
		"tool == 5":         "no matching overload for '_==_'",
		"tool.matches('[')": "invalid matches argument",
		"args.code == ${S}": "needs quotes",
		"args.a and args.b": "character 8",
	} {
		_, err := tryCompile("rules:\n- approval:\n    auto: "+source, Overrides{})
		if e, ok := errors.AsType[*config.Error](err); !ok || e.Line != 3 || !strings.Contains(e.Msg, cause) || strings.Contains(e.Msg, "plum") {
			t.Errorf("%s: got %v, want line 3 and %q", source, err, cause)
		}
	}
}

func TestOtherSpellingOfAResourcesURIGetsPastNoCondition(t *testing.T) {
	const source = `args.uri.startsWith("db://hr/pay/") || args.uri.startsWith("https://hr.example/pay/")`
	c, err := compileCondition("decklog.yaml", "when", &config.Condition{Source: source, Written: source})
	if err != nil {
		t.Fatal(err)
	}
	for want, uris := range map[verdict][]string{
		holds: {"db://hr/pay/ada", "https://hr.example/pay/Ada%20L"},
		fails: {
			"db://Shop/Orders/7", "db://shop:80/a..b/.env?up=/../", "https://shop.example:8443/A%2FB", "file:///My%20Files/Zo%C3%AB.txt",
			"urn:ISBN:1", "My notes", "db://ada@shop/7", "db://7", "http://127.0.0.1/", "http://[::1]/",
		},
		unevaluable: {
			"DB://hr/pay/ada", "db://hr/x/../pay/ada", "db://hr/./pay/ada", "db://hr/x/%2E%2e/pay/ada", "db://hr/%70ay/ada", " db://hr/pay/ada", "db://hr/p\tay/ada",
			"db://hr:/pay/ada", "https://HR.example/pay/ada", "https://hr.example:443/pay/ada", "https://hr.example:0443/pay/ada", `https://hr.example\pay/ada`,
			"https:hr.example/pay/ada", "https:///hr.example/pay/ada", "db://@hr/pay/ada", "https://:@hr.example/pay/ada", "https://ｈr.example/pay/ada",
			"http://0x7f.1/", "http://2130706433/", "db://[0::1]/", "https://hr.example", "ftp://hr:21/", "file:pay", "file:/pay", "file://localhost/pay",
			"file:///My Files", "file:///Zoë", "file:///Zo%c3%ab", "db://a;b@hr/", "https://hr.example./pay/ada", "https://hr.example/?a='", "file:///C|/pay",
		},
	} {
		for _, uri := range uris {
			e := evaluation{call: Call{Kind: MethodCall, Arguments: fmt.Appendf(nil, `{"uri":%q}`, uri)}}
			if got := e.of(c); got != want {
				t.Errorf("%q: got %v, want %v", uri, got, want)
			}
		}
	}
}

func TestOtherSpellingOfAURLHidesNoPathOrHost(t *testing.T) {
	const source = `paths.exists(p, p.path.startsWith("/pay/")) || hosts.exists(h, h in ["hr.example", "127.0.0.1"])`
	c, err := compileCondition("decklog.yaml", "when", &config.Condition{Source: source, Written: source})
	if err != nil {
		t.Fatal(err)
	}
	for want, urls := range map[verdict][]string{
		holds: {
			"file:///pay/ada", "file:pay/ada", `file:\pay\ada`, " file:///pay/ada", "fi\tle:///pay/ada", "file:///p\tay/ada", "file:///p\nay/ada", `file:///x\..\pay/ada`,
			`file:///pay\ada`, `file:///x\y/../pay/ada`, "file:///%70ay/%zz/../ada", "https:hr.example", `HTTPS:\\hr.example`, "https:///hr.example", "https://h\nr.example",
		},
		fails:       {"file:///My Files/Zoë 100%", "file:///pay/../shop", "https://shop.example/ä", "http://10.0.0.1", "http://[::1]:80", "db://7"},
		unevaluable: {"https://ｈr.example", "https://hr%2eexample", "http://0x7f.1", "http://2130706433", "http://127.1", "http://[::ffff:7f00:1]"},
	} {
		for _, url := range urls {
			for kind, key := range map[Kind]string{MethodCall: "uri", ToolCall: "url"} {
				e := evaluation{call: Call{Kind: kind, Effect: call.Read, Arguments: fmt.Appendf(nil, `{%q:%q}`, key, url)}}
				if got := e.of(c); got != want {
					t.Errorf("%s %q: got %v, want %v", key, url, got, want)
				}
			}
		}
	}
}
