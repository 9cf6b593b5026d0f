package approval

import (
	"bytes"
	"cmp"
	"context"
	"crypto/cipher"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

// MaxReason is the length of a decision's reason, in characters.
const MaxReason = 500

// ErrLongReason refuses a decision whose reason is past MaxReason.
var ErrLongReason = fmt.Errorf("the reason is longer than %d characters", MaxReason)

const (
	defaultLife = time.Hour
	patience    = 5 * time.Second // for the store, while a call waits on it
)

// Store is what a Desk needs of the database. Each change is one synced
// transaction, which also appends its audit entry.
type Store interface {
	// OpenApproval saves a, unless one with its digest is unspent and unexpired:
	// then it returns that one. Past a cap it fails with ErrTooMany.
	OpenApproval(ctx context.Context, a Approval, input Sealed) (Approval, error)
	DecideApproval(ctx context.Context, workspace, id string, d Decision) (Approval, error)
	Approval(ctx context.Context, workspace, id string) (Approval, error)
	Approvals(ctx context.Context, f Filter) ([]Approval, error)
	ApprovalInput(ctx context.Context, workspace, id string) (Sealed, error)
	// NoteWaiting sets the lease of an open approval, and why its call left, if it has.
	NoteWaiting(ctx context.Context, id string, until time.Time, refused call.Code) error
	// Definition returns a tool's sealed definition, or "" if it is not kept.
	Definition(ctx context.Context, workspace, server, tool string, hash audit.Digest) (string, error)
	// PendingApprovals returns those of the ids that are still pending.
	PendingApprovals(ctx context.Context, ids []string) ([]string, error)
	Marks(ctx context.Context, workspace string, holder policy.Holder) ([]policy.Mark, error)
	SweepApprovals(ctx context.Context, now time.Time) error
}

// Desk opens, shows and decides approvals. The committer spends them. A Desk is
// safe for concurrent use and starts no goroutine.
type Desk struct {
	store  Store
	keys   *audit.Keys
	cipher cipher.AEAD
	tools  *definition.Sealer
	watch  *watch
}

// NewDesk returns a desk. All that share a store must share the key.
func NewDesk(s Store, k home.Key) *Desk {
	return &Desk{store: s, keys: audit.NewKeys(k), cipher: k.Cipher("approval input"), tools: definition.NewSealer(k), watch: newWatch(s)}
}

// Proposal is a call that needs approval.
type Proposal struct {
	// What the approval is bound to.
	Workspace  string
	Server     string
	Origin     string // the server's command or URL; digested, never stored
	Caller     string
	Tool       string
	Definition audit.Digest
	Arguments  []byte // absent and null count as {}
	Quorum     policy.Quorum
	AskClient  bool

	Call       string
	Rule       string
	Holder     policy.Holder
	Effect     call.Effect
	Expires    time.Duration // from now; 0 means an hour
	WaitsUntil time.Time     // when the call stops waiting for a decision
}

// Propose returns the live approval for this exact call, which may be pending,
// approved or denied, and otherwise opens one. Repeating it after an error is safe.
func (d *Desk) Propose(ctx context.Context, p Proposal) (Approval, error) {
	input, err := checkInput(p.Arguments)
	if err != nil {
		return Approval{}, err
	}
	now := time.Now().UTC().Truncate(time.Millisecond) // as the store keeps it
	a := Approval{
		ID: call.NewID(now), Workspace: p.Workspace, State: Pending,
		Server: p.Server, Tool: p.Tool, Effect: p.Effect, Caller: p.Caller, Call: p.Call, Rule: p.Rule, Holder: p.Holder,
		Definition: p.Definition, Input: d.keys.Input(input),
		Quorum: p.Quorum, WaitsUntil: lease(now, p.WaitsUntil),
		Created: now, Expires: now.Add(cmp.Or(p.Expires, defaultLife)).Truncate(time.Millisecond),
	}
	a.Digest = d.digest(p, a.Input)

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if a, err = d.store.OpenApproval(ctx, a, d.seal(a, input)); err != nil {
		return Approval{}, fmt.Errorf("open an approval: %w", err)
	}
	return a, nil
}

// Covers reports whether a is bound to exactly the call that p describes.
func (d *Desk) Covers(a Approval, p Proposal) bool {
	return a.Digest == d.digest(p, d.keys.Input(p.Arguments))
}

func (d *Desk) digest(p Proposal, input audit.Digest) audit.Digest {
	parts := [][]byte{
		[]byte(p.Workspace), []byte(p.Server), []byte(p.Origin),
		[]byte(p.Caller), []byte(p.Tool), []byte(p.Definition), []byte(input),
	}
	if len(p.Quorum) > 0 { // so that an approval under a laxer rule does not do
		parts = append(parts, []byte(p.Quorum.String()))
	}
	if p.AskClient { // nor the caller's own consent, once the rule no longer asks for it
		parts = append(parts, []byte("ask: client"))
	}
	return d.keys.Bytes("approval", parts...)
}

// checkInput returns the arguments to keep, if a person can be shown them whole.
func checkInput(arguments []byte) ([]byte, error) {
	if len(arguments) > MaxInput {
		return nil, ErrTooLarge
	}
	if trimmed := bytes.Trim(arguments, " \t\r\n"); len(trimmed) == 0 || string(trimmed) == "null" {
		return []byte("{}"), nil
	}
	if _, err := audit.Canonical(nil, arguments); err != nil || !utf8.Valid(arguments) {
		return nil, ErrUnreadable
	}
	return arguments, nil
}

// Get returns one approval, or ErrNotFound.
func (d *Desk) Get(ctx context.Context, workspace, id string) (Approval, error) {
	a, err := d.store.Approval(ctx, workspace, id)
	if err != nil {
		return Approval{}, fmt.Errorf("approval %s: %w", id, err)
	}
	return a, nil
}

// List returns one page of approvals, newest first.
func (d *Desk) List(ctx context.Context, f Filter) ([]Approval, error) {
	f.Limit = cmp.Or(f.Limit, MaxOpenPerWorkspace)
	list, err := d.store.Approvals(ctx, f)
	if err != nil {
		return nil, fmt.Errorf("list approvals: %w", err)
	}
	return list, nil
}

// Input returns the arguments of an open approval, byte for byte as proposed.
// Once it is spent, denied or expired, the error is ErrRemoved.
func (d *Desk) Input(ctx context.Context, workspace, id string) ([]byte, error) {
	a, err := d.Get(ctx, workspace, id)
	if err != nil {
		return nil, err
	}
	input, err := d.input(ctx, a)
	if err != nil {
		return nil, fmt.Errorf("approval %s: %w", id, err)
	}
	return input, nil
}

func (d *Desk) input(ctx context.Context, a Approval) ([]byte, error) {
	if !a.State.Open() {
		return nil, ErrRemoved
	}
	sealed, err := d.store.ApprovalInput(ctx, a.Workspace, a.ID)
	if err != nil {
		return nil, err
	}
	return d.unseal(a, sealed)
}

// Decide records a decision from any channel, and returns once it is on disk. The
// approval may still be pending then. If Check refuses, it is returned as it stands.
func (d *Desk) Decide(ctx context.Context, workspace, id string, decision Decision) (Approval, error) {
	if utf8.RuneCountInString(decision.Reason) > MaxReason {
		return Approval{}, ErrLongReason
	}
	decision.Reason = human.Printable(redact.Text(decision.Reason))
	a, err := d.store.DecideApproval(ctx, workspace, id, decision)
	if err != nil {
		return a, fmt.Errorf("approval %s: %w", id, err)
	}
	return a, nil
}

// Sweep records the expiry of approvals in every workspace, and erases the
// inputs that are no longer needed. Nothing's validity depends on it. With
// nothing to do it only reads.
func (d *Desk) Sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.store.SweepApprovals(ctx, time.Now()); err != nil {
		return fmt.Errorf("sweep approvals: %w", err)
	}
	return nil
}
