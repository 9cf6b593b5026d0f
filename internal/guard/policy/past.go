package policy

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// Past is a call as the log has it: its Arguments have been through redaction.
type Past struct {
	Call
	Nameless      bool // the tool's name was not kept, so its effect is unknown too
	MaybeDeclared bool // nobody knows whether it was Declared
}

// Reconsider is Decide for a past call. The live decision lay between the two
// that it returns, which are the same unless something is undecided. They may
// share their lists.
func (p *Policy) Reconsider(c Past) (lenient, strict Decision) {
	e := evaluation{call: c.Call, past: &c}
	strict, leaned := p.decideAll(&e, strictly)
	if !leaned {
		return strict, strict
	}
	lenient, _ = p.decideAll(&e, leniently)
	return lenient, strict
}

// PresetFinding is what one preset's rules make of a past call.
type PresetFinding struct {
	Examined          bool // the call names the kind of thing that they look at
	Denied, Undecided bool // a call that would be held counts too
}

// TryPresets judges a past call by each preset in use, whatever the others say.
// It leaves out those that the call does not concern, and adds the marks that it would set.
func (p *Policy) TryPresets(c Past) (findings map[string]PresetFinding, sure, maybe []Marking) {
	e := evaluation{call: c.Call, past: &c}
	for i := range p.rules {
		r := &p.rules[i]
		if r.Preset == "" {
			continue
		}
		match, f := e.matches(r), findings[r.Preset]
		applies := match == holds || match == unevaluable
		f.Examined = f.Examined || r.Flows == call.FlowUntrusted && applies ||
			r.when != nil && slices.ContainsFunc(r.when.needs, e.call.read(true).has) && !e.call.reading.Opaque
		if r.Deny != "" || r.Approval != nil {
			f.Denied, f.Undecided = f.Denied || applies, f.Undecided || match == undecided
		}
		for _, name := range r.Marks {
			if applies {
				sure = append(sure, Marking{Name: name})
			}
			if match != fails {
				maybe = append(maybe, Marking{Name: name})
			}
		}
		if f == (PresetFinding{}) {
			continue
		}
		if findings == nil {
			findings = map[string]PresetFinding{}
		}
		findings[r.Preset] = f
	}
	return findings, sure, maybe
}

// HasConditions reports whether any decision can depend on a call's arguments.
func (p *Policy) HasConditions() bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return r.when != nil || r.auto != nil || r.sum != nil || r.Flows != 0 })
}

// leaning says which way everything that is undecided is taken.
type leaning bool

const (
	strictly  leaning = false
	leniently leaning = true
)

func (l leaning) prefers(timeout, other time.Duration) bool {
	return l == strictly && timeout < other || l == leniently && timeout > other
}

// gaps finds what redaction took from stored arguments. Live ones have nil.
type gaps struct {
	met bool // the running condition was given an unknown value
}

func (g *gaps) unknown() ref.Val {
	g.met = true
	return types.NewUnknown(0, nil)
}

// hide reports whether a stored string may differ from what was sent. One that
// holds compact JSON may have lost its spacing, which leaves no mark.
func (g *gaps) hide(text string) bool {
	if g == nil || !strings.ContainsAny(text, "[{") {
		return false
	}
	if redact.Altered([]byte(text)) {
		return true
	}
	compact := jsontext.Value(text)
	return compact.Compact() == nil && len(compact) == len(text)
}

// cutAt reports whether a list's last item, at the start of rest, stands for
// items that were dropped.
func (g *gaps) cutAt(rest []byte) bool {
	return g != nil && bytes.HasPrefix(bytes.TrimLeft(rest, ", \t\r\n"), []byte(`"[cut`))
}
