package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact"
)

// Call is what rules can see of a call.
type Call struct {
	Kind               Kind
	Server, Tool       string
	Key, KeyName, User string
	FormerNames        []string // of the key
	Roles              config.Roles
	RolesUnknown       bool // as in the log, which does not keep them
	Effect             call.Effect
	Effects            call.EffectSet // others that the tool may have
	Alias              string         // another name of the server's, which only restricts
	Declared           bool           // destructive by the configuration or an explicit hint
	Arguments          []byte         // raw JSON; nil when absent
	Project, Client    string
	Base               meaning.Base // its Dir is "" unless the server sees our files
	Roams              bool         // of a past call: it may have started in any folder of the project
	OpenWorld          bool         // by the tool's explicit hint
	Memory             Memory       // nil knows nothing

	reading *reading
}

// Decision is what the rules ask of one call. It belongs to the caller.
type Decision struct {
	Timeout  time.Duration
	Deny     *Denial
	Limits   []Limit
	Approval *Approval
	Mask     redact.Level
	Marks    []Marking
	Warnings []call.Code // what rules with enforce: false would have done

	TimeoutRule string // "" when no rule sets the timeout
}

// Denial is a refusal by the first matching deny rule.
type Denial struct {
	Rule    string // such as decklog.yaml:12
	Message string
	ForNow  bool // the agent can do something about it
}

// Approval is what the matching approval rules ask for together: the shortest
// wait and expiry among them, and the approvers of each that needs a person.
type Approval struct {
	Rule          string // the first with a quorum, or else that needs a person, or else the first
	Wait, Expires time.Duration
	Auto          bool // every one's auto condition holds
	Quorum        Quorum
	AskClient     bool // every one that needs a person allows it, and there is no quorum
}

const unevaluableNote = " (The rule's condition could not be checked against these arguments: look at their names, types and size.)"

const unreadNote = " (Part of this call could not be read beforehand, and might do that. Write it out plainly, with no variable, script or piped input in its place.)"

// Decide applies every rule to c. It counts nothing and keeps nothing. Unless a
// condition runs or a rule has something to say, it does not allocate.
func (p *Policy) Decide(c Call) Decision {
	d, _ := p.decideAll(&evaluation{call: c}, strictly)
	return d
}

// decide also reports whether anything was undecided, and so settled by lean.
func (p *Policy) decide(e *evaluation, lean leaning) (d Decision, leaned bool) {
	c := &e.call
	d.Timeout = p.timeout
	builtIn := c.Declared
	if e.past != nil && e.past.MaybeDeclared {
		builtIn, leaned = lean == strictly, true
	}
	for i := range p.rules {
		r := &p.rules[i]
		match := e.matches(r)
		if match == fails {
			continue
		}
		auto := fails
		if r.auto != nil {
			auto = e.of(r.auto)
		}
		leaned = leaned || match == undecided || auto == undecided
		// A rule in doubt restricts the call, but grants it nothing.
		if match != undecided || lean == strictly {
			d.restrict(r, match, auto == holds || auto == undecided && lean == leniently)
			leaned = r.Limit != nil && e.charge(&d, r, lean) || leaned
		}
		if r.Timeout > 0 && !r.advisory && (match == holds || match == formerly && r.Timeout < d.Timeout ||
			match == undecided && lean.prefers(r.Timeout, d.Timeout)) {
			d.Timeout, d.TimeoutRule = r.Timeout, r.name
		}
		if match == holds || match == undecided && lean == leniently {
			builtIn = builtIn && !p.replacesBuiltIn(r)
		}
	}
	if builtIn {
		d.Limits = append(d.Limits, p.builtInLimit(c.Server, c.Tool))
	}
	return d, leaned
}

func (d *Decision) restrict(r *rule, match verdict, auto bool) {
	for _, name := range r.Marks { // a rule that is being tried out needs them as much as any
		d.mark(Marking{Name: name, Doubtful: match != holds, Advisory: r.advisory})
	}
	if r.Deny != "" {
		denial := Denial{Message: r.Deny, ForNow: len(r.UnlessAfter) > 0}
		if match == unevaluable && (r.when == nil || r.when.needs != nil) {
			denial.Message += unreadNote
		} else if match == unevaluable {
			denial.Message += unevaluableNote
		}
		d.deny(r, denial)
	}
	if r.advisory {
		if r.Approval != nil && !auto {
			d.warn(call.ApprovalPending)
		}
		return
	}
	if r.Approval != nil {
		asked := Approval{Rule: r.name, Wait: r.Approval.Wait, Expires: r.Approval.Expires, Auto: auto}
		if !auto {
			asked.Quorum = quorumOf(r.Approval)
			asked.AskClient = r.Approval.AskClient && asked.Quorum == nil
		}
		d.requireApproval(asked)
	}
	d.Mask = max(d.Mask, r.Mask)
}

// does says in words what the rule asks of a call.
func (r *rule) does() string {
	var parts []string
	if r.Deny != "" {
		parts = append(parts, "deny")
	}
	if r.sum != nil {
		parts = append(parts, "let "+oneLine(r.Limit.Sum)+" add up to "+r.limit().String())
	} else if r.Limit != nil {
		parts = append(parts, "allow "+r.limit().String())
	}
	if len(r.Marks) > 0 {
		parts = append(parts, "mark "+strings.Join(r.Marks, " and "))
	}
	if r.NoLimit {
		parts = append(parts, "lift the built-in limit")
	}
	if a := r.Approval; a != nil {
		text := "need approval (wait " + human.Duration(a.Wait) + ", expires " + human.Duration(a.Expires) + ")"
		if q := quorumOf(a); q != nil {
			text += " by " + q.String()
		} else if a.AskClient {
			text += ", which the client may give"
		}
		if a.Auto != nil {
			text += ", automatic when " + oneLine(a.Auto)
		}
		parts = append(parts, text)
	}
	if r.Timeout > 0 {
		parts = append(parts, "time out after "+human.Duration(r.Timeout))
	}
	switch r.Mask {
	case redact.Secrets:
		parts = append(parts, "mask secrets in the result")
	case redact.All:
		parts = append(parts, "mask secrets and personal data in the result")
	}
	return strings.Join(parts, "; ")
}

func (d *Decision) deny(r *rule, why Denial) {
	if r.advisory {
		d.warn(call.Denied)
	} else if d.Deny == nil {
		d.Deny = &Denial{Rule: r.name, Message: why.Message, ForNow: why.ForNow}
	}
}

func (d *Decision) requireApproval(asked Approval) {
	a := d.Approval
	if a == nil {
		d.Approval = new(asked)
		return
	}
	if !asked.Auto {
		if a.Auto || len(a.Quorum) == 0 && len(asked.Quorum) > 0 {
			a.Rule = asked.Rule
		}
		a.AskClient = asked.AskClient && (a.Auto || a.AskClient)
		a.Auto, a.Quorum = false, a.Quorum.and(asked.Quorum)
	}
	a.Wait, a.Expires = min(a.Wait, asked.Wait), min(a.Expires, asked.Expires)
}

func (d *Decision) warn(code call.Code) {
	if !slices.Contains(d.Warnings, code) {
		d.Warnings = append(d.Warnings, code)
	}
}
