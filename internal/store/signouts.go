package store

import (
	"context"
	"time"
)

// signOutGrace keeps a sign-out past its cookie's expiry, for a node whose clock is behind.
const signOutGrace = 24 * time.Hour

// SignOut ends the dashboard cookie with this hash, on every node.
func (s *Store) SignOut(ctx context.Context, cookie string, expires time.Time) error {
	return during("sign out", s.write(ctx, synced, func(t *tx) error {
		c, err := clockNow(ctx, t)
		if err != nil {
			return err
		}
		if _, err := t.ExecContext(ctx, `DELETE FROM sign_outs WHERE expires < $1`, millis(c.Certain(c.Last.Wall).Add(-signOutGrace))); err != nil {
			return err
		}
		_, err = t.ExecContext(ctx, `INSERT INTO sign_outs (cookie, expires) VALUES ($1, $2) ON CONFLICT DO NOTHING`, cookie, millis(expires))
		return err
	}))
}

// SignedOut reports whether SignOut has ended a cookie.
func (s *Store) SignedOut(ctx context.Context, cookie string) (bool, error) {
	return readOne[bool](ctx, s, `SELECT EXISTS (SELECT 1 FROM sign_outs WHERE cookie = $1)`, cookie)
}
