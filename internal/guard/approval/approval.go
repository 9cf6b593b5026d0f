// Package approval holds calls until a person decides on them. An approval is
// bound to one exact call, outlives the process, and can be spent once.
package approval

import (
	"errors"
	"fmt"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
)

// What an agent can make a person, and the store, put up with.
const (
	MaxInput            = 1 << 20 // bytes of arguments
	MaxOpenPerCaller    = 100
	MaxOpenPerWorkspace = 1000
)

// Why a proposal is refused, or an approval not shown.
var (
	ErrTooLarge   = fmt.Errorf("the arguments are larger than the %d MiB that an approval can hold", MaxInput>>20)
	ErrUnreadable = errors.New("the arguments are not valid JSON in UTF-8, so no person can be shown them exactly")
	ErrTooMany    = fmt.Errorf("too many approvals are open (at most %d for a caller and %d for a workspace)", MaxOpenPerCaller, MaxOpenPerWorkspace)
	ErrNotFound   = errors.New("no such approval")
	ErrRemoved    = errors.New("its input has been removed")
)

// State is where an approval is in its life.
type State string

// The states. Denied, Spent and Expired are final.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Denied   State = "denied"
	Spent    State = "spent"
	Expired  State = "expired"
)

// Voided begins the Reason of an approval that was ended before its time.
const Voided = "voided: "

// Open reports whether the call may yet run. Only then is its input kept.
func (s State) Open() bool { return s == Pending || s == Approved }

// Approval is one proposed call and the decisions on it. It holds no argument.
type Approval struct {
	ID         string       `json:"id"`
	Workspace  string       `json:"workspace"`
	State      State        `json:"state"`
	Server     string       `json:"server"`
	Tool       string       `json:"tool"`
	Effect     call.Effect  `json:"effect"`
	Caller     string       `json:"caller"`
	CallerName string       `json:"caller_name,omitempty"` // its key's or person's present one
	Call       string       `json:"call"`                  // the id of the call that opened it
	Rule       string       `json:"rule"`
	Digest     audit.Digest `json:"digest"` // of everything that it is bound to
	Definition audit.Digest `json:"definition"`
	Input      audit.Digest `json:"input_digest"` // as in the audit trail
	Created    time.Time    `json:"created"`
	Expires    time.Time    `json:"expires"`
	Decided    time.Time    `json:"decided,omitzero"`
	DecidedBy  string       `json:"decided_by,omitempty"`
	Reason     string       `json:"reason,omitempty"`

	Quorum policy.Quorum `json:"needs,omitempty"`
	Votes  []Vote        `json:"decisions,omitempty"` // oldest first
	Asker  Vote          `json:"-"`                   // the caller under its present name, to compare with deciders

	WaitsUntil time.Time `json:"-"` // the end of the lease that a held call renews
	Waiting    bool      `json:"agent_waits"`
	Refused    call.Code `json:"refused,omitempty"` // what ended the last held call
	UsedBy     string    `json:"used_by,omitempty"` // the call that spent it
	Repeats    string    `json:"repeats,omitempty"` // while open: the latest spent approval of the same tool and input

	Holder policy.Holder `json:"-"` // whose marks the rules may have gone by
}

// At returns the approval as it stands at a time, whether or not a sweep has
// recorded its expiry yet.
func (a Approval) At(now time.Time) Approval {
	if a.State.Open() && !now.Before(a.Expires) {
		a.State = Expired
	}
	a.Waiting = a.State.Open() && now.Before(a.WaitsUntil)
	return a
}

// Event is the audit entry for a step in the approval's life.
func (a Approval) Event(kind audit.Kind, actor string, at time.Time) audit.Event {
	return audit.Event{
		Kind: kind, Time: at, Actor: actor, Approval: a.ID, Call: a.Call, Server: a.Server, Tool: a.Tool,
		Effect: a.Effect, Rule: a.Rule, Input: a.Input, Definition: a.Definition, Reason: a.Reason,
	}
}

// Filter selects approvals of one workspace.
type Filter struct {
	Workspace string
	All       bool   // not only the pending ones
	Before    string // only ids before this one, to fetch the next page
	Limit     int    // 0 means MaxOpenPerWorkspace, which holds every pending one
}
