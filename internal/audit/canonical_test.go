package audit

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

func TestCanonical(t *testing.T) {
	for in, want := range map[string]string{
		` { "b" : [ 1 , {"z":null,"a":true} ] ,"a":{} } `: `{"a":{},"b":[1,{"a":true,"z":null}]}`,
		`{"a b":1,"a":2}`:                     `{"a":2,"a b":1}`,
		`[9007199254740993,1.0,1E2,-0]`:       `[9007199254740993,1.0,1E2,-0]`,
		`"\u0041\/\u00e9\uD83D\uDE00"`:        `"A/é😀"`,
		`"\u000A\u001F\u0022\u005C\t\\u0041"`: `"\n\u001f\"\\\t\\u0041"`,
		`"\uD800\u0041\uDC00\uFFFD"`:          "\"\\ud800A\\udc00\ufffd\"",
		`{"\ud801":1,"\ud800":2}`:             `{"\ud800":2,"\ud801":1}`,
		"{\"\xff\":1,\"\xfe\":\"\xc3\"}":      "{\"\xfe\":\"\xc3\",\"\xff\":1}",
	} {
		got, err := Canonical([]byte("kept:"), []byte(in))
		if err != nil || string(got) != "kept:"+want {
			t.Errorf("Canonical(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
}

func TestCanonicalRefuses(t *testing.T) {
	deep := strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)
	for in, want := range map[string]error{
		``: errNotJSON, `{`: errNotJSON, `[1,]`: errNotJSON, `1 2`: errNotJSON, `{1:2}`: errNotJSON,
		`{{}:2}`: errNotJSON, `"\u12"`: errNotJSON, `[}`: errNotJSON, `{} "`: errNotJSON,
		`{"a":1,"a":1}`:            errDuplicateName,
		`{"a":1,"b":2,"\u0061":3}`: errDuplicateName,
		deep:                       errTooDeep,
	} {
		if _, err := Canonical(nil, []byte(in)); !errors.Is(err, want) {
			t.Errorf("Canonical(%.20q): %v, want %v", in, err, want)
		}
	}
}

// A model of JSON values, in which equal means the same value. A string is a
// list of symbols, so that it can hold what a Go string would blur.
type (
	literal string
	symbols string // each byte picks a row of spellings
)

// spellings lists, for each symbol, every way that the tests write it. No two
// neighbours join into a third symbol.
var spellings = [][]string{
	{"a", `\u0061`},
	{"/", `\/`, `\u002F`},
	{`\n`, `\u000a`, `\u000A`},
	{`\"`, `\u0022`},
	{`\\`, `\u005c`},
	{`\u0000`},
	{"é", `\u00E9`},
	{"😀", `\ud83d\ude00`, `\uD83D\uDE00`},
	{"\ufffd", `\ufffd`},
	{`\ud800`, `\uD800`},
	{`\ud801`},
	{"ud800"},
	{"\xff"},
	{"\xc3"},
	{"\xed\xa0\x80"},
}

func drawSymbols(t *rapid.T) symbols {
	return symbols(rapid.SliceOfN(rapid.ByteMax(byte(len(spellings)-1)), 0, 3).Draw(t, "string"))
}

func drawValue(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, min(1+2*depth, 3)).Draw(t, "type") {
	case 0:
		return rapid.SampledFrom([]literal{"null", "true", "1", "1.0", "9007199254740992", "9007199254740993"}).Draw(t, "literal")
	case 1:
		return drawSymbols(t)
	case 2:
		list := []any{}
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			list = append(list, drawValue(t, depth-1))
		}
		return list
	}
	object := map[symbols]any{}
	for range rapid.IntRange(0, 4).Draw(t, "members") {
		object[drawSymbols(t)] = drawValue(t, depth-1)
	}
	return object
}

// spell writes v with random key order, spacing and escapes.
func spell(t *rapid.T, v any) string {
	var parts []string
	var text string
	switch v := v.(type) {
	case literal:
		text = string(v)
	case symbols:
		for _, s := range []byte(v) {
			text += rapid.SampledFrom(spellings[s]).Draw(t, "spelling")
		}
		text = `"` + text + `"`
	case []any:
		for _, item := range v {
			parts = append(parts, spell(t, item))
		}
		text = "[" + strings.Join(parts, ",") + "]"
	case map[symbols]any:
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(v))).Draw(t, "order") {
			parts = append(parts, spell(t, key)+":"+spell(t, v[key]))
		}
		text = "{" + strings.Join(parts, ",") + "}"
	}
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"})
	return space.Draw(t, "before") + text + space.Draw(t, "after")
}

func formOf(t *rapid.T, v any) string {
	form, err := Canonical(nil, []byte(spell(t, v)))
	if err != nil {
		t.Fatal(err)
	}
	return string(form)
}

func TestSpellingDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawValue(t, 3)
		if a, b := formOf(t, v), formOf(t, v); a != b {
			t.Fatalf("one value has the forms %q and %q", a, b)
		}
	})
}

func TestDifferentValuesNeverShareAForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string]any{}
		for range 60 {
			v := drawValue(t, 1)
			form := formOf(t, v)
			if other, ok := seen[form]; ok && !reflect.DeepEqual(v, other) {
				t.Fatalf("%q and %q share the form %q", v, other, form)
			}
			seen[form] = v
		}
	})
}

func TestEveryCodeUnitHasItsOwnForm(t *testing.T) {
	seen := map[string]rune{}
	for r := range rune(0x10000) {
		form, err := Canonical(nil, fmt.Appendf(nil, `"\u%04X"`, r))
		if other, shared := seen[string(form)]; err != nil || shared {
			t.Fatalf("%U has the form %q, as %U has: %v", r, form, other, err)
		}
		seen[string(form)] = r
		if want, _ := jsontext.AppendQuote(nil, string(r)); !utf16.IsSurrogate(r) && !bytes.Equal(form, want) {
			t.Fatalf("%U is written %q, want %q", r, form, want)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{`{"b":[1e2,"\u00e9"],"a":{"d":1,"c":2}}`, `["\ud800\ud800\udc00"]`, "\"\xff\\n\"", `{"a":1,"a":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		before := bytes.Clone(in)
		form, err := Canonical(nil, in)
		if !bytes.Equal(in, before) {
			t.Fatal("the input was changed")
		}
		// For strict JSON the library is a second opinion; it sorts in another order.
		want, strict := jsontext.AppendFormat(nil, in, jsontext.ReorderRawObjects(true))
		if err != nil {
			if strict == nil && !errors.Is(err, errTooDeep) {
				t.Fatalf("valid JSON was refused: %v", err)
			}
			return
		}
		if again, err := Canonical(nil, form); err != nil || !bytes.Equal(again, form) {
			t.Fatalf("the form of %q is %q, %v", form, again, err)
		}
		got, err := jsontext.AppendFormat(nil, form, jsontext.ReorderRawObjects(true))
		if (err == nil) != (strict == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("the value changed from %q (%v) to %q (%v)", want, strict, got, err)
		}
	})
}

func BenchmarkCanonical(b *testing.B) {
	arguments := []byte(`{"order_id":7,"amount":12.5,"reason":"arrived \"broken\"","items":[{"sku":"A-1","quantity":2}]}`)
	form := make(jsontext.Value, 0, len(arguments))
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			must(Canonical(form[:0], arguments))
		}
	})
	b.Run("RFC 8785", func(b *testing.B) {
		for b.Loop() {
			form = append(form[:0], arguments...)
			if err := form.Canonicalize(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
