package schema

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

const outside = `{"$ref":"https://example.com/other.json#/a"}`

func TestOnlyTheUnusablePartIsSkipped(t *testing.T) {
	for _, draft := range []string{"", draft07 + ",", `"$schema":"http://json-schema.org/draft-04/schema#",`, `"$schema":"https://example.com/own",`} {
		for _, part := range []string{
			outside, `{"$ref":"other.json"}`, `{"$ref":"#/$defs/gone"}`, `{"$ref":"#gone"}`, `{"$ref":7}`, `{"$ref":"%zz"}`,
			`{"$ref":"#/required"}`, `{"$ref":"#/properties/v"}`, `{"$ref":"#/elsewhere/bad"}`,
			`{"pattern":"("}`, `{"pattern":"` + strings.Repeat("a", maxPatternBytes+1) + `"}`, `{"patternProperties":{"(":{}},"additionalProperties":false}`,
			`{"type":"int"}`, `{"required":true}`, `{"multipleOf":0}`, `{"maximum":1e9999999}`, `{"enum":[1e9999999]}`, `{"type":"null","type":"array"}`,
			`null`, `"string"`, `{"anyOf":[]}`, `{"properties":[],"additionalProperties":false}`, `{"allOf":[7]}`, `{"dependencies":{"k":[1]},"type":0}`,
			nest(200, `{"allOf":[`, `{}`, `]}`), `{"allOf":[{"$id":"a","id":"a"},{"$id":"a","id":"a"},{"$ref":"a"}]}`,
		} {
			source := `{` + draft + `"required":["n"],"elsewhere":{"bad":{"pattern":"("},"n":{"maximum":5}},
				"properties":{"n":{"$ref":"#/elsewhere/n"},"v":` + part + `,"w":{"not":{"$ref":"#/properties/v"}}}}`
			s, err := Compile([]byte(source))
			if s == nil || err == nil {
				t.Errorf("%s%.80s: got a schema: %v, and %v", draft, part, s != nil, err)
				continue
			}
			for value, want := range map[string]string{
				`{"n":5,"v":{"k":1},"w":{"k":1}}`: "",
				`{"n":9,"v":"x"}`:                 "n: expected at most 5",
			} {
				if got := Explain(s.Check([]byte(value))); got != want {
					t.Errorf("%s%.80s: %s gives %q, want %q", draft, part, value, got, want)
				}
			}
		}
	}
}

func TestWhatStandsAroundAnUnusablePartStillHolds(t *testing.T) {
	const text, withX = `{"type":"string"}`, `{"required":["a"],"properties":{"x":` + outside + `}}`
	for _, c := range []struct{ schema, fits, refused string }{
		{`{"pattern":"(","maxLength":2}`, `"ab"`, `"abc"`},
		{`{"$ref":"other.json","maxLength":2}`, `"ab"`, `"abc"`},
		{`{"not":` + withX + `}`, `{"a":1,"x":1}`, `{"a":1}`},
		{`{"not":{"$id":"#/old/style","type":"string"}}`, `1`, `"a"`},
		{`{"oneOf":[` + text + `,` + outside + `,{"const":"b"}]}`, `"a"`, `"b"`},
		{`{"oneOf":[` + text + `,{"type":"number","$ref":"other.json"}]}`, `1`, `true`},
		{`{"if":` + outside + `,"then":` + text + `,"else":{"type":"number"}}`, `1`, `true`},
		{`{"if":` + withX + `,"then":{"required":["b"]}}`, `{"a":1,"x":1}`, `{"a":1}`},
		{`{"contains":` + withX + `,"maxContains":1}`, `[{"a":1},{"a":1,"x":1}]`, `[{"a":1},{"a":1}]`},
		{`{"allOf":[` + outside + `],"unevaluatedProperties":false,"required":["a"]}`, `{"a":1}`, `{}`},
		{`{"properties":{"x":` + outside + `},"unevaluatedProperties":false}`, `{"x":1}`, `{"y":1}`},
		{`{"prefixItems":{},"items":false,"maxItems":1}`, `[1]`, `[1,2]`},
		{`{"$id":"inner","$defs":{"a":{"$anchor":"a","type":"string"}},"allOf":[{"$ref":"#a"},{"$ref":"#/$defs/b"}]}`, `"a"`, `1`},
		{`{"$id":"old",` + draft07 + `,"type":"object","properties":{"x":{"$ref":"other.json","type":"string"}}}`, `{"x":1}`, `1`},
	} {
		s, _ := Compile([]byte(field(c.schema)))
		if s == nil || s.Check([]byte(`{"v":`+c.fits+`}`)) != nil || s.Check([]byte(`{"v":`+c.refused+`}`)) == nil {
			t.Errorf("%s should take %s and refuse %s", c.schema, c.fits, c.refused)
		}
	}
}

func TestSpoilingAPartRefusesNothingMore(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(14, 5))}
	parts := regexp.MustCompile(`"#(/definitions/d)?"|"(null|boolean|integer|number|string|array|object)"[,}]"?|"pattern":"`)
	var stillRefused, spoilt int
	for spoilt < 600 {
		source := g.document()
		whole, err := Compile([]byte(source))
		found := parts.FindAllStringIndex(source, -1)
		if err != nil || found == nil {
			continue
		}
		at := found[g.IntN(len(found))]
		i := at[0] + 1
		if strings.HasPrefix(source[i:], "pattern") {
			i = at[1]
		} else if source[i] != '#' && !strings.HasSuffix(source[:at[0]], `"type":`) {
			continue
		}
		source = source[:i] + "(" + source[i:] // no longer a reference here, a type or a pattern
		part, _ := Compile([]byte(source))
		if part == nil {
			t.Fatalf("nothing is checked of %s", source)
		}
		spoilt++
		for range 30 {
			value := []byte(g.value(2))
			if problems := part.Check(value); problems != nil && whole.Check(value) == nil {
				t.Fatalf("%s refuses %s: %s", source, value, Explain(problems))
			} else if problems != nil {
				stillRefused++
			}
		}
	}
	if stillRefused < spoilt {
		t.Errorf("only %d values were refused", stillRefused)
	}
}
