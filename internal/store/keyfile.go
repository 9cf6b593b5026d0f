package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/home"
)

// Under another key, digests cannot be matched, approvals cannot be read, every
// pin looks changed and checkpoints have another signer. So a store remembers
// the fingerprint of one key file, and takes only rows from a process with another.

// claimWait bounds a reader's try at noting the fingerprint. Any commit to the
// audit trail notes it too.
const claimWait = time.Second

// ErrOtherKeyFile means that the store belongs to another key file.
var ErrOtherKeyFile = errors.New("this node's key file is not the one that the store is used with")

// FindKey loads the key file at named, or else the home's own, which it makes
// on first use. If the file is missing and the store had one, it makes none, and
// returns a key that RequireKey refuses.
func (s *Store) FindKey(ctx context.Context, h home.Home, named string) (home.Key, error) {
	path := h.KeyPath(named)
	if key, err := home.LoadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if !s.hadKey(ctx) {
		return h.Key(named)
	}
	key, err := home.LoadKey(path) // a process that started with us may have just made it
	if errors.Is(err, fs.ErrNotExist) {
		return home.LostKey(path), nil
	}
	return key, err
}

// hadKey is false for a store that is out of reach. A new key is then refused
// when the store is back.
func (s *Store) hadKey(ctx context.Context) (had bool) {
	if s.Exists(ctx) != nil {
		return false
	}
	ask := func(query string) bool {
		return s.db.read(ctx, func(q querier) error { return q.QueryRowContext(ctx, query).Scan(&had) }) == nil && had
	}
	// Before schema 8 SQLite noted no fingerprint, and only a pause was recorded without a key.
	return ask(`SELECT EXISTS (SELECT 1 FROM key_file)`) ||
		s.dialect == sqlite && ask(`SELECT EXISTS (SELECT 1 FROM audit_entries WHERE json_extract(entry, '$.kind') NOT IN ('paused', 'resumed'))`)
}

// requiredKey is the key that this process works with.
type requiredKey struct {
	home.Key
	fingerprint string
	rekey       string // the command
	refused     func(error)
	told        sync.Once
	accepted    atomic.Bool // the store has been seen to have no other
}

// RequireKey makes the store fail with an admission.Halt while it belongs to
// another key, or the key's file is lost; one that has no key takes this one.
// Rows are stored regardless, and once the key has been accepted reads go on too.
// The first refusal also goes to refused, since those who retry report an
// outage only once. Call it before the store is shared.
func (s *Store) RequireKey(key home.Key, hints home.Hints, refused func(error)) {
	s.key = &requiredKey{Key: key, fingerprint: key.Fingerprint(), rekey: hints.Command("", "rekey"), refused: refused}
	s.TrustKey(key)
}

// Usable is Ready, and then the check that RequireKey asked for.
func (s *Store) Usable(ctx context.Context) error {
	if err := s.Ready(ctx); err != nil || s.key == nil || s.key.accepted.Load() {
		return err
	}
	var stored string
	err := s.db.read(ctx, func(q querier) (err error) {
		stored, err = storedFingerprint(ctx, q)
		return cmp.Or(s.key.compare(stored), err)
	})
	if err == nil && stored == "" {
		ctx, cancel := context.WithTimeout(ctx, claimWait)
		defer cancel()
		if claimErr := s.db.write(ctx, synced, func(q querier) error { return s.key.claim(ctx, q, "") }); admission.IsHalt(claimErr) {
			err = claimErr
		}
	}
	switch {
	case err == nil:
		s.key.accepted.Store(true)
	case !admission.IsHalt(err):
		return fmt.Errorf("open the store %s: %w", s.id, err)
	}
	return err
}

// claim is compare in a write, where a store with no key takes this one. A nil k claims nothing.
func (k *requiredKey) claim(ctx context.Context, q querier, stored string) error {
	if k == nil {
		return nil
	}
	if err := k.compare(stored); err != nil || stored != "" {
		return err
	}
	if _, err := q.ExecContext(ctx, `INSERT INTO key_file (fingerprint) VALUES ($1) ON CONFLICT DO NOTHING`, k.fingerprint); err != nil {
		return err
	}
	stored, err := storedFingerprint(ctx, q) // another node may have been first
	return cmp.Or(err, k.compare(stored))
}

// compare checks the key against its file, and against the store's fingerprint if it has one.
func (k *requiredKey) compare(stored string) error {
	if err := k.Check(); err != nil {
		return k.halt(err)
	}
	if stored == "" || stored == k.fingerprint {
		return nil
	}
	return k.halt(fmt.Errorf("%w: the fingerprint of %s is %s, and the store's is %s", ErrOtherKeyFile, k.Path(), k.fingerprint, stored))
}

func (k *requiredKey) halt(cause error) error {
	err := &admission.Halt{
		Cause:  cause,
		Remedy: "Put the store's key file there, or name it as key_file; if it is lost for good, run `" + k.rekey + "`. Then restart what is running",
	}
	k.told.Do(func() { k.refused(err) })
	return err
}

func storedFingerprint(ctx context.Context, q querier) (fingerprint string, err error) {
	err = q.QueryRowContext(ctx, `SELECT coalesce((SELECT fingerprint FROM key_file), '')`).Scan(&fingerprint)
	return fingerprint, err
}

// writeKeyless is write for what does not depend on the key.
func (s *Store) writeKeyless(ctx context.Context, d durability, do func(*tx) error) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	return s.db.write(ctx, d, func(q querier) error { return do(&tx{querier: q, dialect: s.dialect}) })
}
