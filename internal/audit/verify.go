package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// Verify checks the whole trail, against the checkpoints that are not nil, in
// bounded memory. A broken chain is in the report; an error means that the
// trail could not be read. Entries may be appended meanwhile.
func (t Trail) Verify(ctx context.Context, against ...*Checkpoint) (Report, error) {
	v := newVerifier(t.Workspace, against...)
	return v.report(v.readTrail(ctx, t))
}

// verifier follows a chain from its first entry. What it finds wrong it
// returns as a *Fault.
type verifier struct {
	workspace string // if empty, the first entry says
	against   []*Checkpoint
	last      int64 // the entry to stop at, unless 0
	head      Head  // of the entries that passed
	tree      tree
	intents   openIntents
	entry     Entry        // the one being read
	visit     func(*Entry) // if set, sees each entry that has passed
	rekeyed   bool
	breaks    []Entry // that were acknowledged; the last few
}

func newVerifier(workspace string, against ...*Checkpoint) *verifier {
	return &verifier{workspace: workspace, against: slices.DeleteFunc(slices.Clone(against), func(c *Checkpoint) bool { return c == nil })}
}

// readTrail also checks what the store keeps beside the entries: the columns
// for look-ups, and the head, to which the next entry will be linked.
func (v *verifier) readTrail(ctx context.Context, t Trail) error {
	before, err := t.Store.ChainHead(ctx, t.Workspace)
	if err != nil {
		return err
	}
	var q Query
	if v.head.Size > 0 {
		q.From = v.head.Size + 1
	}
	for r, err := range t.Store.Entries(ctx, t.Workspace, q) {
		if err != nil {
			return err
		}
		e, err := v.check(r.Line)
		switch {
		case err != nil:
			return err
		case r.Index != e.Index || r.Topic != e.topic():
			return entryFault(e.Index, "is filed under the wrong index or call")
		case e.Index == before.Size && e.Hash != before.Hash:
			return entryFault(e.Index, "is not the entry that the store last appended")
		}
		if err := v.accept(e); err != nil || e.Index == v.last {
			return err
		}
	}
	if v.head.Size < before.Size {
		return entryFault(v.head.Size+1, "is missing: the store appended %d in all", before.Size)
	}
	after, err := t.Store.ChainHead(ctx, t.Workspace)
	if err != nil {
		return err
	}
	if v.head.Size > after.Size {
		return entryFault(after.Size+1, "lies past the end that the store recorded")
	}
	return v.finish()
}

// check returns the entry in line, if it is the one that must come next.
func (v *verifier) check(line []byte) (*Entry, error) {
	next, e := v.head.Size+1, &v.entry
	*e = Entry{}
	if json.Unmarshal(line, e) != nil || e.Hash == (Hash{}) {
		return nil, entryFault(next, "cannot be read: it is damaged, or is not an audit entry")
	}
	if !endsInOwnHash(line) {
		return nil, entryFault(next, "was changed: its bytes do not give its hash")
	}
	if next == 1 && v.workspace == "" {
		v.workspace = e.Workspace
	}
	switch {
	case e.Index != next:
		return nil, entryFault(next, "is missing or out of order: entry %d stands in its place", e.Index)
	case e.Workspace != v.workspace:
		return nil, entryFault(next, "belongs to workspace %q, not %q", e.Workspace, v.workspace)
	case e.Prev == v.head.Hash:
		return e, nil
	case next == 1:
		return nil, entryFault(next, "does not start a chain")
	}
	// Both entries are whole, so one was given a new hash. The earlier is the
	// first that cannot be trusted.
	return nil, entryFault(next-1, "is not the one that entry %d follows: one of the two was rewritten", next)
}

func (v *verifier) accept(e *Entry) error {
	v.head = Head{Size: e.Index, Hash: e.Hash}
	v.tree.add(e.Hash)
	v.intents.note(&e.Event)
	if e.Kind == Acknowledged {
		v.breaks = append(v.breaks[max(len(v.breaks)-maxBreaks+1, 0):], *e)
	}
	v.rekeyed = v.rekeyed || e.Kind == Rekeyed
	if v.visit != nil {
		v.visit(e)
	}
	return v.compare()
}

// compare checks the checkpoints that end at the head.
func (v *verifier) compare() error {
	for _, c := range v.against {
		if c.Size != v.head.Size || c.Root == v.tree.root() {
			continue
		}
		if err := v.checkOrigin(c); err != nil {
			return err
		}
		return &Fault{Problem: fmt.Sprintf("the entries up to %d are not the ones that the checkpoint signed: "+
			"the chain was rewritten, or was rolled back and has grown again", c.Size)}
	}
	return nil
}

// finish is called after the last entry.
func (v *verifier) finish() error {
	for _, c := range v.against {
		if err := v.checkOrigin(c); err != nil {
			return err
		}
		if v.head.Size < c.Size {
			return entryFault(v.head.Size+1, "is missing: the checkpoint signed %d in all, so the chain was cut short or rolled back", c.Size)
		}
	}
	return nil
}

func (v *verifier) checkOrigin(c *Checkpoint) error {
	if v.workspace != "" && c.Workspace != v.workspace {
		return &Fault{Problem: fmt.Sprintf("the checkpoint is of workspace %q, and the entries are of %q", c.Workspace, v.workspace)}
	}
	return nil
}
