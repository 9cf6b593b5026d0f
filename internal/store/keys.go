package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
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
	LastUsed  time.Time   `json:"last_used,omitzero"` // to the minute

	// Roles, if it has any, say what it may do. Scopes, if it has any, then narrow that.
	Roles []string `json:"roles,omitempty"`
	// Only is the servers and profiles that it may use, as "shop" or "shop/support".
	// With none, or Everything, it may use all.
	Only []string `json:"only,omitempty"`
	// FormerNames are those that it has had, or that a key had whose name it took.
	FormerNames []string `json:"former_names,omitempty"`
}

// Everything, in Key.Only, is every server and profile.
const Everything = "*"

// boundMark precedes the stored hash of a key with a binding or a role. A binary that knows
// of neither so finds no key for the secret, and not one that may use everything.
const boundMark = "bound:"

// Bound reports whether the key may use only some servers or profiles.
func (k Key) Bound() bool { return len(k.Only) > 0 && k.Only[0] != Everything }

// Expired reports whether the key has run out at a time.
func (k Key) Expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// CreateKey saves a key, together with its audit entry.
func (s *Store) CreateKey(ctx context.Context, k Key, by string) error {
	err := s.control(ctx, k.Workspace, synced, func(t *tx) error {
		if err := k.takeName(ctx, t, k.Name); err != nil {
			return err
		}
		hash := k.Hash
		if k.Bound() || len(k.Roles) > 0 {
			hash = boundMark + hash
		}
		_, err := t.ExecContext(ctx, `
			INSERT INTO api_keys (id, workspace, name, hash, scopes, created, expires, bound_to, names, roles) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			k.ID, k.Workspace, k.Name, hash, int64(k.Scopes), millis(k.Created), millis(k.Expires), strings.Join(k.Only, "\n"), k.names(),
			strings.Join(k.Roles, "\n"))
		if err != nil {
			return err
		}
		return appendEvents(ctx, t, k.Workspace, k.event(audit.KeyCreated, by))
	})
	return during("create a key", err)
}

// takeName also passes on the former names of the keys that have that name, since a
// key is rotated by making another of the same name.
func (k *Key) takeName(ctx context.Context, t *tx, name string) error {
	namesakes, err := queryAll(ctx, t, scanKey, selectKeys+`workspace = $1 AND name = $2`, k.Workspace, name)
	names := lines(k.names())
	for _, other := range namesakes {
		names = append(names, other.FormerNames...)
	}
	k.Name, k.FormerNames = name, without(names, name)
	return err
}

// names holds the present one too, which so outlasts a rename by an older binary.
func (k Key) names() string { return strings.Join(append(slices.Clip(k.FormerNames), k.Name), "\n") }

func without(names []string, name string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(n string) bool { return n == name })
}

// RenameKey gives a key another name, and returns it.
func (s *Store) RenameKey(ctx context.Context, workspace, id, name, by string) (Key, error) {
	return s.editKey(ctx, workspace, id, audit.KeyRenamed, by, func(t *tx, k *Key) error {
		if _, err := t.ExecContext(ctx, `INSERT INTO key_renames (id, renamed, was) VALUES ($1, $2, $3)`, id, millis(time.Now()), k.Name); err != nil {
			return err
		}
		return k.takeName(ctx, t, name)
	})
}

// FormerKeyName returns the name that a key had at a time, if it has been renamed since, or else "".
func (s *Store) FormerKeyName(ctx context.Context, id string, at time.Time) (string, error) {
	return readOne[string](ctx, s, `SELECT coalesce((SELECT was FROM key_renames WHERE id = $1 AND renamed > $2 ORDER BY renamed LIMIT 1), '')`, id, millis(at))
}

// RevokeKey ends a key for good, and returns it. Repeating that changes nothing.
func (s *Store) RevokeKey(ctx context.Context, workspace, id, by string) (Key, error) {
	return s.editKey(ctx, workspace, id, audit.KeyRevoked, by, func(t *tx, k *Key) error {
		if !k.Revoked.IsZero() {
			return nil
		}
		k.Revoked = time.Now().UTC().Truncate(time.Millisecond)
		return voidApprovalsBy(ctx, t, workspace, id, "an approver's key was revoked")
	})
}

func (s *Store) editKey(ctx context.Context, workspace, id string, kind audit.Kind, by string, edit func(*tx, *Key) error) (k Key, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		if k, err = findKey(ctx, t, workspace, id); err != nil {
			return err
		}
		before := k
		if err := edit(t, &k); err != nil || k.names() == before.names() && k.Revoked.Equal(before.Revoked) {
			return err
		}
		_, err := t.ExecContext(ctx, `UPDATE api_keys SET name = $2, revoked = $3, names = $4, edits = edits + 1 WHERE id = $1`,
			id, k.Name, millis(k.Revoked), k.names())
		if err != nil {
			return err
		}
		return appendEvents(ctx, t, workspace, k.event(kind, by))
	})
	return k, err
}

func (k Key) event(kind audit.Kind, by string) audit.Event {
	return audit.Event{Kind: kind, Actor: by, Subject: k.ID, Reason: k.Details()}
}

// Details describes the key, as in `named "bot", with scopes read, only for shop`.
func (k Key) Details() string {
	details := fmt.Sprintf("named %q", k.Name)
	if k.Scopes != 0 {
		details += ", with scopes " + k.Scopes.String()
	}
	if len(k.Roles) > 0 {
		details += ", with roles " + strings.Join(k.Roles, ",")
	}
	if len(k.Only) > 0 {
		details += ", only for " + strings.Join(k.Only, ",")
	}
	if len(k.FormerNames) > 0 {
		details += fmt.Sprintf(", formerly %q", k.FormerNames)
	}
	if !k.Expires.IsZero() {
		details += ", until " + k.Expires.Format(time.RFC3339)
	}
	return details
}

// Keys returns a workspace's keys, revoked and expired ones too, oldest first.
func (s *Store) Keys(ctx context.Context, workspace string) ([]Key, error) {
	return readAll(ctx, s, scanKey, selectKeys+`workspace = $1 ORDER BY id`, workspace)
}

// Key returns one of a workspace's keys, or ErrNotFound.
func (s *Store) Key(ctx context.Context, workspace, id string) (Key, error) {
	return fetch(ctx, s, func(t *tx) (Key, error) { return findKey(ctx, t, workspace, id) })
}

// KeysVersion returns a number that grows whenever a key is made or changed, or a subject is blocked or unblocked.
func (s *Store) KeysVersion(ctx context.Context) (int64, error) {
	return readOne[int64](ctx, s, `SELECT CAST(
		(SELECT coalesce(sum(edits + 1), 0) FROM api_keys) + (SELECT coalesce(sum(edits), 0) FROM people WHERE edits > 0) AS BIGINT)`)
}

// LiveKeys returns the keys of every workspace that are not revoked. Expiry is
// for each use to judge: a list made under a clock that was ahead would lack good keys.
func (s *Store) LiveKeys(ctx context.Context) ([]Key, error) {
	return readAll(ctx, s, scanKey, selectKeys+`revoked = 0`)
}

func findKey(ctx context.Context, t *tx, workspace, id string) (Key, error) {
	if !call.IsID(id) {
		return Key{}, ErrNotFound
	}
	return queryFirst(ctx, t, scanKey, ErrNotFound, selectKeys+`id = $1 AND workspace = $2`, id, workspace)
}

const selectKeys = `SELECT id, workspace, name, hash, scopes, created, expires, revoked, bound_to, names, roles, last_used FROM api_keys WHERE `

func scanKey(rows *sql.Rows) (k Key, err error) {
	var only, names, roles string
	err = rows.Scan(&k.ID, &k.Workspace, &k.Name, &k.Hash, &k.Scopes, (*millis)(&k.Created), (*millis)(&k.Expires), (*millis)(&k.Revoked), &only, &names,
		&roles, (*millis)(&k.LastUsed))
	k.Roles = lines(roles)
	k.Hash, k.Only, k.FormerNames = strings.TrimPrefix(k.Hash, boundMark), lines(only), without(lines(names), k.Name)
	return k, err
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}
