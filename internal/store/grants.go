package store

import (
	"context"
	"database/sql"

	"github.com/decklog/decklog/internal/audit"
)

// Grant is a sign-in to a remote server, encrypted.
type Grant struct {
	Account  audit.Digest
	Revision string
	Sealed   []byte
}

// Grant returns an account's, or ErrNotFound.
func (s *Store) Grant(ctx context.Context, account audit.Digest) (Grant, error) {
	scan := func(rows *sql.Rows) (Grant, error) {
		g := Grant{Account: account}
		err := rows.Scan(&g.Revision, &g.Sealed)
		return g, err
	}
	return fetch(ctx, s, func(t *tx) (Grant, error) {
		return queryFirst(ctx, t, scan, ErrNotFound, `SELECT revision, sealed FROM grants WHERE account = $1`, string(account))
	})
}

// PutGrant stores a grant, in place of any that the account had, and notes who signed in to which server.
func (s *Store) PutGrant(ctx context.Context, g Grant, workspace, server, by string) error {
	return during("store the sign-in", s.control(ctx, workspace, synced, func(t *tx) error {
		if _, err := t.ExecContext(ctx, `
			INSERT INTO grants (account, revision, sealed) VALUES ($1, $2, $3) ON CONFLICT (account) DO UPDATE SET revision = $2, sealed = $3`,
			string(g.Account), g.Revision, g.Sealed); err != nil {
			return err
		}
		return appendEvents(ctx, t, workspace, audit.Event{Kind: audit.SignedIn, Subject: server, Actor: by})
	}))
}

// UpdateGrant replaces a grant that is still at a revision, and otherwise does
// nothing: a refresh must not undo a sign-in or a sign-out that overtook it.
func (s *Store) UpdateGrant(ctx context.Context, revision string, g Grant) error {
	return during("store the sign-in", s.exec(ctx, synced, `UPDATE grants SET revision = $2, sealed = $3 WHERE account = $1 AND revision = $4`,
		string(g.Account), g.Revision, g.Sealed, revision))
}

// DeleteGrant removes an account's and notes that, if it has one.
func (s *Store) DeleteGrant(ctx context.Context, account audit.Digest, workspace, server, by string) error {
	return during("remove the sign-in", s.control(ctx, workspace, synced, func(t *tx) error {
		if n, err := t.affected(ctx, `DELETE FROM grants WHERE account = $1`, string(account)); n == 0 {
			return err
		}
		return appendEvents(ctx, t, workspace, audit.Event{Kind: audit.SignedOut, Subject: server, Actor: by})
	}))
}
