package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/audit"
)

// entriesPerSigning bounds the work that is lost when a signing is cut short.
const entriesPerSigning = 20_000

// Sign signs and keeps a checkpoint of the entries since the last, if there are
// any. While the trail is broken the error is an *audit.Fault. It needs RequireKey.
func (s *Store) Sign(ctx context.Context, workspace string) error {
	for more := s.anchors.kept(); more; {
		st, err := s.inspect(ctx, workspace, "", 0)
		if err != nil || st.problem() != "" {
			return asFault(st, err)
		}
		from := st.newest
		next, err := audit.Trail{Store: s, Workspace: workspace}.Extend(ctx, from, s.key.Key, entriesPerSigning)
		if fault, ok := errors.AsType[*audit.Fault](err); ok {
			return asFault(s.inspect(ctx, workspace, fault.Problem, from.Epoch))
		}
		if err != nil || next.Head.Size == 0 || st.stored && next.Head == st.kept.Head {
			return err
		}
		err = s.locked(ctx, workspace, unsynced, func(t *tx) error {
			st, err := s.settle(ctx, t, workspace, "", 0)
			if err != nil || st.problem() != "" || st.newest.Epoch != next.Epoch || st.newest.Head.Size > next.Head.Size {
				return err
			}
			// The home comes first: a store that is ahead of an empty home looks restored.
			if err := st.keep.Save(audit.Kept{Anchor: next}); err != nil || st.stored && st.newest.Head == next.Head {
				return err
			}
			return s.storeAnchor(ctx, t, workspace, next)
		})
		if err != nil {
			return during("sign a checkpoint", err)
		}
		more = next.Head.Size-from.Head.Size == entriesPerSigning
	}
	return nil
}

func asFault(st standing, err error) error {
	if st.problem() != "" {
		return &audit.Fault{Problem: st.problem()}
	}
	return err
}

// storeAnchor also clears the recorded break.
func (s *Store) storeAnchor(ctx context.Context, t *tx, workspace string, a audit.Anchor) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, `INSERT INTO audit_anchors (workspace, anchor, digest, problem) VALUES ($1, $2, $3, '')
		ON CONFLICT (workspace) DO UPDATE SET anchor = excluded.anchor, digest = excluded.digest, problem = ''`,
		workspace, string(text), s.anchors.digest(workspace, string(text)))
	if err != nil || a.Note == "" {
		return err
	}
	_, err = t.ExecContext(ctx, `INSERT INTO audit_checkpoints (workspace, seq, size, signed, note)
		VALUES ($1, (SELECT coalesce(max(seq), 0) + 1 FROM audit_checkpoints WHERE workspace = $1), $2, $3, $4)`,
		workspace, a.Head.Size, millis(time.Now()), a.Note)
	return err
}

// VerifyChain verifies all of t against its newest checkpoint, and against the
// one given, if any. A fault that the given one has no part in is a break.
func (s *Store) VerifyChain(ctx context.Context, t audit.Trail, given *audit.Checkpoint) (audit.Report, error) {
	st, err := s.inspect(ctx, t.Workspace, "", 0)
	if err != nil && st.settled() {
		return audit.Report{}, err
	}
	report, err := t.Verify(ctx, given, st.newest.Checkpoint(t.Workspace))
	if err != nil {
		return report, err
	}
	if !report.OK && given == nil && !st.newest.Damaged {
		st, _ = s.inspect(ctx, t.Workspace, report.Fault.Problem, st.newest.Epoch) // the report has the fault anyway
	}
	return report.WithBreak(st.problem()), nil
}

// Checkpoint verifies all of t, and returns a checkpoint of it for a person to keep.
func (s *Store) Checkpoint(ctx context.Context, t audit.Trail) ([]byte, error) {
	var signed []byte
	err := s.Unbroken(ctx, t.Workspace, func(newest *audit.Checkpoint) (err error) {
		signed, err = t.Checkpoint(ctx, s.key.Key, newest)
		return err
	})
	return signed, err
}

// Unbroken runs a reading of a whole trail that ends in a signature, unless the
// trail is broken. It passes the newest checkpoint, or nil. An *audit.Fault is a break.
func (s *Store) Unbroken(ctx context.Context, workspace string, read func(newest *audit.Checkpoint) error) error {
	_ = s.Sign(ctx, workspace) // a store that cannot be written can still be vouched for
	st, err := s.inspect(ctx, workspace, "", 0)
	if st.problem() != "" || err != nil && st.settled() {
		return asFault(st, err)
	}
	err = read(st.newest.Checkpoint(workspace))
	if fault, ok := errors.AsType[*audit.Fault](err); ok && !st.newest.Damaged {
		_, _ = s.inspect(ctx, workspace, fault.Problem, st.newest.Epoch) // the caller gets the fault anyway
	}
	return err
}

// Acknowledge accepts a broken trail as it now is, notes that in it, and
// returns what was wrong, or nothing if nothing was. Signing resumes, unless the
// entries do not link up among themselves.
func (s *Store) Acknowledge(ctx context.Context, t audit.Trail, by, reason string) (problem string, damaged bool, err error) {
	if problem, err = s.CheckChain(ctx, t.Workspace); problem == "" {
		return "", false, err
	}
	if err := s.locked(ctx, t.Workspace, synced, func(tx *tx) error { return mendHead(ctx, tx, t.Workspace) }); err != nil {
		return "", false, during("acknowledge the break", err)
	}
	anchor, err := t.Extend(ctx, audit.Anchor{}, s.key.Key, 0)
	if _, damaged = errors.AsType[*audit.Fault](err); err != nil && !damaged {
		return "", false, err
	}
	err = s.locked(ctx, t.Workspace, synced, func(tx *tx) error {
		st, err := s.settle(ctx, tx, t.Workspace, "", 0)
		if problem = st.problem(); err != nil || problem == "" {
			return err
		}
		if err := appendEvents(ctx, tx, t.Workspace, audit.Event{Kind: audit.Acknowledged, Actor: by, Subject: problem, Reason: reason}); err != nil {
			return err
		}
		if damaged {
			anchor = audit.Anchor{Damaged: true, Head: tx.chain.head}
		}
		anchor.Epoch = max(time.Now().UnixMicro(), st.newest.Epoch+1)
		return s.storeAnchor(ctx, tx, t.Workspace, anchor)
	})
	if err == nil {
		err = s.Sign(ctx, t.Workspace)
	}
	return problem, damaged, during("acknowledge the break", err)
}

// mendHead has the next entry follow the last that is there. A head before that
// would refuse every entry, and one past it would leave a gap for good.
func mendHead(ctx context.Context, t *tx, workspace string) error {
	last, err := readEntries(ctx, t, workspace, entryPage{newestFirst: true, from: math.MaxInt64, size: 1})
	if err != nil {
		return err
	}
	head := t.chain.head
	if len(last) == 0 {
		head = audit.Head{}
	} else if e := last[0].Shown(); e.Index != head.Size || last[0].Has(e.Hash) {
		head = audit.Head{Size: e.Index, Hash: e.Hash}
	}
	return t.run(ctx, t.chain.moveHead(head))
}

// BrokenTrails implements alert.Store.
func (s *Store) BrokenTrails(ctx context.Context) ([]string, error) {
	return readAll(ctx, s, scanOne[string], `SELECT workspace FROM audit_anchors WHERE problem <> '' ORDER BY workspace`)
}

// StoredCheckpoint is one that decklog signed as it ran.
type StoredCheckpoint struct {
	Seq    int64 // from 1 in each workspace, in the order of their commits
	Size   int64
	Signed time.Time
	Note   string
}

// Checkpoints returns up to limit of those after a Seq, oldest first.
func (s *Store) Checkpoints(ctx context.Context, workspace string, after int64, limit int) ([]StoredCheckpoint, error) {
	return readAll(ctx, s, scanCheckpoint, selectCheckpoints+`seq > $2 ORDER BY seq LIMIT $3`, workspace, after, limit)
}

// DailyCheckpoints returns the last of each day in UTC, among those signed since a time that end between two entries.
func (s *Store) DailyCheckpoints(ctx context.Context, workspace string, since time.Time, first, last int64) ([]StoredCheckpoint, error) {
	return readAll(ctx, s, scanCheckpoint, selectCheckpoints+`seq IN (SELECT max(seq) FROM audit_checkpoints
		WHERE workspace = $1 AND signed > $2 AND size BETWEEN $3 AND $4 GROUP BY signed / 86400000) ORDER BY seq`, workspace, millis(since), first, last)
}

const selectCheckpoints = `SELECT seq, size, signed, note FROM audit_checkpoints WHERE workspace = $1 AND `

func scanCheckpoint(rows *sql.Rows) (c StoredCheckpoint, err error) {
	err = rows.Scan(&c.Seq, &c.Size, (*millis)(&c.Signed), &c.Note)
	return c, err
}
