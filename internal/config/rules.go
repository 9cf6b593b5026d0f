package config

import (
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	defaultWait    = 45 * time.Second // some clients give up on a call at 60 s
	defaultExpires = time.Hour
	defaultDenial  = "This call is not allowed."
	maxRuleName    = 128
	maxMarkName    = 64
	maxApprovers   = 10
)

// Rule is one entry under rules. An empty list matches every call, and a zero
// action is one that the rule does not take.
type Rule struct {
	Line   int
	Name   string // optional
	Preset string // that it comes from, if any

	Servers []Glob
	Tools   []ToolGlob
	Effects []call.Effect
	Keys    []Glob
	Roles   []string // any of them
	When    *Condition
	Flows   call.Flow // any of them

	After, UnlessAfter []string // all of these marks

	Timeout  time.Duration
	Deny     string // the message for the agent
	Limit    *Limit
	NoLimit  bool // limit: none
	Approval *Approval
	Mask     redact.Level
	Marks    []string

	Enforce *bool // nil follows the file's own enforce
}

// Condition is a CEL expression that has not been compiled yet.
type Condition struct {
	Line    int
	Source  string // with variables expanded
	Written string // without, for display
}

// Limit caps the calls that a rule matches, or as a budget the sum of their amounts.
type Limit struct {
	Calls int
	Sum   *Condition // nil unless it is a budget
	Max   call.Amount
	Every time.Duration // 0 is for ever
	Per   Scope
}

// Scope says whose calls share a count.
type Scope uint8

// The scopes.
const (
	PerSession Scope = iota
	PerKey
	PerWorkspace
)

var scopeWords = []string{"session", "key", "workspace"}

// String gives the file's word for s.
func (s Scope) String() string { return scopeWords[s] }

// Approval holds a call until a person or Auto approves it.
type Approval struct {
	Wait, Expires time.Duration
	Auto          *Condition
	By            []string // roles, of which each approver needs one
	Count         int      // of approvers; 0 is one
	AskClient     bool     // also asks in the agent's own window
}

func (f *file) checkRuleNames(rules []Rule) {
	lines := map[string]int{}
	for _, r := range rules {
		switch line, taken := lines[r.Name]; {
		case !taken || r.Name == "":
			lines[r.Name] = r.Line
		case r.Preset != "":
			f.failf(line, "the preset %s has a rule of this name too: take it out of use, or rename this rule", r.Preset)
		default:
			f.failf(r.Line, "the rule on line %d has this name too; rows could not tell them apart", line)
		}
	}
}

func readRuleName(v value) string {
	name := v.text()
	if len(name) > maxRuleName || strings.ContainsFunc(name, unicode.IsControl) {
		v.failf("a rule's name is one line of up to %d bytes", maxRuleName)
	}
	return name
}

func readRule(v value) Rule {
	r := Rule{Line: v.line}
	present := v.fields(fields{
		"name":         func(v value) { r.Name = readRuleName(v) },
		"server":       func(v value) { r.Servers = readEach(v.some(), value.glob) },
		"tool":         func(v value) { r.Tools = readEach(v.some(), value.toolGlob) },
		"effect":       func(v value) { r.Effects = readEach(v.some(), value.effect) },
		"key":          func(v value) { r.Keys = readEach(v.some(), value.glob) },
		"role":         func(v value) { r.Roles = readEach(v.some(), value.roleName) },
		"when":         func(v value) { r.When = readCondition(v) },
		"flow":         r.readFlows,
		"after":        func(v value) { r.After = readEach(v.some(), readMarkName) },
		"unless_after": func(v value) { r.UnlessAfter = readEach(v.some(), readMarkName) },
		"mark":         func(v value) { r.Marks = readEach(v.some(), readMarkName) },
		"timeout":      func(v value) { r.Timeout = v.duration() },
		"deny":         func(v value) { r.Deny = readDenial(v) },
		"limit":        r.readLimit,
		"approval":     func(v value) { r.Approval = readApproval(v) },
		"mask_result":  func(v value) { r.Mask = redact.Secrets + redact.Level(v.choice("secrets", "all")) },
		"enforce":      func(v value) { r.Enforce = new(v.boolean()) },
	})
	actions := []string{"timeout", "deny", "limit", "approval", "mask_result", "mark"}
	if !slices.ContainsFunc(present, func(key string) bool { return slices.Contains(actions, key) }) {
		v.failf("this rule does nothing: give it one of %s", strings.Join(actions, ", "))
	}
	return r
}

func (r *Rule) readFlows(v value) {
	for _, item := range v.some() {
		r.Flows |= 1 << item.choice(call.FlowWords()...)
	}
}

func readMarkName(v value) string {
	name := v.text()
	odd := func(c rune) bool {
		return !unicode.In(c, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("_-./:", c)
	}
	if len(name) > maxMarkName || strings.ContainsFunc(name, odd) {
		v.invalid("a mark's name is one word of up to 64 bytes; write several as a list, as in [a, b]")
	}
	return name
}

func readMax(v value) (most call.Amount) {
	text, exact := strings.ReplaceAll(v.text(), "_", ""), false
	if strings.Trim(text, "0123456789.") == "" {
		if x, ok := new(big.Rat).SetString(text); ok {
			most, exact = call.AmountOf(x)
		}
	}
	if !exact || most == 0 {
		v.invalid("expected a number such as 200 or 99.95: above zero, at most a trillion, with up to six decimals")
	}
	return most
}

func readCondition(v value) *Condition {
	return &Condition{Line: v.line, Source: v.text(), Written: strings.TrimSpace(v.written())}
}

func readDenial(v value) string {
	switch on, ok := v.asBoolean(); {
	case !ok:
		return v.text()
	case on:
		return defaultDenial
	}
	return ""
}

func (r *Rule) readLimit(v value) {
	if !v.isMapping() {
		if r.NoLimit = v.is("none"); !r.NoLimit {
			v.expected("none, or keys as in {calls: 3, per: session}")
		}
		return
	}
	r.Limit = new(Limit)
	present := v.fields(fields{
		"calls": func(v value) { r.Limit.Calls = v.count() },
		"sum":   func(v value) { r.Limit.Sum = readCondition(v) },
		"max":   func(v value) { r.Limit.Max = readMax(v) },
		"every": func(v value) { r.Limit.Every = v.duration() },
		"per":   func(v value) { r.Limit.Per = Scope(v.choice(scopeWords...)) },
	})
	switch has := func(key string) bool { return slices.Contains(present, key) }; {
	case has("calls") && (has("sum") || has("max")):
		v.failf("a limit has calls, or else sum and max; for both, write two rules")
	case has("sum") != has("max"):
		v.failf("a budget needs both sum and max, as in {sum: args.amount, max: 200, every: 1d}")
	case !has("calls") && !has("sum"):
		v.failf(`limit: "calls" is missing (or, for a budget, sum and max)`)
	}
	// A window or a budget that a reconnect started again would be none.
	if (r.Limit.Every > 0 || r.Limit.Sum != nil) && !slices.Contains(present, "per") {
		r.Limit.Per = PerKey
	}
}

func readApprovers(v value) int {
	n := v.count()
	if n > maxApprovers {
		v.failf("count: an approval can need up to %d people", maxApprovers)
	}
	return n
}

func readApproval(v value) *Approval {
	a := &Approval{Wait: defaultWait, Expires: defaultExpires}
	if !v.isMapping() {
		on, ok := v.asBoolean()
		if !ok {
			v.expected("true, or keys as in {wait: 45s, expires: 1h}")
		}
		if !on {
			return nil
		}
		return a
	}
	v.fields(fields{
		"wait":    func(v value) { a.Wait = v.durationOrZero() },
		"expires": func(v value) { a.Expires = v.duration() },
		"auto":    func(v value) { a.Auto = readCondition(v) },
		"by":      func(v value) { a.By = readEach(v.some(), value.roleName) },
		"count":   func(v value) { a.Count = readApprovers(v) },
		"ask":     func(v value) { a.AskClient = v.choice("client", "none") == 0 },
	})
	return a
}
