package policy

import (
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/redact"
)

// Call is what rules can see of a call.
type Call struct {
	Server, Tool       string
	Key, KeyName, User string
	Effect             call.Effect
	Declared           bool   // destructive by the configuration or an explicit hint
	Arguments          []byte // raw JSON; nil when absent
}

// Decision is what the rules ask of one call. It belongs to the caller.
type Decision struct {
	Timeout  time.Duration
	Deny     *Denial
	Limits   []Limit
	Approval *Approval
	Mask     redact.Level
	Warnings []call.Code // what rules with enforce: false would have done
}

// Denial is a refusal by the first matching deny rule.
type Denial struct {
	Rule    string // such as decklog.yaml:12
	Message string
}

// Approval is what the matching approval rules ask for together: the shortest
// wait and expiry among them.
type Approval struct {
	Rule          string // the first that needs a person, or else the first
	Wait, Expires time.Duration
	Auto          bool // every one's auto condition holds
}

const unevaluableNote = " (The rule's condition could not be checked against these arguments: look at their names, types and size.)"

// Decide applies every rule to c. It counts nothing and keeps nothing. Unless a
// condition runs or a rule has something to say, it does not allocate.
func (p *Policy) Decide(c Call) Decision {
	d := Decision{Timeout: p.timeout}
	builtIn := c.Declared
	conditions := evaluation{call: c}
	for i := range p.rules {
		r := &p.rules[i]
		if !r.covers(c.Server, c.Tool, c.Effect) || !r.coversCaller(&c) {
			continue
		}
		match := holds
		if r.when != nil {
			match = conditions.of(r.when)
		}
		if match == fails {
			continue
		}
		// A rule in doubt restricts the call, but grants it nothing.
		d.restrict(r, match, &conditions)
		if match == holds {
			if r.Timeout > 0 && !r.advisory {
				d.Timeout = r.Timeout
			}
			builtIn = builtIn && !p.replacesBuiltIn(r)
		}
	}
	if builtIn {
		d.Limits = append(d.Limits, p.builtInLimit(c.Server, c.Tool))
	}
	return d
}

func (d *Decision) restrict(r *rule, match verdict, conditions *evaluation) {
	if r.Limit != nil {
		d.Limits = append(d.Limits, r.limit())
	}
	auto := r.auto != nil && conditions.of(r.auto) == holds
	if r.advisory {
		if r.Deny != "" {
			d.warn(call.Denied)
		}
		if r.Approval != nil && !auto {
			d.warn(call.ApprovalPending)
		}
		return
	}
	if r.Deny != "" && d.Deny == nil {
		d.Deny = &Denial{Rule: r.name, Message: r.Deny}
		if match == unevaluable {
			d.Deny.Message += unevaluableNote
		}
	}
	if r.Approval != nil {
		d.requireApproval(r, auto)
	}
	d.Mask = max(d.Mask, r.Mask)
}

func (d *Decision) requireApproval(r *rule, auto bool) {
	a := d.Approval
	if a == nil {
		d.Approval = &Approval{Rule: r.name, Wait: r.Approval.Wait, Expires: r.Approval.Expires, Auto: auto}
		return
	}
	if a.Auto && !auto {
		a.Rule, a.Auto = r.name, false
	}
	a.Wait, a.Expires = min(a.Wait, r.Approval.Wait), min(a.Expires, r.Approval.Expires)
}

func (d *Decision) warn(code call.Code) {
	if !slices.Contains(d.Warnings, code) {
		d.Warnings = append(d.Warnings, code)
	}
}
