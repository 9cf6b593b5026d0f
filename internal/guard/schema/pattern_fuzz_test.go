package schema

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"
)

// FuzzPattern holds that any pattern is refused or checked, and that rewriting
// one changes nothing on text where ECMA-262 and RE2 agree.
func FuzzPattern(f *testing.F) {
	f.Add(`^[\s\S-a]+.\S[[:alpha:]]{2}$`, "a bcde")
	f.Add(`(?<=a)(b)\1[^]`, "abbc")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		source, _ := json.Marshal(map[string]string{"pattern": pattern})
		value, _ := json.Marshal(text)
		if s, err := Compile(source); err == nil {
			s.Check(value) // must return
		}
		rewritten, ok := toRE2(pattern)
		before, beforeErr := regexp.Compile(pattern)
		after, afterErr := regexp.Compile(rewritten)
		unusual := func(r rune) bool { return r < ' ' || r > unicode.MaxASCII }
		if !ok || beforeErr != nil || afterErr != nil || strings.Contains(pattern, `\Q`) || strings.ContainsFunc(text, unusual) {
			return
		}
		if before.MatchString(text) != after.MatchString(text) {
			t.Fatalf("%s reads it otherwise", rewritten)
		}
	})
}
