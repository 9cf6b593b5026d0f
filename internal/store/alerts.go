package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/engine/alert"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Alerts are the operator's, so these methods read every workspace.

// Incidents implements alert.Store.
func (s *Store) Incidents(ctx context.Context, alertID string) ([]alert.Incident, error) {
	scan := func(rows *sql.Rows) (i alert.Incident, err error) {
		var details []byte
		if err := rows.Scan(&i.ID, &i.Subject, &details, (*millis)(&i.Fired), (*millis)(&i.Resolved), &i.Announced); err != nil {
			return i, err
		}
		err = json.Unmarshal(details, &i.Details)
		return i, err
	}
	all, err := readAll(ctx, s, scan, `SELECT id, subject, details, fired, resolved, announced FROM alert_incidents WHERE alert = $1 ORDER BY id`, alertID)
	return all, during("read an alert's state", err)
}

// SaveIncident implements alert.Store.
func (s *Store) SaveIncident(ctx context.Context, alertID string, i alert.Incident) error {
	details, err := json.Marshal(i.Details)
	if err == nil {
		err = s.exec(ctx, unsynced, `
			INSERT INTO alert_incidents (id, alert, subject, details, fired, resolved, announced) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (id) DO UPDATE SET resolved = $6, announced = $7`,
			i.ID, alertID, i.Subject, string(details), millis(i.Fired), millis(i.Resolved), i.Announced)
	}
	return during("save an alert's state", err)
}

// DeleteIncident implements alert.Store.
func (s *Store) DeleteIncident(ctx context.Context, id string) error {
	return during("save an alert's state", s.exec(ctx, unsynced, `DELETE FROM alert_incidents WHERE id = $1`, id))
}

// ChangedTools implements alert.Store.
func (s *Store) ChangedTools(ctx context.Context) ([]alert.ChangedTool, error) {
	scan := func(rows *sql.Rows) (t alert.ChangedTool, err error) {
		err = rows.Scan(&t.Workspace, &t.Server, &t.Name, (*millis)(&t.At))
		return t, err
	}
	all, err := readAll(ctx, s, scan, `SELECT workspace, server, name, changed_at FROM tools WHERE changed_at > 0 ORDER BY changed_at, name`)
	return all, during("list changed tools", err)
}

// WaitingApprovals implements alert.Store.
func (s *Store) WaitingApprovals(ctx context.Context, now time.Time) (list []approval.Approval, err error) {
	err = s.read(ctx, func(t *tx) error {
		list, err = selectApprovals(ctx, t, isOpen+` AND state = 'pending' AND expires > $1 ORDER BY id`, millis(now))
		return err
	})
	return list, during("list pending approvals", err)
}

// slowCalls is how many calls that arrived before some time and ended after it
// may have been stored ahead of the first that arrived after it.
const slowCalls = 4096

// PositionBefore implements alert.Store.
func (s *Store) PositionBefore(ctx context.Context, ended time.Time) (position int64, err error) {
	err = s.read(ctx, func(t *tx) error {
		// "+ 0" keeps the planner from walking the whole log in order of seq.
		return t.QueryRowContext(ctx, `SELECT coalesce((SELECT min(seq + 0) FROM calls WHERE id > $1), (SELECT max(seq) FROM calls), 0)`,
			idsFrom(ended.UnixMilli())).Scan(&position)
	})
	return max(position-slowCalls, 0), during("read calls", err)
}

// AllCallsAfter implements alert.Store.
func (s *Store) AllCallsAfter(ctx context.Context, after int64) (rows []*calllog.Row, next int64, err error) {
	last, err := s.LastPosition(ctx)
	next = min(int64(last), after+maxChunk)
	if err != nil || next <= after {
		return nil, after, err
	}
	err = s.read(ctx, func(t *tx) error {
		rows, err = selectCalls(ctx, t, false, `WHERE seq > $1 AND seq <= $2`, after, next)
		return err
	})
	return rows, next, during("read calls", err)
}

func readAll[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), query string, args ...any) (all []T, err error) {
	err = s.read(ctx, func(t *tx) error {
		all, err = queryAll(ctx, t, scan, query, args...)
		return err
	})
	return all, err
}
