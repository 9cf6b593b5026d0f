package schema

import (
	"strings"
	"testing"
	"time"
)

func TestPatternsMeanWhatECMAScriptSays(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		match, linear bool
	}{
		{`^(?!tmp)[a-z]+$`, "data", true, false},
		{`^(?!tmp)[a-z]+$`, "tmpfile", false, false},
		{`^(?!tmp)[a-z]+$`, "data\n", false, false},
		{`^(?!x)\d$`, "٣", false, false},
		{`^(?!x)\_$`, "_", true, false},
		{`^(?!x).$`, "😀", true, false},
		{`^(?:(?!x).)*$`, strings.Repeat("a", 40_000), true, false},
		{`^(a)\1$`, "aa", true, false},
		{`^\u00e9$`, "é", true, false},
		{`^[^]$`, "\n", true, false},
		{`^[]a]$`, "a", false, false},
		{`^a{2000}$`, strings.Repeat("a", 2000), true, false},
		{`b`, "abc", true, true},
		{`^a$`, "a\n", false, true},
		{`^\s$`, "\u00a0", true, true},
		{`^\S$`, "\v", false, true},
		{`^[\s\S]$`, "\u2028", true, true},
		{`^[^\s]$`, "\ufeff", false, true},
		{`^[\s-x]$`, "-", true, true},
		{`^[+-\s]$`, "-", true, true},
		{`^.$`, "\r", false, true},
		{`^.$`, "😀", true, true},
		{`^[.]\.$`, "a.", false, true},
		{`^\\s$`, `\s`, true, true},
		{`^\p{Letter}$`, "é", true, true},
		{`^(a+)+$`, strings.Repeat("a", 60) + "!", false, true},
		{`^[a-z]{1,900}b*$`, "a" + strings.Repeat("b", 5000), true, true},
		// What only another language's server can have written.
		{`(?i)^abc\Z`, "ABC", true, true},
		{`(?s)^.$`, "\n", true, true},
		{`^[[:alpha:].]+$`, "a.b", true, true},
	} {
		b := budget{steps: maxSteps, weight: 1, deadline: time.Now().Add(time.Hour)}
		p, err := compilePattern(c.pattern, &b)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
			continue
		}
		slow, backtracks := p.(*backtrackingPattern)
		if backtracks == c.linear {
			t.Errorf("%s: linear is %v", c.pattern, !backtracks)
		}
		if backtracks {
			slow.re.MatchTimeout = time.Minute // the machine may be busy
		}
		if got := p.MatchString(c.text); got != c.match {
			t.Errorf("%s on %.20q: %v", c.pattern, c.text, got)
		}
	}
}
