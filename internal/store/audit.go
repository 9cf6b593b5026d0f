package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/decklog/decklog/internal/audit"
)

// entriesPerRead bounds a reader's memory and how long it holds a snapshot.
const entriesPerRead = 1000

var entriesTable = bulkTable{target: "audit_entries (workspace, idx, topic, entry)", types: []string{"text", "bigint", "text", "text"}}

// NotePolicy appends e as a change of policy, unless the last one for its
// Subject has the same Policy and text. Of processes that note it together, one appends.
func (s *Store) NotePolicy(ctx context.Context, workspace string, e audit.Event, text string) error {
	e.Kind, e.PolicyText = audit.PolicyChanged, audit.TextHash(text)
	noted := false
	check := func(t *tx) error {
		last, err := readEntries(ctx, t, workspace, entryPage{topic: e.Topic(), newestFirst: true, from: math.MaxInt64, size: 1})
		if len(last) == 1 {
			entry, damaged := last[0].Entry()
			noted = damaged == nil && entry.Policy == e.Policy && entry.PolicyText == e.PolicyText
		}
		return err
	}
	// Nearly every start finds it noted, and so waits for no writer.
	if err := s.read(ctx, check); err != nil || noted {
		s.SignLater(workspace) // hooks and commands leave their entries unsigned
		return err
	}
	return s.control(ctx, workspace, synced, func(t *tx) error {
		if err := check(t); err != nil || noted {
			return err
		}
		if _, err := t.ExecContext(ctx, `INSERT INTO policy_texts (hash, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, e.PolicyText, text); err != nil {
			return err
		}
		return appendEvents(ctx, t, workspace, e)
	})
}

// PolicyText returns the text that an entry names, or nothing if that is gone or altered.
func (s *Store) PolicyText(ctx context.Context, hash string) (string, error) {
	text, err := readOne[string](ctx, s, `SELECT coalesce((SELECT body FROM policy_texts WHERE hash = $1), '')`, hash)
	if audit.TextHash(text) != hash {
		return "", err
	}
	return text, err
}

// chain is what nearly every holder of a chain's lock needs to know, read in one statement.
type chain struct {
	workspace   string
	head        audit.Head
	fingerprint string // of the store's key file, or empty
	hadPauses   bool   // when it was locked
}

// lockChain makes other writers to the workspace's chain wait until t ends, and sets
// t.chain. Call it before reading or locking anything that decides what to append.
func lockChain(ctx context.Context, t *tx, workspace string) error {
	if t.chain != nil && t.chain.workspace == workspace {
		return nil
	}
	var hash []byte
	t.chain = &chain{workspace: workspace}
	err := t.lock(ctx, "audit "+workspace, statement{`
		SELECT coalesce(size, 0), hash, coalesce((SELECT fingerprint FROM key_file), ''), EXISTS (SELECT 1 FROM pauses WHERE workspace = $1)
		FROM (SELECT 1) one LEFT JOIN audit_heads ON workspace = $1`,
		[]any{workspace}, []any{&t.chain.head.Size, &hash, &t.chain.fingerprint, &t.chain.hadPauses}})
	copy(t.chain.head.Hash[:], hash)
	return err
}

// appendEvents locks the chain and adds the events. Pass a whole batch at
// once: each call also writes the head.
func appendEvents(ctx context.Context, t *tx, workspace string, events ...audit.Event) (err error) {
	if len(events) == 0 {
		return nil
	}
	defer func() { err = during("append to the audit trail", err) }()
	if err := lockChain(ctx, t, workspace); err != nil {
		return err
	}
	head, values, boxedWorkspace := t.chain.head, make([]any, 0, 4*len(events)), any(workspace)
	for _, e := range events {
		r := head.Append(workspace, e)
		values = append(values, boxedWorkspace, r.Index, r.Topic, string(r.Line))
	}
	return t.run(ctx, append(entriesTable.inserts(t.dialect, values), t.chain.moveHead(head))...)
}

// moveHead returns the statement that stores it.
func (c *chain) moveHead(head audit.Head) statement {
	c.head = head
	return stmt(`INSERT INTO audit_heads (workspace, size, hash) VALUES ($1, $2, $3)
		ON CONFLICT (workspace) DO UPDATE SET size = excluded.size, hash = excluded.hash`, c.workspace, head.Size, head.Hash[:])
}

// ChainHead returns where the last append left a workspace's chain.
func (s *Store) ChainHead(ctx context.Context, workspace string) (audit.Head, error) {
	return fetch(ctx, s, func(t *tx) (audit.Head, error) { return readHead(ctx, t, workspace) })
}

func readHead(ctx context.Context, t *tx, workspace string) (head audit.Head, err error) {
	var hash []byte
	err = t.QueryRowContext(ctx, `SELECT size, hash FROM audit_heads WHERE workspace = $1`, workspace).Scan(&head.Size, &hash)
	if errors.Is(err, sql.ErrNoRows) {
		return audit.Head{}, nil
	}
	copy(head.Hash[:], hash)
	return head, err
}

// Entries yields a workspace's entries as they are stored, unverified. It reads
// a page at a time, and holds nothing open while the caller works.
func (s *Store) Entries(ctx context.Context, workspace string, q audit.Query) iter.Seq2[audit.Record, error] {
	return func(yield func(audit.Record, error) bool) {
		// The bounds take in indexes that we never write, so that verify sees them.
		first, last, step := int64(math.MinInt64), int64(math.MaxInt64), int64(1)
		if q.NewestFirst {
			first, last, step = last, first, -1
		}
		page := entryPage{topic: q.Call, newestFirst: q.NewestFirst, from: first, size: entriesPerRead}
		if q.From != 0 {
			page.from = q.From
		}
		for seen := 0; q.Limit == 0 || seen < q.Limit; seen += page.size {
			if q.Limit != 0 {
				page.size = min(page.size, q.Limit-seen)
			}
			records, err := fetch(ctx, s, func(t *tx) ([]audit.Record, error) { return readEntries(ctx, t, workspace, page) })
			if err != nil {
				yield(audit.Record{}, fmt.Errorf("read the audit trail: %w", err))
				return
			}
			for _, r := range records {
				if !yield(r, nil) || r.Index == last {
					return
				}
				page.from = r.Index + step
			}
			if len(records) < page.size {
				return
			}
		}
	}
}

// EntriesOfCall returns the entries of one call, oldest first, unverified.
func (s *Store) EntriesOfCall(ctx context.Context, workspace, callID string) ([]audit.Entry, error) {
	if callID == "" {
		return nil, nil
	}
	var entries []audit.Entry
	for r, err := range s.Entries(ctx, workspace, audit.Query{Call: callID}) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, r.Shown())
	}
	return entries, nil
}

type entryPage struct {
	topic       string // empty means any
	newestFirst bool
	from        int64
	size        int
}

func readEntries(ctx context.Context, t *tx, workspace string, p entryPage) ([]audit.Record, error) {
	query, args := `SELECT idx, topic, entry FROM audit_entries WHERE workspace = $1`, []any{workspace, p.from, p.size}
	if p.topic != "" {
		// Named, so that no guess of the planner walks the whole chain.
		query = `SELECT idx, topic, entry FROM audit_entries` + t.pick(` INDEXED BY audit_entries_topic`, ``) + ` WHERE workspace = $1 AND topic = $4`
		args = append(args, p.topic)
	}
	if p.newestFirst {
		query += ` AND idx <= $2 ORDER BY idx DESC LIMIT $3`
	} else {
		query += ` AND idx >= $2 ORDER BY idx LIMIT $3`
	}
	return queryAll(ctx, t, func(rows *sql.Rows) (r audit.Record, err error) {
		err = rows.Scan(&r.Index, &r.Topic, &r.Line)
		return r, err
	}, query, args...)
}
