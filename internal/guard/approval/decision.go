package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
)

// raceWindow is how long after another's approval a denial that does not say
// what it saw is taken to have raced with it, and not to take it back.
const raceWindow = 5 * time.Second

// Why a decision is refused.
var (
	ErrMismatch    = errors.New("its digest is not the one that was shown")
	ErrOwnCall     = errors.New("a key cannot approve its own call")
	ErrNotApprover = errors.New("your approval does not count for it")
	ErrDecided     = errors.New("it is not pending")
	ErrRepeated    = errors.New("you have approved it already")
)

// Decision is a person's answer, in any channel.
type Decision struct {
	Approve  bool
	By       string
	Name     string   // of By's key, which the store reads afresh
	Person   string   // or of the person, if By has signed on
	ByKey    bool     // By is a key or an OAuth subject. The user of a terminal, who may hold one too, counts for no quorum
	Roles    []string // that By has
	Client   bool     // given in the agent's own window, which counts for no quorum
	Override bool     // sets the quorum aside; only for someone at the store's terminal
	Reason   string   // the agent is told it, and the trail keeps it

	Digest audit.Digest // when set, the approval must have this digest
	Seen   State        // as the decider last saw it; with Pending, a denial takes no approval back
}

// Vote is a decision as the approval keeps it.
type Vote struct {
	Approve  bool      `json:"approve"`
	By       string    `json:"by"`
	Name     string    `json:"name,omitempty"` // of the key, at the time
	Time     time.Time `json:"time"`
	Roles    []string  `json:"roles,omitempty"` // those of By's that the quorum names
	Client   bool      `json:"client,omitzero"`
	Override bool      `json:"override,omitzero"`
	Reason   string    `json:"reason,omitempty"`

	Person string `json:"-"` // the present name of someone who signed on; looked up, and not kept here
}

// Who names the decider.
func (v Vote) Who() string { return cmp.Or(v.Name, v.Person, v.By) }

// is reports whether two deciders are one person. Keys of one name are, since that
// is how a key is rotated, and so is a key with the person whose name it has.
func (v Vote) is(other Vote) bool {
	namedFor := func(key, v Vote) bool {
		return key.Name != "" && slices.Contains([]string{v.Name, v.Person, v.By}, key.Name)
	}
	return v.By == other.By || namedFor(v, other) || namedFor(other, v)
}

func (d Decision) decider() Vote { return Vote{By: d.By, Name: d.Name, Person: d.Person} }

// Lacking returns the part of the quorum that the approvals so far do not meet.
func (a Approval) Lacking() (lacking policy.Quorum) {
	for _, need := range a.Quorum {
		for _, v := range a.Votes {
			if v.Override {
				return nil
			}
			if v.Approve && need.Accepts(v.Roles) {
				need.Count--
			}
		}
		if need.Count > 0 {
			lacking = append(lacking, need)
		}
	}
	return lacking
}

// Voted reports whether d's decider has given this answer before.
func (a Approval) Voted(d Decision) bool {
	return slices.ContainsFunc(a.Votes, func(v Vote) bool { return v.Approve == d.Approve && v.is(d.decider()) })
}

// Check returns why d would be refused, or nil. It is the one home of the rule on
// who decides. Anyone may deny, and an approved call can be denied until it is spent.
func (a Approval) Check(d Decision, now time.Time) error {
	a = a.At(now)
	own := d.ByKey && d.By == a.Caller
	if d.Seen == "" && now.Sub(a.Decided) < raceWindow && !own && !a.Voted(Decision{Approve: true, By: d.By}) {
		d.Seen = Pending
	}
	switch {
	case d.Digest != "" && d.Digest != a.Digest:
		return ErrMismatch
	case !a.State.Open(), a.State == Approved && (d.Approve || d.Seen == Pending):
		return fmt.Errorf("%w: it is already %s%s", ErrDecided, a.State, a.story())
	case !d.Approve:
		return nil
	case own:
		return ErrOwnCall
	case len(a.Quorum) == 0, d.Override:
		return nil
	case !d.ByKey, d.Client:
		return fmt.Errorf("%w: it needs %s", ErrNotApprover, a.Lacking())
	case a.Asker.is(d.decider()):
		return ErrOwnCall
	case a.Voted(d):
		return fmt.Errorf("%w, and it still needs %s", ErrRepeated, a.Lacking())
	case !slices.ContainsFunc(a.Lacking(), func(n policy.Need) bool { return n.Accepts(d.Roles) }):
		return fmt.Errorf("%w: it needs %s", ErrNotApprover, a.Lacking())
	}
	return nil
}

// story tells a late decider who was first.
func (a Approval) story() string {
	var steps []string
	for _, v := range a.Votes {
		verb := "denied"
		if v.Approve {
			verb = "approved"
		}
		steps = append(steps, fmt.Sprintf("%s %s it at %s", human.Printable(v.Who()), verb, v.Time.UTC().Format(time.RFC3339)))
	}
	if steps == nil {
		return ""
	}
	return " (" + strings.Join(steps, "; ") + ")"
}

// After returns the approval with d counted, and the audit entry for that. It
// stays pending until its quorum is met.
func (a Approval) After(d Decision, now time.Time) (Approval, audit.Event, error) {
	if err := a.Check(d, now); err != nil {
		return a.At(now), audit.Event{}, err
	}
	v := Vote{Approve: d.Approve, By: d.By, Name: d.Name, Time: now, Client: d.Client, Reason: d.Reason}
	lacked := a.Lacking()
	v.Override = d.Approve && d.Override && len(lacked) > 0
	for _, role := range d.Roles {
		if slices.ContainsFunc(a.Quorum, func(n policy.Need) bool { return slices.Contains(n.By, role) }) {
			v.Roles = append(v.Roles, role)
		}
	}
	a.Votes = append(slices.Clip(a.Votes), v)

	e := a.Event(audit.Approved, d.By, now)
	e.Reason = d.Reason
	switch lacking := a.Lacking(); {
	case !d.Approve:
		a.State, e.Kind = Denied, audit.Denied
	case len(lacking) > 0:
		e.Subject = "still needs " + lacking.String()
		return a, e, nil
	case v.Override:
		a.State, e.Subject = Approved, "override of "+lacked.String()
	case d.Client:
		a.State, e.Subject = Approved, "in the client"
	case len(a.Quorum) > 0:
		a.State, e.Subject = Approved, "completes "+a.Quorum.String()
	default:
		a.State = Approved
	}
	a.Decided, a.DecidedBy, a.Reason = now, d.By, d.Reason
	return a, e, nil
}
