package definition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/home"
)

func withSchema(schema string) []byte { return []byte(`{"name":"t","inputSchema":` + schema + `}`) }

func TestOrderFreeListsAreNoChange(t *testing.T) {
	s := NewSealer(home.Key{})
	for shape, same := range map[string]bool{
		`{"required":[%s]}`:                                               true,
		`{"properties":{"const":{"enum":[%s]}}}`:                          true,
		`{"$defs":{"d":{"items":[{"type":[%s]}]}}}`:                       true,
		`{"anyOf":[{"required":[%s]},{"required":["a","c"]}]}`:            true,
		`{"dependentRequired":{"x":[%s]}}`:                                true,
		`{"default":{"required":[%s]}}`:                                   false,
		`{"enum":[[%s]]}`:                                                 false,
		`{"properties":{"required":{"examples":[%s]}}}`:                   false,
		`{"properties":{"v":{"const":{"properties":{"required":[%s]}}}}}`: false,
	} {
		hashA, normalA, _ := s.Seal(withSchema(fmt.Sprintf(shape, `"a","long"`)))
		hashB, normalB, _ := s.Seal(withSchema(fmt.Sprintf(shape, `"long", "a"`)))
		if hashA == hashB || normalA == normalB != same {
			t.Errorf("%s: equal hashes %v, equal normal forms %v", shape, hashA == hashB, normalA == normalB)
		}
	}
}

func TestCompare(t *testing.T) {
	s := NewSealer(home.Key{})
	for _, c := range []struct{ before, after, want string }{
		{`{"required":["b","a"],"x":1}`, `{"required":["a","b"],"x":2}`, `inputSchema.x 1 2; <nil>`},
		{`{"a.b":{"c":1}}`, `{"a":{"b":1}}`, `inputSchema.a  {"b":1}; inputSchema."a.b" {"c":1} ; <nil>`},
		{`{"a":2}`, `{"a":1,"a":2}`, `inputSchema {"a":2} "{\"a\":1,\"a\":2}"; <nil>`},
		{`{}`, `"` + strings.Repeat("x", maxText) + `"`, errNoLatest.Error()},
		{`"` + strings.Repeat("x", maxText) + `"`, `{}`, `inputSchema  {}; name  "t"; ` + errNoPinned.Error()},
	} {
		_, _, before := s.Seal(withSchema(c.before))
		_, _, after := s.Seal(withSchema(c.after))
		changes, err := s.Compare(before, after)
		got := ""
		for _, change := range changes {
			got += fmt.Sprintf("%s %s %s; ", change.Path, []byte(change.Old), []byte(change.New))
		}
		if got += fmt.Sprint(err); got != c.want || strings.Contains(before, "inputSchema") {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
