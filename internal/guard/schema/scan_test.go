package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// A generator draws schemas and values from small pools, so that they often meet.
type generator struct{ *rand.Rand }

var (
	someNames   = []string{`"a"`, `"b"`, `"\u0061"`, `"é"`, `"\ufffd"`}
	someStrings = append([]string{`""`, `"ab"`, `"1"`, `"null"`, `"a\"\\"`, `"\ud83d\ude00"`, `"\ud83d"`, "\"\xff\"", `"a b"`}, someNames...)
	someNumbers = []string{
		"0", "-0", "1", "1.0", "2", "-1", "1.5", "0.1", "1e0", "15e-1", "1e400", "1e-400", "0.10000000000000000001",
		"1.00000000000000000001", "0.99999999999999999999", "9007199254740992", "9007199254740993", "999999999999999",
	}
	someTypes    = []string{`"null"`, `"boolean"`, `"integer"`, `"number"`, `"string"`, `"array"`, `"object"`, `["string","null"]`, `["integer","array"]`}
	somePatterns = []string{`"^a"`, `"^.$"`, `"\\s"`, `"^(?!a)"`}
)

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) members(value func() string) string {
	var members []string
	for _, name := range []string{g.pick(`"a"`, `"\u0061"`), `"b"`, g.pick(`"é"`, `"\ufffd"`, "\"\xff\"")} {
		if g.IntN(2) == 0 {
			members = append(members, name+g.pick(":", " : ")+value())
		}
	}
	return "{" + strings.Join(members, g.pick(",", " ,\n")) + "}"
}

func (g generator) value(depth int) string {
	switch n := g.IntN(7); {
	case n == 0 && depth > 0:
		return list(g.IntN(3), func(int) string { return g.value(depth - 1) })
	case n <= 2 && depth > 0:
		return g.members(func() string { return g.value(depth - 1) })
	default:
		return g.pick(g.pick(someStrings...), g.pick(someNumbers...), g.pick("null", "true", "false"))
	}
}

func (g generator) keyword(depth int) (name, value string) {
	sub := func() string { return g.schema(depth - 1) }
	several := func(item func() string) string { return list(1+g.IntN(3), func(int) string { return item() }) }
	switch g.IntN(15) {
	case 0, 1:
		return "type", g.pick(someTypes...)
	case 2:
		return g.pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), g.pick(someNumbers...)
	case 3:
		return g.pick("min", "max") + g.pick("Length", "Items", "Properties"), g.pick("0", "1", "2")
	case 4:
		return "const", g.value(1)
	case 5:
		return "enum", several(func() string { return g.value(1) })
	case 6:
		return "pattern", g.pick(somePatterns...)
	case 7:
		return "required", "[" + g.pick(someNames...) + "]"
	case 8:
		return "properties", g.members(sub)
	case 9:
		return g.pick("items", "additionalProperties"), sub()
	case 10:
		return g.pick("allOf", "anyOf", "oneOf", "oneOf"), several(sub)
	case 11:
		return "$ref", g.pick(`"#"`, `"#/definitions/d"`, `"#/definitions/d"`)
	case 12:
		return g.pick("nullable", "nullable", "uniqueItems"), "true"
	case 13:
		return g.pick("not", "if", "then", "else", "contains", "propertyNames", "additionalItems", "unevaluatedItems", "unevaluatedProperties"), sub()
	default:
		rare := [][2]string{
			{"multipleOf", "2"}, {"items", several(sub)}, {"prefixItems", several(sub)}, {"$dynamicRef", `"#/definitions/d"`},
			{"patternProperties", g.members(sub)}, {"dependentSchemas", g.members(sub)}, {"dependencies", g.members(sub)},
			{"dependentRequired", `{"a":["b"]}`}, {"if", `true,"then":` + sub()}, {"$recursiveRef", `"#/definitions/d"`},
		}
		chosen := rare[g.IntN(len(rare))]
		return chosen[0], chosen[1]
	}
}

func (g generator) keywords(depth int) string {
	text := `"title":""`
	for range 1 + g.IntN(3) {
		if name, value := g.keyword(depth); !strings.Contains(text, `"`+name+`"`) {
			text += fmt.Sprintf(`,%q:%s`, name, value)
		}
	}
	return text
}

func (g generator) schema(depth int) string {
	if depth <= 0 {
		return g.pick("true", "false", `{"type":`+g.pick(someTypes...)+g.pick("", `,"nullable":true`)+`}`)
	}
	return "{" + g.keywords(depth) + "}"
}

func (g generator) document() string {
	draft := g.pick("", "", draft07+",", `"$schema":"https://json-schema.org/draft/2019-09/schema",`)
	return `{` + draft + `"definitions":{"d":` + g.schema(1) + `},` + g.keywords(1+g.IntN(2)) + `}`
}

// compare fails the test if the fast path accepts what the library refuses.
func compare(t *testing.T, s *Schema, source, value string) (fast, valid bool) {
	t.Helper()
	fast = s.plan.accepts([]byte(value))
	problems := s.validate([]byte(value))
	if fast && problems != nil {
		t.Fatalf("accepted\nschema %s\nvalue  %s\nbut    %s", source, value, Explain(problems))
	}
	if strings.Contains(Explain(problems), errInternal.Error()) {
		t.Fatalf("the library panicked\nschema %s\nvalue  %s", source, value)
	}
	return fast, problems == nil
}

func TestFastPathNeverAcceptsWhatTheLibraryRefuses(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2031, 405))}
	var accepted, refused int
	for range 2000 {
		source := g.document()
		s, err := Compile([]byte(source))
		if err != nil {
			continue
		}
		for range 40 {
			switch fast, valid := compare(t, s, source, g.value(2)); {
			case fast:
				accepted++
			case !valid:
				refused++
			}
		}
	}
	if accepted < 10_000 || refused < 10_000 {
		t.Errorf("%d accepted and %d refused: too few to show anything", accepted, refused)
	}
}

func FuzzFastPath(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 40 {
		f.Add(g.document(), g.value(2))
	}
	f.Add(orderSchema, order)
	f.Add(orderSchema, order[:len(order)/2])
	f.Fuzz(func(t *testing.T, source, value string) {
		s, err := Compile([]byte(source))
		switch {
		case err != nil:
		case jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)):
			compare(t, s, source, value)
		default:
			s.Check([]byte(value)) // must return
		}
	})
}

const (
	orderSchema = `{"type":"object","required":["customer","items"],"additionalProperties":false,"properties":{
		"customer":{"type":"integer","minimum":1},
		"status":{"enum":["paid","pending"]},
		"note":{"anyOf":[{"type":"string","maxLength":200},{"type":"null"}]},
		"items":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/item"}}},
		"$defs":{"item":{"type":"object","required":["sku"],"properties":{
			"sku":{"type":"string"},"price":{"type":"number","exclusiveMinimum":0}}}}}`
	order = `{"customer":1,"status":"paid","note":"Leave it at the \"side\" door","items":[{"sku":"A-1","price":9.5},{"sku":"B-22","price":120}]}`
)

func TestFastPathDoesNotAllocate(t *testing.T) {
	s, value := mustCompile(t, orderSchema), []byte(order)
	// The average is rounded down, which forgives the race detector for emptying pools.
	if n := testing.AllocsPerRun(1000, func() { s.Check(value) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkCheck(b *testing.B) {
	s := mustCompile(b, orderSchema)
	for _, c := range []struct {
		name  string
		check func([]byte) []Problem
		value string
	}{
		{"fast", s.Check, order},
		{"library", s.validate, order},
		{"refused", s.Check, strings.Replace(order, "9.5", `"9.5"`, 1)},
	} {
		b.Run(c.name, func(b *testing.B) {
			value := []byte(c.value)
			b.ReportAllocs()
			for b.Loop() {
				if refused := c.check(value) != nil; refused != (c.name == "refused") {
					b.Fatal("wrong verdict")
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, orderSchema)
	}
}
