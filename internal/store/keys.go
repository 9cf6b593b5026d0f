package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
)

// Key is an API key without its secret. A revoked one is kept, so that old rows
// can still be given its name.
type Key struct {
	ID        string      `json:"id"`
	Workspace string      `json:"workspace"`
	Name      string      `json:"name"`
	Hash      string      `json:"-"`
	Scopes    call.Scopes `json:"-"`
	Created   time.Time   `json:"created"`
	Expires   time.Time   `json:"expires,omitzero"`
	Revoked   time.Time   `json:"revoked,omitzero"`
}

// Expired reports whether the key has run out at a time.
func (k Key) Expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// CreateKey saves a key, together with its audit entry.
func (s *Store) CreateKey(ctx context.Context, k Key, by string) error {
	err := s.control(ctx, k.Workspace, synced, func(t *tx) error {
		_, err := t.ExecContext(ctx, `INSERT INTO api_keys (id, workspace, name, hash, scopes, created, expires) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			k.ID, k.Workspace, k.Name, k.Hash, int64(k.Scopes), millis(k.Created), millis(k.Expires))
		if err != nil {
			return err
		}
		return appendEvents(ctx, t, k.Workspace, k.event(audit.KeyCreated, by))
	})
	return during("create a key", err)
}

// RenameKey gives a key another name, and returns it.
func (s *Store) RenameKey(ctx context.Context, workspace, id, name, by string) (Key, error) {
	return s.editKey(ctx, workspace, id, audit.KeyRenamed, by, func(k *Key) { k.Name = name })
}

// RevokeKey ends a key for good, and returns it. Repeating that changes nothing.
func (s *Store) RevokeKey(ctx context.Context, workspace, id, by string) (Key, error) {
	return s.editKey(ctx, workspace, id, audit.KeyRevoked, by, func(k *Key) {
		if k.Revoked.IsZero() {
			k.Revoked = time.Now().UTC().Truncate(time.Millisecond)
		}
	})
}

func (s *Store) editKey(ctx context.Context, workspace, id string, kind audit.Kind, by string, edit func(*Key)) (k Key, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		if k, err = findKey(ctx, t, workspace, id); err != nil {
			return err
		}
		before := k
		edit(&k)
		if k == before {
			return nil
		}
		_, err := t.ExecContext(ctx, `UPDATE api_keys SET name = $2, revoked = $3, edits = edits + 1 WHERE id = $1`, id, k.Name, millis(k.Revoked))
		if err != nil {
			return err
		}
		return appendEvents(ctx, t, workspace, k.event(kind, by))
	})
	return k, err
}

func (k Key) event(kind audit.Kind, by string) audit.Event {
	details := fmt.Sprintf("named %q, with scopes %s", k.Name, k.Scopes)
	if !k.Expires.IsZero() {
		details += ", until " + k.Expires.Format(time.RFC3339)
	}
	return audit.Event{Kind: kind, Actor: by, Subject: k.ID, Reason: details}
}

// Keys returns a workspace's keys, revoked and expired ones too, oldest first.
func (s *Store) Keys(ctx context.Context, workspace string) ([]Key, error) {
	return readAll(ctx, s, scanKey, selectKeys+`workspace = $1 ORDER BY id`, workspace)
}

// KeyName returns the present name of a key, or "" if id is not a key's.
func (s *Store) KeyName(ctx context.Context, workspace, id string) (string, error) {
	k, err := fetch(ctx, s, func(t *tx) (Key, error) { return findKey(ctx, t, workspace, id) })
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return k.Name, err
}

// KeysVersion returns a number that grows whenever a key is made or changed.
func (s *Store) KeysVersion(ctx context.Context) (int64, error) {
	return readOne[int64](ctx, s, `SELECT CAST(coalesce(sum(edits + 1), 0) AS BIGINT) FROM api_keys`)
}

// LiveKeys returns the keys of every workspace that are neither revoked nor expired.
func (s *Store) LiveKeys(ctx context.Context) ([]Key, error) {
	return readAll(ctx, s, scanKey, selectKeys+`revoked = 0 AND (expires = 0 OR expires > $1)`, millis(time.Now()))
}

func findKey(ctx context.Context, t *tx, workspace, id string) (Key, error) {
	if !call.IsID(id) {
		return Key{}, ErrNotFound
	}
	return queryFirst(ctx, t, scanKey, ErrNotFound, selectKeys+`id = $1 AND workspace = $2`, id, workspace)
}

const selectKeys = `SELECT id, workspace, name, hash, scopes, created, expires, revoked FROM api_keys WHERE `

func scanKey(rows *sql.Rows) (k Key, err error) {
	err = rows.Scan(&k.ID, &k.Workspace, &k.Name, &k.Hash, &k.Scopes, (*millis)(&k.Created), (*millis)(&k.Expires), (*millis)(&k.Revoked))
	return k, err
}
