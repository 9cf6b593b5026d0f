package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/engine/alert"
	"github.com/decklog/decklog/internal/guard/approval"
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
func (s *Store) WaitingApprovals(ctx context.Context, now time.Time) ([]approval.Approval, error) {
	list, err := readAll(ctx, s, scanApproval, selectApprovals+isOpen+` AND state = 'pending' AND expires > $1 ORDER BY id`, millis(now))
	return list, during("list pending approvals", err)
}

// slowCalls is how many calls that arrived before some time and ended after it
// may have been stored ahead of the first that arrived after it.
const slowCalls = 4096

// PositionBefore implements alert.Store.
func (s *Store) PositionBefore(ctx context.Context, ended time.Time) (int64, error) {
	// "+ 0" keeps the planner from walking the whole log in order of seq.
	position, err := readOne[int64](ctx, s, `SELECT coalesce((SELECT min(seq + 0) FROM calls WHERE id > $1), (SELECT max(seq) FROM calls), 0)`,
		idsFrom(ended.UnixMilli()))
	return max(position-slowCalls, 0), during("read calls", err)
}
