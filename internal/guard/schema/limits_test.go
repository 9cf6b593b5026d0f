package schema

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/decklog/decklog/internal/testenv"
)

// levels chains n definitions. In link, %[1]s refers to the next one.
func levels(n int, link string) string {
	var defs strings.Builder
	for i := range n {
		fmt.Fprintf(&defs, `"d%d":%s,`, i, fmt.Sprintf(link, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d0","$defs":{%s"d%d":{"type":"object"}}}`, &defs, n)
}

// checkUntimed checks with the clock stopped, so that a busy machine cannot change the verdict.
func checkUntimed(t *testing.T, source, value string) (problems []Problem) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { problems = mustCompile(t, source).Check([]byte(value)) })
	return problems
}

func nest(n int, open, inner, closing string) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(closing, n)
}

func list(n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestUnusableSchemas(t *testing.T) {
	for _, c := range []struct{ name, schema, want string }{
		{"empty", ``, "read schema"},
		{"malformed", `{"type":`, "read schema"},
		{"null", `null`, "not valid JSON Schema"},
		{"unknown type", field(`{"type":"int"}`), "properties.v.type: expected"},
		{"bad pattern", field(`{"pattern":"("}`), "properties.v.pattern: expected a valid regex"},
		{"dangling $ref", `{"$ref":"#/$defs/gone"}`, "not found"},
		{"refers to itself", `{"$ref":"#"}`, "back to itself"},
		{"loop under a property", `{"properties":{"v":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}}}`, "back to itself"},
		{"dynamic loop", `{"$dynamicAnchor":"a","$ref":"inner","$defs":{"i":{"$id":"inner","$dynamicRef":"#a","$defs":{"a":{"$dynamicAnchor":"a"}}}}}`, "back to itself"},
		{"doubling", levels(25, `{"allOf":[%[1]s,%[1]s]}`), "to one value"},
		{"long chain", levels(200, `%[1]s`), "to one value"},
		{"huge exponent", `{"maximum":1e9999999}`, "maximum: expected a number"},
		{"zero divisor", `{"$ref":"#/definitions/a","definitions":{"a":{"multipleOf":0}}}`, "multipleOf"},
		{"deep", nest(200, `{"not":`, `{}`, `}`), "levels of nesting"},
		{"wide", `{"anyOf":` + list(maxSchemaNodes, func(int) string { return "true" }) + `}`, "more than 10000"},
		{"large", `{"title":"` + strings.Repeat("x", maxSchemaBytes) + `"}`, "larger than 1 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Compile([]byte(c.schema))
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want one line with %q", err, c.want)
			}
		})
	}
}

// Without the limits, each of these would outlast the test binary's timeout.
func TestCostlyValuesAreRefused(t *testing.T) {
	testenv.Slow(t)
	const tooMuch, tooSlow, tooBig = "too much to check", "took too long", "exponent within"
	deep := nest(100, `{"v":`, `1`, `}`)
	as := `{"v":"` + strings.Repeat("a", 60) + `!"}`
	for _, c := range []struct{ name, schema, value, want string }{
		{"huge exponent", field(`{"items":{"minimum":0}}`), `{"v":[1,1e9999999]}`, "v[1]: expected a number"},
		{"tiny exponent", field(`{"type":"integer"}`), `{"v":1E-9999999}`, tooBig},
		{"exponent past int64", `{}`, `{"v":1e99999999999999999999}`, tooBig},
		{"many digits", `{}`, `{"v":` + strings.Repeat("9", 1<<20) + `}`, tooBig},
		{"deep", `{}`, nest(1<<20, `[`, ``, `]`), "levels of nesting"},
		{"doubling with the value", `{"allOf":[` + field(`{"$ref":"#"}`) + `,` + field(`{"$ref":"#"}`) + `]}`, deep, tooMuch},
		{"doubling under not", `{"not":{"$ref":"#/$defs/d"},"$defs":{"d":{"type":"object","anyOf":[` + field(`{"$ref":"#/$defs/d"}`) + `,` + field(`{"$ref":"#/$defs/d"}`) + `]}}}`, deep, tooMuch},
		{"doubling behind a $dynamicRef", `{"$ref":"inner","$defs":{"hidden":{"$dynamicAnchor":"a","allOf":[` + field(`{"$ref":"#a"}`) + `,` + field(`{"$ref":"#a"}`) + `]},"i":{"$id":"inner","$dynamicRef":"#a","$defs":{"a":{"$dynamicAnchor":"a"}}}}}`, deep, tooMuch},
		{"backtracking", field(`{"pattern":"^(?=a)(a|aa|a?)+\\1b$|^(a+)+\\2$"}`), as, tooSlow},
		{"backtracking under not", field(`{"not":{"pattern":"^(?=a)(a|aa|a?)+\\1b$|^(a+)+\\2$"}}`), as, tooSlow},
		{"large program on long text", field(`{"pattern":"` + strings.Repeat("[ab]{1,900}", 10) + `c"}`), `{"v":"` + strings.Repeat("a", 4<<20) + `"}`, tooMuch},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := mustCompile(t, c.schema)
			if got := Explain(s.Check([]byte(c.value))); !strings.Contains(got, c.want) {
				t.Errorf("got %.200q, want %q", got, c.want)
			}
			if got := Explain(s.validate([]byte(`{}`))); strings.Contains(got, tooMuch) {
				t.Errorf("the next check has no budget: %s", got)
			}
		})
	}
}

func TestWordingARefusalIsBounded(t *testing.T) {
	many := "[" + strings.Repeat("1,", maxFindings) + "1]"
	for name, c := range map[string]struct{ schema, value string }{
		"under a long name": {`{"additionalProperties":{"items":false}}`, `{"` + strings.Repeat("a1 ", 1<<18) + `":` + many + `}`},
		"far down": {
			strings.Replace(levels(10, `{"anyOf":[%[1]s,{"type":"null"}]}`), `{"type":"object"}`, `{"properties":{"v":{"$ref":"#"}},"items":false}`, 1),
			nest(30, `{"v":`, many, `}`),
		},
	} {
		problems := checkUntimed(t, c.schema, c.value)
		if text := Explain(problems); len(problems) == 0 || strings.Contains(text, "too much") || len(text) > maxExplanation+50 {
			t.Errorf("%s: %d problems in %d bytes: %.200s", name, len(problems), len(text), text)
		}
	}
}

func TestLargeValuesPass(t *testing.T) {
	// Each bit of i decides between [] beside and [] inside: all differ, and the library hashes them alike.
	shape := func(i int) string {
		text := ""
		for bit := range 11 {
			if i>>bit&1 == 1 || text == "" {
				text = "[" + text + "]"
			} else {
				text += ",[]"
			}
		}
		return "[" + text + "]"
	}
	for name, c := range map[string]struct{ schema, value string }{
		"long text":    {`{"type":"string"}`, `"` + strings.Repeat("x", 4<<20) + `"`},
		"long list":    {`{"items":{"type":"integer"}}`, "[" + strings.Repeat("1,", maxSteps/2) + "1]"},
		"unique items": {`{"uniqueItems":true}`, list(1024, func(i int) string { return shape(2 * i) })},
		"long enum":    {`{"not":false,"items":{"enum":` + list(5000, func(i int) string { return fmt.Sprint(i) }) + `}}`, list(5000, func(int) string { return "4999" })},
	} {
		if problems := checkUntimed(t, field(c.schema), `{"v":`+c.value+`}`); problems != nil {
			t.Errorf("%s: %s", name, Explain(problems))
		}
	}
}
