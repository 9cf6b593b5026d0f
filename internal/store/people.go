package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

// Person is a subject of the OIDC issuer's. It may be a service.
type Person struct {
	Workspace string    `json:"workspace"`
	Subject   string    `json:"subject"`
	Name      string    `json:"name,omitempty"`
	LastUsed  time.Time `json:"last_used,omitzero"`
	Blocked   time.Time `json:"blocked,omitzero"`
}

// DisplayName returns the present name of the key or person that a row, an approval
// or an audit entry knows by this id, or "" if there is none.
func (s *Store) DisplayName(ctx context.Context, workspace, id string) (string, error) {
	return readOne[string](ctx, s, `SELECT coalesce(
		(SELECT name FROM api_keys WHERE workspace = $1 AND id = $2),
		(SELECT name FROM people WHERE workspace = $1 AND subject = $2), '')`, workspace, id)
}

// Use says that a key or a person has signed in.
type Use struct {
	Workspace, ID string
	ByToken       bool
	Name          string // a person's; "" keeps the one that is known
	Time          time.Time
}

// NoteUses records when keys and people were last used, and what people are called.
// Nodes must give them in one order.
func (s *Store) NoteUses(ctx context.Context, uses []Use) error {
	return during("note the use of keys and tokens", s.write(ctx, unsynced, func(t *tx) (err error) {
		for _, u := range uses {
			if u.ByToken {
				err = notePerson(ctx, t, u)
			} else {
				_, err = t.ExecContext(ctx, `UPDATE api_keys SET last_used = $2 WHERE id = $1`, u.ID, millis(u.Time))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func notePerson(ctx context.Context, t *tx, u Use) error {
	args := []any{u.Workspace, u.ID, u.Name, millis(u.Time)}
	_, err := t.ExecContext(ctx, `
		INSERT INTO people_renames (workspace, subject, renamed, was) SELECT workspace, subject, CAST($4 AS BIGINT), name FROM people
		WHERE workspace = $1 AND subject = $2 AND name NOT IN ('', $3) AND $3 <> '' ON CONFLICT DO NOTHING`, args...)
	if err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, `
		INSERT INTO people (workspace, subject, name, last_used) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace, subject) DO UPDATE SET last_used = excluded.last_used, name = coalesce(nullif(excluded.name, ''), people.name)`, args...)
	return err
}

// FormerName is what a person was called until a time.
type FormerName struct {
	Name  string
	Until time.Time
}

// FormerNames returns a person's, oldest first.
func (s *Store) FormerNames(ctx context.Context, workspace, subject string) ([]FormerName, error) {
	scan := func(rows *sql.Rows) (n FormerName, err error) {
		err = rows.Scan(&n.Name, (*millis)(&n.Until))
		return n, err
	}
	return readAll(ctx, s, scan, `SELECT was, renamed FROM people_renames WHERE workspace = $1 AND subject = $2 ORDER BY renamed`, workspace, subject)
}

// People returns those who have signed in to a workspace or been blocked there.
func (s *Store) People(ctx context.Context, workspace string) ([]Person, error) {
	return readAll(ctx, s, scanPerson, selectPeople+`workspace = $1 ORDER BY name, subject`, workspace)
}

// BlockedPeople returns those of every workspace.
func (s *Store) BlockedPeople(ctx context.Context) ([]Person, error) {
	return readAll(ctx, s, scanPerson, selectPeople+`edits > 0 AND blocked <> 0`)
}

// SetBlocked shuts a subject out or lets it back in, with an audit entry. Repeating that changes nothing.
func (s *Store) SetBlocked(ctx context.Context, workspace, subject string, blocked bool, by string) (p Person, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		if p, err = queryFirst(ctx, t, scanPerson, nil, selectPeople+`workspace = $1 AND subject = $2`, workspace, subject); err != nil {
			return err
		}
		p.Workspace, p.Subject = workspace, subject
		if blocked != p.Blocked.IsZero() {
			return nil
		}
		event := audit.Event{Kind: audit.SubjectUnblocked, Actor: by, Subject: subject}
		p.Blocked = time.Time{}
		if blocked {
			event.Kind, p.Blocked = audit.SubjectBlocked, time.Now().UTC().Truncate(time.Millisecond)
		}
		_, err := t.ExecContext(ctx, `
			INSERT INTO people (workspace, subject, blocked, edits) VALUES ($1, $2, $3, 1)
			ON CONFLICT (workspace, subject) DO UPDATE SET blocked = excluded.blocked, edits = people.edits + 1`, workspace, subject, millis(p.Blocked))
		if err != nil {
			return err
		}
		if err := appendEvents(ctx, t, workspace, event); err != nil || !blocked {
			return err
		}
		return voidApprovalsBy(ctx, t, workspace, subject, "an approver was blocked")
	})
	return p, during("block or unblock a subject", err)
}

// ForgetName removes a person's names, until they next sign in. A block stays.
func (s *Store) ForgetName(ctx context.Context, workspace, subject string) error {
	return during("forget a name", s.write(ctx, synced, func(t *tx) error {
		_, err := t.ExecContext(ctx, `UPDATE people SET name = '' WHERE workspace = $1 AND subject = $2`, workspace, subject)
		if err == nil {
			_, err = t.ExecContext(ctx, `DELETE FROM people_renames WHERE workspace = $1 AND subject = $2`, workspace, subject)
		}
		return err
	}))
}

const selectPeople = `SELECT workspace, subject, name, last_used, blocked FROM people WHERE `

func scanPerson(rows *sql.Rows) (p Person, err error) {
	err = rows.Scan(&p.Workspace, &p.Subject, &p.Name, (*millis)(&p.LastUsed), (*millis)(&p.Blocked))
	return p, err
}
