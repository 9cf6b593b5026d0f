package admission

import (
	"context"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/policy"
)

// Request asks whether a call may run, and records that it will. It takes
// effect whole or not at all.
type Request struct {
	Workspace string
	Server    string
	Alias     string         // another name of the server's, whose pause holds too
	Key       string         // whose count a per-key limit uses
	Time      time.Time      // zero means now
	Change    bool           // a pause stops it
	Limits    []policy.Limit // per key or per workspace
	Spend     string         // the id of an approval to use up
	Events    []audit.Event  // appended, and synced, if the call may run
	Marks     []policy.Mark  // set if the call may run
	Refunds   []Charge       // of calls that did not run after all
}

// Charge is what a call has taken of a budget, as the store finds it again.
type Charge struct {
	Counter         string
	Expires, Amount int64
}

// Verdict answers a Request. At most one reason to refuse is set: the first
// that applies, in the order of the fields.
type Verdict struct {
	Paused      bool
	Over        *policy.Exceeded
	NotApproved bool // the approval is pending, spent, denied or expired
	Warned      bool // an advisory limit is exceeded; no reason to refuse
	Charges     []Charge
}

// OK reports whether the call may run.
func (v Verdict) OK() bool { return !v.Paused && v.Over == nil && !v.NotApproved }

// Batch is the work of one transaction.
type Batch struct {
	Workspace string
	Notes     []Note // appended before the events of any request
	Requests  []Request
}

// Note is an entry about a call whose intent was submitted earlier.
type Note struct {
	Event audit.Event
	// Doubtful says that a commit with this note, or with the call's intent,
	// reported failure and may have been saved all the same. The note is
	// appended only if the trail has that intent and does not have the note.
	Doubtful bool
}

// Store is what a Committer needs of the database.
type Store interface {
	// Admit commits a batch and returns a verdict for each request, decided in
	// order. The commit is synced if it appends to the trail. An empty batch
	// still takes the write lock. After an error the batch may have been
	// saved, unless the error is ErrUnreached or ErrRejected.
	Admit(ctx context.Context, b Batch) ([]Verdict, error)
}

// The failures after which nothing was saved.
var (
	ErrUnreached = errors.New("the store is locked or out of reach")
	ErrRejected  = errors.New("rolled back") // the fault may lie with one part of the batch
)
