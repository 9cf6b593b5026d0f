package access

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wire"
)

const (
	keyPrefix  = "dlk_" // redaction knows it
	keyBytes   = 32
	maxKeyName = 64

	// A revocation must hold within 2 s, also when the store is slow to answer.
	keyInterval = 500 * time.Millisecond
	keyGap      = 50 * time.Millisecond
)

// NewKey returns a key to save and its secret, which nothing keeps. A life of 0 has no end.
func NewKey(workspace, name string, scopes call.Scopes, life time.Duration) (k store.Key, secret string) {
	random := make([]byte, keyBytes)
	rand.Read(random)
	secret = keyPrefix + hex.EncodeToString(random)
	now := time.Now().UTC().Truncate(time.Millisecond) // as the store keeps it
	k = store.Key{ID: call.NewID(now), Workspace: workspace, Name: name, Hash: hash(secret), Scopes: scopes, Created: now}
	if life != 0 {
		k.Expires = now.Add(life).Truncate(time.Millisecond)
	}
	return k, secret
}

// hash needs no salt and no stretching: a secret is far too random to guess.
func hash(secret string) string { return audit.TextHash(secret) }

// CheckName says why a key cannot have this name, if it cannot.
func CheckName(name string) error {
	switch quoted := wire.Quote(name); {
	case name == "" || utf8.RuneCountInString(name) > maxKeyName:
		return fmt.Errorf("a key's name has from 1 to %d characters", maxKeyName)
	case human.Printable(name) != name:
		return errors.New("a key's name cannot hold control or invisible characters")
	case !bytes.Equal(redact.Mask(quoted, redact.Secrets), quoted):
		return errors.New("this name looks like a secret, and names are stored as they are")
	}
	return nil
}

// keyring is the live keys of every workspace, by hash, and the subjects that are blocked.
type keyring struct {
	version int64
	keys    map[string]liveKey
	blocked map[subject]bool
}

type liveKey struct {
	*store.Key
	life context.Context
	end  context.CancelFunc
}

func fetchKeys(ctx context.Context, s *store.Store, old keyring) (keyring, error) {
	// The version is read first, so a change in between only costs another fetch.
	version, err := s.KeysVersion(ctx)
	if err != nil || version == old.version {
		return old, err
	}
	live, err := s.LiveKeys(ctx)
	if err != nil {
		return old, err
	}
	blocked, err := s.BlockedPeople(ctx)
	if err != nil {
		return old, err
	}
	ring := keyring{version, make(map[string]liveKey, len(live)), make(map[subject]bool, len(blocked))}
	for _, p := range blocked {
		ring.blocked[subject{p.Workspace, p.Subject, true}] = true
	}
	for _, stored := range live {
		k, known := old.keys[stored.Hash]
		k.Key = &stored
		if !known {
			k.life, k.end = context.WithCancel(context.Background())
		}
		ring.keys[k.Hash] = k
	}
	for sum, k := range old.keys {
		if _, still := ring.keys[sum]; !still {
			k.end()
		}
	}
	return ring, nil
}

func (r keyring) blocks(p Principal) bool {
	return p.token != nil && (r.blocked[subject{p.Workspace, p.KeyID, true}] || r.blocked[subject{p.Workspace, p.token.Sub, true}])
}

func (g *Gate) checkKey(ctx context.Context, secret string) (Principal, error) {
	if len(secret) != len(keyPrefix)+hex.EncodedLen(keyBytes) {
		return Principal{}, errBadKey
	}
	sum := hash(secret)
	k, found := g.keys.current().keys[sum]
	if !found { // it may have been made a moment ago
		ring, err := g.keys.fresh(ctx)
		if err != nil {
			return Principal{}, err
		}
		k, found = ring.keys[sum]
	}
	if !found || k.life.Err() != nil || k.Expired(time.Now()) {
		return Principal{}, errBadKey
	}
	return Principal{KeyID: k.ID, Name: k.Name, Workspace: k.Workspace, Scopes: k.Scopes, life: k.life, key: k.Key}, nil
}
