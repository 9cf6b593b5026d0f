package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Nodes with different key files cannot read each other's approvals and
// sign-ins, and each takes the other's tool pins for changed tools. So a
// PostgreSQL store remembers the fingerprint of one key file, and serves no
// node with another. A SQLite store lies beside its key, and is not checked.

// ErrOtherKeyFile means that the store belongs to another key file.
var ErrOtherKeyFile = errors.New("this node's key file is not the one that the store is used with")

// keyClaim is a fingerprint that has yet to match the store's.
type keyClaim struct {
	fingerprint string
	refused     func(error)
	told        sync.Once
}

// RequireKeyFile makes every later method fail with ErrOtherKeyFile while the
// store has another fingerprint. A store that has none takes this one. The first
// refusal also goes to refused, since those who retry report an outage only once.
func (s *Store) RequireKeyFile(fingerprint string, refused func(error)) {
	if p, shared := s.db.(*postgresDB); shared {
		p.claim.Store(&keyClaim{fingerprint: fingerprint, refused: refused})
	}
}

// Usable is Ready, and then the check that RequireKeyFile asked for.
func (s *Store) Usable(ctx context.Context) error {
	p, shared := s.db.(*postgresDB)
	if err := s.Ready(ctx); err != nil || !shared {
		return err
	}
	ours := p.claim.Load()
	if ours == nil {
		return nil
	}
	var stored string
	err := p.write(ctx, synced, func(q querier) error {
		if _, err := q.ExecContext(ctx, `INSERT INTO key_file (fingerprint) VALUES ($1) ON CONFLICT DO NOTHING`, ours.fingerprint); err != nil {
			return err
		}
		return q.QueryRowContext(ctx, `SELECT fingerprint FROM key_file`).Scan(&stored)
	})
	if err != nil {
		return fmt.Errorf("open the store %s: %w", s.id, err)
	}
	if stored != ours.fingerprint {
		err := fmt.Errorf("%w: its fingerprint is %s, and the store's is %s. "+
			"Give all nodes the same key_file; if that file is lost, see 'decklog rekey --help'", ErrOtherKeyFile, ours.fingerprint, stored)
		ours.told.Do(func() { ours.refused(err) })
		return err
	}
	p.claim.CompareAndSwap(ours, nil)
	return nil
}

// ReplaceKeyFile hands the store to another key file, and returns the
// fingerprint that it had, if any. Nodes that already run do not notice.
func (s *Store) ReplaceKeyFile(ctx context.Context, fingerprint string) (old string, err error) {
	if s.dialect != postgres {
		return "", errors.New("only a PostgreSQL store remembers its key file; on SQLite, replacing the file is enough")
	}
	err = s.write(ctx, synced, func(t *tx) error {
		if err := t.QueryRowContext(ctx, `SELECT coalesce((SELECT fingerprint FROM key_file FOR UPDATE), '')`).Scan(&old); err != nil {
			return err
		}
		_, err := t.ExecContext(ctx, `INSERT INTO key_file (fingerprint) VALUES ($1) ON CONFLICT (one) DO UPDATE SET fingerprint = $1`, fingerprint)
		return err
	})
	return old, during("replace the key file", err)
}
