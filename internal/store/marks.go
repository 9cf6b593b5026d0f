package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/policy"
)

// setMarks renews those that are there, and removes the workspace's expired ones.
func setMarks(ctx context.Context, t *tx, workspace string, marks []policy.Mark) error {
	if len(marks) == 0 {
		return nil
	}
	c, err := clockNow(ctx, t)
	if err != nil {
		return err
	}
	if _, err := t.ExecContext(ctx, `DELETE FROM marks WHERE workspace = $1 AND expires <= $2`, workspace, millis(c.Certain(time.Now()))); err != nil {
		return err
	}
	later := t.pick("max", "greatest")
	for _, m := range marks {
		var grants int64
		if m.Succeeded {
			grants = m.Expires.UnixMilli()
		}
		_, err := t.ExecContext(ctx, `
			INSERT INTO marks (workspace, holder, name, call_id, server, tool, since, expires, grants_until) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (workspace, holder, name) DO UPDATE SET
				expires = `+later+`(marks.expires, excluded.expires), grants_until = `+later+`(marks.grants_until, excluded.grants_until)`,
			workspace, string(m.Holder), m.Name, m.Call, m.Server, []byte(m.Tool), millis(m.Set), millis(m.Expires), grants)
		if err != nil {
			return err
		}
	}
	return nil
}

// Marks returns a holder's marks, or with "" everyone's, oldest first.
func (s *Store) Marks(ctx context.Context, workspace string, holder policy.Holder) ([]policy.Mark, error) {
	kept, err := s.local.marks() // first, since they may be on their way into the database
	if err != nil {
		return nil, during("read the home's marks", err)
	}
	marks, err := fetch(ctx, s, func(t *tx) ([]policy.Mark, error) { return marksOf(ctx, t, workspace, holder) })
	for _, k := range kept {
		stored := slices.ContainsFunc(marks, func(m policy.Mark) bool { return m.Holder == k.Holder && m.Name == k.Name })
		if !stored && k.Workspace == workspace && k.Holder == cmp.Or(holder, k.Holder) {
			marks = append(marks, k.Mark)
		}
	}
	slices.SortFunc(marks, func(a, b policy.Mark) int { return cmp.Or(a.Set.Compare(b.Set), cmp.Compare(a.Name, b.Name)) })
	return marks, during("read marks", err)
}

// marksOf lets a clock in doubt end what a mark grants, but not what it restricts.
func marksOf(ctx context.Context, t *tx, workspace string, holder policy.Holder) ([]policy.Mark, error) {
	c, err := clockNow(ctx, t)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	query := `SELECT holder, name, call_id, server, tool, since, expires, grants_until > $1 FROM marks WHERE workspace = $2 AND expires > $3`
	args := []any{millis(now), workspace, millis(c.Certain(now))}
	if holder != "" {
		query, args = query+` AND holder = $4`, append(args, string(holder))
	}
	return queryAll(ctx, t, func(rows *sql.Rows) (m policy.Mark, err error) {
		err = rows.Scan(&m.Holder, &m.Name, &m.Call, &m.Server, &m.Tool, (*millis)(&m.Set), (*millis)(&m.Expires), &m.Succeeded)
		return m, err
	}, query, args...)
}

// ClearMarks removes a holder's marks of these names, or with none all of them,
// and notes each in the trail. Once it has returned, any process sets them afresh.
func (s *Store) ClearMarks(ctx context.Context, workspace string, holder policy.Holder, names []string, by string) (cleared []policy.Mark, err error) {
	if err := s.StoreLocalMarks(ctx); err != nil {
		return nil, err
	}
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		if cleared, err = marksOf(ctx, t, workspace, holder); err != nil {
			return err
		}
		cleared = slices.DeleteFunc(cleared, func(m policy.Mark) bool {
			return m.Holder != holder || len(names) > 0 && !slices.Contains(names, m.Name)
		})
		var events []audit.Event
		for _, m := range cleared {
			if _, err := t.ExecContext(ctx, `DELETE FROM marks WHERE workspace = $1 AND holder = $2 AND name = $3`, workspace, string(holder), m.Name); err != nil {
				return err
			}
			events = append(events, audit.Event{Kind: audit.MarkCleared, Actor: by, Subject: m.Name + " of " + string(holder), Call: m.Call, Server: m.Server, Tool: m.Tool})
		}
		return appendEvents(ctx, t, workspace, events...)
	})
	if err == nil && len(cleared) > 0 {
		time.Sleep(policy.MarkLease)
	}
	return cleared, during("clear marks", err)
}
