package schema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const draft07 = `"$schema":"http://json-schema.org/draft-07/schema#"`

func mustCompile(t testing.TB, source string) *Schema {
	t.Helper()
	s, err := Compile([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// field is the schema of arguments with one property, v.
func field(schema string) string { return `{"properties":{"v":` + schema + `}}` }

func TestCheck(t *testing.T) {
	const required = "expected a value (it is required)"
	for _, c := range []struct{ name, schema, value, want string }{
		{"absent arguments", `{"type":"object"}`, ``, ``},
		{"null arguments", `{"type":"object","required":["id"]}`, `null`, "id: " + required},
		{"arguments of another type", `{"type":"object"}`, `[1]`, `arguments: expected object`},
		{"no type", field(`{"description":"any"}`), `{"v":[null]}`, ``},
		{"string for integer", field(`{"type":"integer"}`), `{"v":"3"}`, `v: expected integer`},
		{"boolean for integer", field(`{"type":"integer"}`), `{"v":true}`, `v: expected integer`},
		{"3.0 is an integer", field(`{"type":"integer"}`), `{"v":3.0}`, ``},
		{"3e2 is an integer", field(`{"type":"integer"}`), `{"v":3e2}`, ``},
		{"nearly an integer", field(`{"type":"integer"}`), `{"v":3.0000000000000000001}`, `v: expected integer`},
		{"big maximum met", field(`{"maximum":9007199254741235}`), `{"v":9007199254741235}`, ``},
		{"big maximum passed", field(`{"maximum":9007199254741235}`), `{"v":9007199254741236}`, `v: expected at most 9007199254741235`},
		{"big const", field(`{"const":9007199254741235}`), `{"v":9007199254741236}`, `v: expected 9007199254741235`},
		{"decimal multiple", field(`{"multipleOf":0.01}`), `{"v":19.99}`, ``},
		{"no multiple", field(`{"multipleOf":0.01}`), `{"v":19.999}`, `v: expected a multiple of 0.01`},
		{"count past int64", field(`{"maxLength":18446744073709551615}`), `{"v":"abc"}`, ``},
		{"length in characters", field(`{"maxLength":2}`), `{"v":"\ud83d\ude00é"}`, ``},
		{"enum", field(`{"enum":["a",1,null]}`), `{"v":"b"}`, `v: expected one of "a", 1, null`},
		{"enum by value", field(`{"enum":[{"a":1,"b":[2]}]}`), `{"v":{"b":[2.0],"a":10e-1}}`, ``},
		{"unique by value", field(`{"uniqueItems":true}`), `{"v":[1,"1",1.0]}`, `v: expected unique items ([0] and [2] are equal)`},
		{"format", field(`{"format":"date-time"}`), `{"v":"2031-04-05"}`, ``},
		{"format on draft-07", `{` + draft07 + `,"properties":{"v":{"format":"date-time"},"w":{"format":"regex"}},"not":false}`, `{"v":"2031-04-05","w":"("}`, ``},
		{"tuple on draft-07", `{` + draft07 + `,"properties":{"v":{"items":[{"type":"string"}],"additionalItems":false}}}`, `{"v":[1,2]}`, `v: expected 1 item fewer; v[0]: expected string`},
		{"draft-07's tuple with no $schema", field(`{"items":[{"type":"string"}],"additionalItems":false}`), `{"v":[1,2]}`, `v[0]: expected string; v[1]: expected no value here`},
		{"tuple on 2020-12", field(`{"prefixItems":[{"type":"string"}],"items":false}`), `{"v":["a",2]}`, `v[1]: expected no value here`},
		{"draft-07 ignores the siblings of $ref", `{` + draft07 + `,"definitions":{"n":{"type":"number"}},"properties":{"v":{"$ref":"#/definitions/n","const":1,"maximum":1}}}`, `{"v":2}`, ``},
		{"2020-12 applies them", `{"$defs":{"n":{"type":"number"}},"properties":{"v":{"$ref":"#/$defs/n","maximum":1}}}`, `{"v":2}`, `v: expected at most 1`},
		{"draft-04", `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"v":{"minimum":1,"exclusiveMinimum":true}}}`, `{"v":1}`, `v: expected more than 1`},
		{"recursion", `{"properties":{"next":{"$ref":"#"},"n":{"type":"integer"}}}`, `{"next":{"next":{"n":"x"}}}`, `next.next.n: expected integer`},
		{"unevaluated", `{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}`, `{"a":1,"b":2}`, `b: expected no value here`},
		{"nullable", field(`{"type":"string","nullable":true}`), `{"v":null}`, ``},
		{"nullable, other type", field(`{"type":"string","nullable":true}`), `{"v":1}`, `v: expected string or null`},
		{"nullable false", field(`{"type":"string","nullable":false}`), `{"v":null}`, `v: expected string`},
		{"nullable enum", field(`{"enum":["a"],"nullable":true}`), `{"v":null}`, ``},
		{"nullable $ref", `{"$defs":{"o":{"type":"object"}},"properties":{"v":{"$ref":"#/$defs/o","nullable":true}}}`, `{"v":null}`, ``},
		{"null fits two branches", field(`{"oneOf":[{"type":"string","nullable":true},{"type":"null"}]}`), `{"v":null}`, `v: expected a value that fits only one of the alternatives`},
		{"boolean exclusiveMinimum", field(`{"minimum":0,"exclusiveMinimum":true}`), `{"v":0}`, `v: expected more than 0`},
		{"boolean exclusiveMaximum", field(`{"maximum":0,"exclusiveMaximum":false}`), `{"v":0}`, ``},
		{"the same words as data", field(`{"const":{"minimum":0,"exclusiveMinimum":true}}`), `{"v":{"minimum":0,"exclusiveMinimum":true}}`, ``},
		{"a property named nullable", `{"properties":{"nullable":{"const":{"nullable":true}}}}`, `{"nullable":null}`, `nullable: expected {"nullable":true}`},
		{"alternative types", field(`{"anyOf":[{"type":"string"},{"type":"null"}]}`), `{"v":1}`, `v: expected string or null`},
		{"the alternative that was meant", field(`{"anyOf":[{"required":["id"]},{"type":"null"}]}`), `{"v":{}}`, "v.id: " + required},
		{"close alternatives", `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{}`, `arguments: expected either (a: a value (it is required)) or (b: a value (it is required))`},
		{"both alternatives", `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":1,"b":2}`, `arguments: expected a value that fits only one of the alternatives`},
		{"dependent", `{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `b: expected a value (it is required with a)`},
		{"names", field(`{"items":{"propertyNames":{"maxLength":1}}}`), `{"v":[{"ab":1},{"c":1}]}`, `v[0].ab: expected another name: at most 1 character`},
		{"odd names", `{"additionalProperties":{"additionalProperties":false}}`, `{"a.b":{"":1,"0":1}}`, `["a.b"][""]: expected no such property; ["a.b"].0: expected no such property`},
		{
			"every wrong path, in order",
			`{"required":["id"],"additionalProperties":false,"properties":{"id":true,"items":{"items":{"properties":{"n":{"minimum":1}}}}}}`,
			`{"x":1,"items":[{},{},{"n":0},{},{},{},{},{},{},{},{"n":0}]}`,
			"id: " + required + "; items[2].n: expected at least 1; items[10].n: expected at least 1; x: expected no such property",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := mustCompile(t, c.schema)
			if got := Explain(s.Check([]byte(c.value))); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if strings.HasPrefix(c.value, "{") {
				if got := Explain(s.validate([]byte(c.value))); got != c.want {
					t.Errorf("without the fast path: %s", got)
				}
			}
		})
	}
}

func TestProblemsNeverQuoteAValue(t *testing.T) {
	const word, number = `"tangerine"`, `48151623`
	values := []string{word, number, `[` + word + `,` + word + `]`, `{"k":` + word + `}`, number + `e99999`, `{"k":1,"k":` + word + `}`}
	for _, keywords := range []string{
		`"type":"null"`, `"const":1`, `"enum":[1,2]`, `"pattern":"^x"`, `"pattern":"^(?=x)"`, `"maxLength":1`, `"minLength":99`,
		`"maximum":1`, `"minimum":1e9`, `"exclusiveMaximum":1`, `"exclusiveMinimum":1e9`, `"multipleOf":1000`,
		`"uniqueItems":true`, `"contains":false`, `"contains":true,"maxContains":1`, `"not":true`, `"additionalProperties":false`,
		`"anyOf":[{"maxLength":1},{"pattern":"^x"}],"type":"string"`, `"if":true,"then":{"const":1}`,
	} {
		s := mustCompile(t, field(`{`+keywords+`}`))
		refused := 0
		for _, value := range values {
			text := Explain(s.validate([]byte(`{"v":` + value + `}`)))
			if strings.Contains(text, "tangerine") || strings.Contains(text, number) {
				t.Errorf("%s: %s", keywords, text)
			}
			if text != "" {
				refused++
			}
		}
		if refused < 3 { // the last two values always are
			t.Errorf("%s refused nothing of its own", keywords)
		}
	}
}

func TestCallersPropertyNamesAreMasked(t *testing.T) {
	value := `{"ana@example.org":{"n":1},"a\u001b[2J\nb":{"n":1},"` + strings.Repeat("long ", 9000) + `":{"n":1e9}}`
	for _, source := range []string{
		`{"additionalProperties":false}`,
		`{"additionalProperties":{"properties":{"n":false}}}`,
		`{"propertyNames":{"maxLength":1}}`,
	} {
		problems := mustCompile(t, source).Check([]byte(value))
		text := Explain(problems)
		if len(problems) != 3 || !strings.Contains(text, "[email]") || strings.Contains(text, "ana@") ||
			strings.ContainsAny(text, "\x1b\n") || len(text) > 500 {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestExplainIsBounded(t *testing.T) {
	text := Explain(checkUntimed(t, field(`{"items":{"type":"string"}}`), `{"v":[`+strings.Repeat("1,", 2*maxFindings)+`1]}`))
	if !strings.HasPrefix(text, "v[0]: expected string; v[1]: ") || !strings.HasSuffix(text, " more") || len(text) > maxExplanation+50 {
		t.Errorf("%d bytes: %.60s … %s", len(text), text, text[max(0, len(text)-60):])
	}
}

func TestCompileFetchesNothing(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, `{}`)
	}))
	defer server.Close()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("other.json", []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := filepath.Abs("other.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{server.URL, "file:///" + strings.TrimPrefix(filepath.ToSlash(file), "/"), "other.json"} {
		for _, keyword := range []string{"$ref", "$dynamicRef", "$schema"} {
			_, err := Compile(fmt.Appendf(nil, `{%q:%q}`, keyword, url))
			if err == nil || !strings.Contains(err.Error(), "none is fetched") {
				t.Errorf("%s %s: %v", keyword, url, err)
			}
		}
	}
	if n := requests.Load(); n != 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestCheckIsConcurrent(t *testing.T) {
	s := mustCompile(t, field(`{"type":"string","pattern":"^(?!tmp)"}`))
	var wg sync.WaitGroup
	for range 4 * maxIdle {
		wg.Go(func() {
			for range 50 {
				if s.Check([]byte(`{"v":"ok"}`)) != nil || len(s.Check([]byte(`{"v":"tmp"}`))) != 1 {
					t.Error("wrong verdict")
				}
			}
		})
	}
	wg.Wait()
}
