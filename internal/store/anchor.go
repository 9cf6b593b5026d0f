package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
)

// A chain's anchor is kept twice. The home's copy shows a store that was cut or
// restored. The store's, under a digest that takes the key, lets a node go on
// from another's work and learn that a person acknowledged a break.

// noteWait bounds the noting of a head.
const noteWait = time.Second

// signAfter is about how many entries a busy process leaves unsigned, since it must read them all before it exits.
const signAfter = 8192

// anchors is what this process knows of them.
type anchors struct {
	home   home.Home // the zero value keeps none
	keys   *audit.Keys
	broken func(workspace, problem string)
	due    chan struct{}
	added  atomic.Int64 // entries since TakeUnsigned

	mu       sync.Mutex // guards the maps
	unsigned map[string]bool
	breaks   map[string]bool
}

// KeepCheckpointsIn has the store check its chains against that home. broken is
// told once of each break that it meets. Call it before the store is shared.
func (s *Store) KeepCheckpointsIn(h home.Home, broken func(workspace, problem string)) {
	a := &s.anchors
	a.home, a.broken, a.unsigned, a.breaks = h, broken, map[string]bool{}, map[string]bool{}
	a.due = make(chan struct{})
}

// TrustKey lets a store with no RequireKey rely on the anchors that other nodes stored, and find
// a caller who is stored as a digest.
func (s *Store) TrustKey(k home.Key) { s.anchors.keys = audit.NewKeys(k) }

func (a *anchors) kept() bool { return a.home.Dir != "" }

// SignLater adds a workspace to those that TakeUnsigned returns.
func (s *Store) SignLater(workspace string) {
	if a := &s.anchors; a.kept() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unsigned[workspace] = true
	}
}

// SigningDue receives while this process has added many entries that are unsigned.
func (s *Store) SigningDue() <-chan struct{} { return s.anchors.due }

func (a *anchors) countUnsigned(entries int) {
	if a.added.Add(int64(entries)) >= signAfter {
		select {
		case a.due <- struct{}{}:
		default:
		}
	}
}

// TakeUnsigned returns the workspaces that this process has written to since it was last called.
func (s *Store) TakeUnsigned() []string {
	a := &s.anchors
	a.mu.Lock()
	defer a.mu.Unlock()
	defer clear(a.unsigned)
	a.added.Store(0)
	return slices.Collect(maps.Keys(a.unsigned))
}

// Breaks counts the workspaces whose trail was broken when this process last looked.
func (s *Store) Breaks() int {
	s.anchors.mu.Lock()
	defer s.anchors.mu.Unlock()
	return len(s.anchors.breaks)
}

func (a *anchors) noteBreak(workspace, problem string) {
	a.mu.Lock()
	known := a.breaks[workspace]
	if problem == "" {
		delete(a.breaks, workspace)
	} else {
		a.breaks[workspace] = true
	}
	a.mu.Unlock()
	if problem != "" && !known {
		a.broken(workspace, problem)
	}
}

// standing is how a chain stands to its anchors.
type standing struct {
	keep     audit.Keep
	kept     audit.Kept
	newest   audit.Anchor // of the two that can be trusted
	stored   bool         // the store has newest
	recorded string       // the break that the store knows of
	found    string       // one whose approvals have yet to be voided
	outdated bool         // a break was acknowledged since kept
	moved    bool         // the home's own database came here without its anchor
}

func (st standing) problem() string { return cmp.Or(st.recorded, st.found) }
func (st standing) settled() bool   { return st.found == "" && !st.outdated && !st.moved }

// standing reads the home first, so that the store is no older than what it is compared with.
func (s *Store) standing(ctx context.Context, t *tx, workspace string) (st standing, err error) {
	a := &s.anchors
	st.keep = audit.KeepOf(a.home, s.id, workspace)
	noted, headErr := st.keep.Head()
	kept, found, err := st.keep.Load()
	if err = errors.Join(headErr, err); err != nil {
		return st, err
	}
	var text string
	var digest audit.Digest
	err = t.QueryRowContext(ctx, `SELECT anchor, digest, problem FROM audit_anchors WHERE workspace = $1`, workspace).Scan(&text, &digest, &st.recorded)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return st, err
	}
	var stored audit.Anchor
	trusted := json.Unmarshal([]byte(text), &stored) == nil && a.keys != nil && digest == a.digest(workspace, text)
	st.kept, st.newest, st.moved = kept, kept.Anchor, !found && text != "" && s.id == a.home.Database()
	switch {
	case stored.Epoch > kept.Epoch && a.keys == nil: // only a holder of the key can tell
		st.newest = audit.Anchor{}
		return st, nil
	case stored.Epoch > kept.Epoch && trusted:
		st.newest, st.stored, st.outdated = stored, true, true
		kept, noted = audit.Kept{}, audit.Head{}
	case stored.Epoch == kept.Epoch && trusted && stored.Head.Size >= kept.Head.Size:
		st.newest, st.stored = stored, true
	}
	heads := []audit.Head{noted, st.newest.Head, kept.Head}
	if st.recorded != "" {
		heads = heads[:1] // a second restore must void approvals again
	} else {
		st.found = kept.Break
	}
	for _, head := range slices.Compact(heads) {
		if st.found != "" {
			break
		}
		if st.found, err = lost(ctx, t, workspace, head); err != nil {
			return st, err
		}
	}
	return st, nil
}

func (a *anchors) digest(workspace, anchor string) audit.Digest {
	return a.keys.Bytes("anchor", []byte(workspace), []byte(anchor))
}

// lost says why a chain does not hold a head that it once had, or else nothing.
func lost(ctx context.Context, t *tx, workspace string, head audit.Head) (problem string, err error) {
	if head.Size == 0 {
		return "", nil
	}
	records, err := readEntries(ctx, t, workspace, entryPage{newestFirst: true, from: head.Size, size: 1})
	if err != nil {
		return "", err
	}
	var last audit.Record
	if len(records) > 0 {
		last = records[0]
	}
	if last.Index < head.Size {
		return fmt.Sprintf("entry %d is missing: the trail had reached entry %d, so it was cut short, or the store was restored or replaced", last.Index+1, head.Size), nil
	}
	if !last.Has(head.Hash) {
		return fmt.Sprintf("entry %d is not the one that was there before: the trail was changed, or was rolled back and has grown again", head.Size), nil
	}
	return "", nil
}

// settle acts on what standing finds, under the chain's lock. A fault that a
// reading of the entries found counts unless a break was acknowledged since its epoch.
func (s *Store) settle(ctx context.Context, t *tx, workspace, fault string, epoch int64) (standing, error) {
	st, err := s.standing(ctx, t, workspace)
	if st.problem() == "" && st.newest.Epoch == epoch {
		st.found = fault
	}
	if err != nil || st.settled() {
		return st, err
	}
	if st.outdated {
		if st.kept.Break != "" {
			_ = st.keep.SaveLost(st.kept.Anchor) // if the home cannot be written, Save says so
		}
		st.keep.ForgetHead()
	}
	switch {
	case st.found != "":
		_, err = t.ExecContext(ctx, `INSERT INTO audit_anchors (workspace, anchor, digest, problem) VALUES ($1, '', '', $2)
			ON CONFLICT (workspace) DO UPDATE SET problem = excluded.problem`, workspace, st.problem())
		if err == nil {
			err = voidApprovals(ctx, t, workspace, "the audit trail lost or changed entries")
		}
	case st.moved:
		err = voidApprovals(ctx, t, workspace, "the store came here without its checkpoints, as a restored one does")
	}
	if err != nil {
		return st, err
	}
	// If the commit fails, the break in the home is found again.
	st.kept = audit.Kept{Anchor: st.newest, Break: st.problem()}
	if err = st.keep.Save(st.kept); err == nil && st.found != "" {
		st.keep.ForgetHead()
	}
	return st, err
}

// inspect returns a chain's standing, and takes the lock only if that calls for action.
func (s *Store) inspect(ctx context.Context, workspace, fault string, epoch int64) (standing, error) {
	if !s.anchors.kept() {
		return standing{}, nil
	}
	st, err := fetch(ctx, s, func(t *tx) (standing, error) { return s.standing(ctx, t, workspace) })
	if err == nil && (!st.settled() || fault != "" && st.recorded == "") {
		err = s.locked(ctx, workspace, synced, func(t *tx) (err error) {
			st, err = s.settle(ctx, t, workspace, fault, epoch)
			return err
		})
	}
	if err == nil || st.problem() != "" { // a store that cannot be written is no less broken
		s.anchors.noteBreak(workspace, st.problem())
		return st, nil
	}
	return st, during("check the audit trail", err)
}

// CheckChain returns why a workspace's trail is broken, until a person has
// acknowledged that. On finding a break it voids the open approvals. It reads
// a few entries, however long the trail is.
func (s *Store) CheckChain(ctx context.Context, workspace string) (problem string, err error) {
	st, err := s.inspect(ctx, workspace, "", 0)
	return st.problem(), err
}

// anchored is control for what a restore must not undo unnoticed: the opening,
// deciding and spending of approvals. It checks the chain first, and has the
// home note its new head before the caller can act.
func (s *Store) anchored(ctx context.Context, workspace string, d durability, do func(*tx) error) error {
	if !s.anchors.kept() {
		return s.control(ctx, workspace, d, do)
	}
	var st standing
	err := s.control(ctx, workspace, d, func(t *tx) (err error) {
		if st, err = s.settle(ctx, t, workspace, "", 0); err != nil {
			return err
		}
		return do(t)
	})
	if err == nil {
		s.anchors.noteBreak(workspace, st.problem())
		s.noteHeads(workspace)
	}
	return err
}

// noteHeads has the home note where chains end. A head that a chain has lost
// stays, for the next check to find. What is committed cannot be refused, so a
// failure here leaves it to the next checkpoint.
func (s *Store) noteHeads(workspaces ...string) {
	ctx, cancel := context.WithTimeout(context.Background(), noteWait)
	defer cancel()
	for _, workspace := range workspaces {
		_ = audit.KeepOf(s.anchors.home, s.id, workspace).NoteHead(ctx, func(old audit.Head) (audit.Head, error) {
			return fetch(ctx, s, func(t *tx) (audit.Head, error) {
				if problem, err := lost(ctx, t, workspace, old); err != nil || problem != "" {
					return old, err
				}
				return readHead(ctx, t, workspace)
			})
		})
	}
}
