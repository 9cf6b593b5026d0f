package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/sink"
)

// Sinks are the operator's, so these methods read every workspace. Each kind's
// positions are given out under a lock that lasts until the commit, so no
// record can appear behind a cursor.

// sinkNoteGap spaces the writes that say a sink is still configured.
const sinkNoteGap = time.Hour

// NoteSinks implements sink.Store.
func (s *Store) NoteSinks(ctx context.Context, sinks ...config.Sink) error {
	for _, c := range sinks {
		seen, err := readOne[int64](ctx, s, `SELECT coalesce(max(seen), 0) FROM sink_cursors WHERE sink = $1 AND kind = 'call'`, c.Name)
		if err == nil && time.Since(time.UnixMilli(seen)).Abs() > sinkNoteGap {
			err = s.exec(ctx, unsynced, `INSERT INTO sink_cursors (sink, kind, workspace, position, last_id, seen) VALUES ($1, 'call', '', 0, '', $2)
				ON CONFLICT (sink, kind, workspace) DO UPDATE SET seen = excluded.seen`, c.Name, millis(time.Now()))
		}
		if err != nil {
			return during("note a sink", err)
		}
	}
	return nil
}

// SaveCursor implements sink.Store. If power fails, some records are sent again.
func (s *Store) SaveCursor(ctx context.Context, c sink.Cursor) error {
	return during("save a sink's cursor", s.exec(ctx, unsynced, `
		INSERT INTO sink_cursors (sink, kind, workspace, position, last_id, seen) VALUES ($1, $2, $3, $4, $5, 0)
		ON CONFLICT (sink, kind, workspace) DO UPDATE SET position = excluded.position, last_id = excluded.last_id`,
		c.Sink, string(c.Kind), c.Workspace, c.Position, c.LastID))
}

// CursorsBehind implements sink.Store. Only calls are pruned: any other cursor
// that is past its end belongs to a trail that was cut.
func (s *Store) CursorsBehind(ctx context.Context, name string) ([]sink.Cursor, error) {
	scan := func(rows *sql.Rows) (c sink.Cursor, err error) {
		c.Sink = name
		err = rows.Scan(&c.Kind, &c.Workspace, &c.End, &c.Position, &c.LastID)
		return c, err
	}
	behind, err := readAll(ctx, s, scan, `
		SELECT e.kind, e.workspace, e.newest, coalesce(position, 0), coalesce(last_id, '') FROM (
			SELECT 'entry' AS kind, workspace, (SELECT max(idx) FROM audit_entries WHERE workspace = h.workspace) AS newest FROM audit_heads h
			UNION ALL SELECT 'checkpoint', workspace, (SELECT max(seq) FROM audit_checkpoints WHERE workspace = h.workspace) FROM audit_heads h
			UNION ALL SELECT 'call', '', (SELECT max(seq) FROM calls)
		) e LEFT JOIN sink_cursors c ON c.sink = $1 AND c.kind = e.kind AND c.workspace = e.workspace
		WHERE e.newest > coalesce(position, 0) OR e.kind <> 'call' AND e.newest < position`, name)
	return behind, during("read a sink's cursors", err)
}

// RecordsAfter implements sink.Store. A trail that no longer holds the last
// record delivered was cut or rewritten, and is read again from its start.
func (s *Store) RecordsAfter(ctx context.Context, c sink.Cursor, size int) ([]sink.Record, error) {
	records, err := fetch(ctx, s, func(t *tx) ([]sink.Record, error) {
		if c.Kind != sink.Call && c.Position > 0 {
			last, err := readRecords(ctx, t, c, c.Position-1, 0)
			if err != nil {
				return nil, err
			}
			if len(last) == 0 || last[0].ID != c.LastID {
				c.Position = 0
			}
		}
		return readRecords(ctx, t, c, c.Position, size)
	})
	return records, during("read records for a sink", err)
}

// readRecords ships what is damaged as far as it can be read, since an error would stop the sink for good.
func readRecords(ctx context.Context, t *tx, c sink.Cursor, after int64, size int) (records []sink.Record, err error) {
	const smallestRecord = 200
	args := []any{after, min(size/smallestRecord+1, maxChunk), c.Workspace}
	query, scan := `SELECT idx, entry FROM audit_entries WHERE workspace = $3 AND idx > $1 ORDER BY idx LIMIT $2`, scanEntryRecord
	switch c.Kind {
	case sink.Call:
		query, scan, args = `SELECT seq, id, fields, arguments, result FROM calls WHERE seq > $1 ORDER BY seq LIMIT $2`, scanCallRecord, args[:2]
	case sink.Checkpoint:
		query, scan = `SELECT seq, signed, note FROM audit_checkpoints WHERE workspace = $3 AND seq > $1 ORDER BY seq LIMIT $2`, scanCheckpointRecord
	}
	rows, err := t.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for (size > 0 || records == nil) && rows.Next() {
		r := sink.Record{Kind: c.Kind, Workspace: c.Workspace}
		if err := scan(rows, &r); err != nil {
			return nil, err
		}
		if r.ID == "" { // by content, so that deduplication hides no rewritten entry
			r.ID = fmt.Sprintf("%x", sha256.Sum256(r.Body))
		}
		records, size = append(records, r), size-len(r.Body)
	}
	return records, rows.Err()
}

func scanCallRecord(rows *sql.Rows, r *sink.Record) error {
	var fields, arguments, result []byte
	if err := rows.Scan(&r.Position, &r.ID, &fields, &arguments, &result); err != nil {
		return err
	}
	r.Row = &calllog.Row{ID: r.ID, Arguments: redact.Stored(arguments), Result: redact.Stored(result)}
	_ = unpackFields(fields, r.Row)
	r.Workspace, r.Time = r.Row.Workspace, r.Row.Time
	r.Body = r.Row.AppendJSON(make([]byte, 0, 768+len(arguments)+len(result)), true)
	return nil
}

func scanEntryRecord(rows *sql.Rows, r *sink.Record) error {
	err := rows.Scan(&r.Position, &r.Body)
	entry, _ := audit.Record{Line: r.Body}.Entry()
	r.Time = entry.Time
	return err
}

func scanCheckpointRecord(rows *sql.Rows, r *sink.Record) error {
	return rows.Scan(&r.Position, (*millis)(&r.Time), &r.Body)
}

// SinkLag implements sink.Store. A call's wait begins at its end.
func (s *Store) SinkLag(ctx context.Context, name string) (lag time.Duration, err error) {
	behind, err := s.CursorsBehind(ctx, name)
	for _, c := range behind {
		next, err := s.RecordsAfter(ctx, c, 0)
		if err != nil {
			return 0, err
		}
		for _, r := range next {
			if r.Row != nil {
				r.Time = r.Time.Add(r.Row.Duration)
			}
			lag = max(lag, time.Since(r.Time), time.Millisecond) // whatever the clock did, 0 means that nothing waits
		}
	}
	return lag, err
}

// Unshipped implements retention.Store.
func (s *Store) Unshipped(ctx context.Context, firstID, lastID string, seenSince time.Time) ([]string, error) {
	ids, err := readAll(ctx, s, scanOne[string], `SELECT id FROM calls WHERE id >= $1 AND id <= $2
		AND seq + 0 > (SELECT min(position) FROM sink_cursors WHERE kind = 'call' AND seen > $3)`, firstID, lastID, millis(seenSince)) // + 0: look up by id
	return ids, during("read the sinks' cursors", err)
}
