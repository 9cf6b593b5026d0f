package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// A coding agent runs its own tools, and starts a process before each call and
// another after it. So a flight is put down in the home, and taken up again.

// Hook is what only a call that comes through a hook has.
type Hook struct {
	CallID    string        // the client's, if it gives one
	Names     []policy.Name // what an MCP tool may be called at its server, likeliest first
	Known     bool          // a wrapper or a gateway has announced the tool under one of them
	Wrapped   bool          // a wrapper has, so the call is left to it
	Subagent  bool
	HoldUntil time.Time  // the client runs the tool if a wait lasts much longer
	Protected *Protected // nil without self-protection
	Warnings  []call.Code
}

// HookOutcome is what a client says of a call that has ended.
type HookOutcome struct {
	Result      []byte // as the result of a tools/call
	Code        string // the tool's own, if it failed
	Took        time.Duration
	Unconfirmed bool // the client does not say whether it succeeded
	Interrupted bool
	Declined    bool // it never ran
}

// SharedSession returns a client's session whose calls pass through many processes.
func (g *Guard) SharedSession(client, id string) *Session {
	return &Session{id: g.Keys.StorableName(id), shared: handover.Digest(client + " " + id)}
}

// Before takes a hook's call along the path. It returns why the call must not
// run, or "" once the call is sure of its row.
func (g *Guard) Before(ctx context.Context, c Call) (reason string) {
	f := g.begin(c)
	entry := handover.Entry{Key: g.handoverKey(c, f.inputDigest()), State: handover.Open}
	// A client that reads another's settings too can hand us one event twice.
	var earlier []handover.State
	if entry.Call != "" {
		defer g.Handover.Lock(ctx, entry.Key)()
		for _, e := range g.Handover.List() {
			if e.Key == entry.Key {
				earlier = append(earlier, e.State)
			}
		}
	}
	if slices.Contains(earlier, handover.Open) {
		return ""
	}

	f.identify(c.Server.cached(f.Name))
	f.refusal = cmp.Or(f.sparesDecklog(), f.inheritMarks(ctx))
	if f.refusal == nil && (c.Fault != nil || !c.Hook.Wrapped) {
		if f.refusal = f.pausedAtServer(ctx); f.refusal == nil {
			f = g.Admit(ctx, c)
		}
	}
	entry.ID = f.row.ID
	if f.refusal == nil {
		err := g.Handover.Put(entry, f.putDown())
		if err == nil || !f.effect().Changes() {
			return ""
		}
		f.refusal = f.unavailable(ctx, err)
	}
	if entry.State = handover.State(f.refusal.code); !slices.Contains(earlier, entry.State) {
		f.refuse(f.refusal)
		_ = g.Handover.Put(entry, nil) // only a client that reports a refusal back needs it
	}
	return f.refusal.text
}

func (g *Guard) handoverKey(c Call, input audit.Digest) handover.Key {
	return handover.Key{
		Session: c.Session.shared, Tool: handover.Digest(c.Name),
		Call: handover.Digest(c.Hook.CallID), Input: handover.Digest(string(input)),
	}
}

func (f *Flight) putDown() *handover.Call {
	f.cleanBodies(wire.Frame{}, nil)
	c := &handover.Call{
		Row: f.row, Sealed: f.row.Sealed, Admitted: time.Now(), Agent: agent.Client(), Subagent: f.Hook.Subagent, Known: f.Hook.Known,
		Folder: redact.Text(f.Server.Folder), Session: f.Session.shared, Intended: f.intended, Charges: f.charges,
	}
	for _, n := range f.Hook.Names {
		c.Names = append(c.Names, policy.Name{Server: redact.Label(n.Server), Tool: redact.Label(n.Tool)})
	}
	for _, l := range f.decision.Limits {
		c.Charged = append(c.Charged, l.ID)
	}
	if f.approval != "" {
		c.Approved = f.approvalTerms()
	}
	return c
}

// After writes the row of a hook's call, unless another process has.
func (g *Guard) After(ctx context.Context, c Call, o HookOutcome) {
	key := g.handoverKey(c, g.Keys.Input(c.Arguments))
	if key.Call != "" {
		defer g.Handover.Lock(ctx, key)()
	}
	found := matching(g.Handover.List(), key)
	i := slices.IndexFunc(found, func(e handover.Entry) (taken bool) {
		if e.Waiting() {
			c.prior, taken = g.Handover.Take(e, handover.Done)
		}
		return taken || e.Waiting() && e.State != handover.Open // or its taker is still at work
	})
	if len(found) > 0 && (i < 0 || found[i].State == handover.Taken && c.prior == nil) {
		return
	}

	f := g.begin(c)
	f.identify(c.Server.cached(f.Name))
	warnings := slices.Clone(f.row.Warnings)
	f.allowed(ctx) // too late to refuse, but an ending goes by the decision too
	now := time.Now()
	f.forwarded, f.row.ToolCode = now, o.Code
	if len(found) > 0 && found[i].State == handover.Relayed && c.prior == nil {
		f.markAgain(!o.Unconfirmed && !o.Declined && !o.Interrupted && string(wire.Get(o.Result, "isError")) != "true")
		return
	}
	if p := c.prior; p != nil {
		f.Server.Folder, f.forwarded, f.row.Warnings = p.Folder, p.Admitted, warnings
	} else if key.Call != "" {
		_ = g.Handover.Put(handover.Entry{ID: f.row.ID, Key: key, State: handover.Done}, nil) // against a repeat
	}
	if o.Took > 0 && now.Add(-o.Took).After(f.forwarded) { // the rest was the client's own prompt
		f.forwarded = now.Add(-o.Took)
	}
	if o.Unconfirmed {
		f.warn(call.OutcomeUnconfirmed)
	}
	if o.Declined {
		f.forwarded = time.Time{}
	}
	if o.Declined || o.Interrupted {
		f.Fail(context.Canceled)
	} else {
		f.Reply(wire.Result(nil, o.Result))
	}
}

// matching returns the entries that an after event may be about, likeliest
// first. Without an id that is the newest waiting call with the same arguments.
// They can differ, since a person or another hook may have edited them.
func matching(entries []handover.Entry, key handover.Key) []handover.Entry {
	rank := func(e handover.Entry) (n int) {
		if !e.Waiting() {
			n += 2
		}
		if e.Input != key.Input {
			n++
		}
		return n
	}
	entries = slices.DeleteFunc(entries, func(e handover.Entry) bool {
		return e.Session != key.Session || e.Call != key.Call || e.Tool != key.Tool || rank(e) == 3
	})
	slices.SortStableFunc(entries, func(a, b handover.Entry) int { return cmp.Compare(rank(a), rank(b)) })
	return entries
}
