package store

import (
	"context"
	"slices"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
)

// ReplaceKeyFile hands the store to another key file, notes that in every
// workspace's trail, and returns the fingerprint that it had, if any. If one
// of atHand is the old key, it signs those entries, and joins the Keyring.
func (s *Store) ReplaceKeyFile(ctx context.Context, key home.Key, by string, atHand ...home.Key) (old string, err error) {
	fingerprint := key.Fingerprint()
	err = s.writeKeyless(ctx, synced, func(t *tx) error {
		if err := t.lock(ctx, "key file"); err != nil {
			return err
		}
		if old, err = storedFingerprint(ctx, t); err != nil || old == fingerprint {
			return err
		}
		workspaces, err := queryAll(ctx, t, scanOne[string], `SELECT workspace FROM audit_heads ORDER BY workspace`)
		if err != nil {
			return err
		}
		event := audit.Event{Kind: audit.Rekeyed, Actor: by, Subject: fingerprint}
		if old != "" {
			event.Reason = "in place of " + old
		}
		signer := slices.IndexFunc(atHand, func(k home.Key) bool { return k.Fingerprint() == old })
		if signer >= 0 {
			if err := keepFormerKeys(ctx, t, atHand[signer], key); err != nil {
				return err
			}
		}
		for _, workspace := range workspaces {
			if signer >= 0 {
				if err := handOver(ctx, t, workspace, &event, atHand[signer], key); err != nil {
					return err
				}
			}
			s.SignLater(workspace)
			if err := appendEvents(ctx, t, workspace, event); err != nil {
				return err
			}
		}
		if _, err := t.ExecContext(ctx, `DELETE FROM grants`); err != nil { // the old key may have leaked
			return err
		}
		_, err = t.ExecContext(ctx, `INSERT INTO key_file (fingerprint) VALUES ($1) ON CONFLICT (one) DO UPDATE SET fingerprint = $1`, fingerprint)
		return err
	})
	return old, during("replace the key file", err)
}

func handOver(ctx context.Context, t *tx, workspace string, e *audit.Event, old, key home.Key) error {
	if err := lockChain(ctx, t, workspace); err != nil {
		return err
	}
	return e.HandOver(old, key, workspace, t.chain.head.Hash)
}

// keepFormerKeys seals old, and the keys before it, under the new key.
func keepFormerKeys(ctx context.Context, t *tx, old, key home.Key) error {
	former, err := formerKeys(ctx, t, old)
	for _, k := range append(former, old) {
		if err == nil {
			_, err = t.ExecContext(ctx, `INSERT INTO former_keys (fingerprint, sealed) VALUES ($1, $2)
				ON CONFLICT (fingerprint) DO UPDATE SET sealed = excluded.sealed`, k.Fingerprint(), key.Seal(k))
		}
	}
	return err
}

// Keyring returns key, and those that handed the store over to it. They only
// check what is old: nothing is signed or sealed with them.
func (s *Store) Keyring(ctx context.Context, key home.Key) ([]home.Key, error) {
	former, err := fetch(ctx, s, func(t *tx) ([]home.Key, error) { return formerKeys(ctx, t, key) })
	return append([]home.Key{key}, former...), during("read the former keys", err)
}

// PublicKeys returns those of the Keyring for a workspace.
func (s *Store) PublicKeys(ctx context.Context, key home.Key, workspace string) ([]audit.PublicKey, error) {
	ring, err := s.Keyring(ctx, key)
	keys := make([]audit.PublicKey, len(ring))
	for i := 0; i < len(ring) && err == nil; i++ {
		keys[i], err = audit.PublicKeyOf(ring[i], workspace)
	}
	return keys, err
}

func formerKeys(ctx context.Context, t *tx, key home.Key) (keys []home.Key, err error) {
	all, err := queryAll(ctx, t, scanOne[[]byte], `SELECT sealed FROM former_keys`)
	for _, sealed := range all {
		if former, err := key.Unseal(sealed); err == nil { // or else it is under a key that was lost
			keys = append(keys, former)
		}
	}
	return keys, err
}

// KeyFingerprint is that of the store's key file, or empty if it has noted none.
func (s *Store) KeyFingerprint(ctx context.Context) (string, error) {
	return fetch(ctx, s, func(t *tx) (string, error) { return storedFingerprint(ctx, t) })
}
