package oauth

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

const (
	// A lease outlives a killed holder by at most its term, and a live one keeps extending it.
	leaseTerm, leaseBeat = 10 * time.Second, 2 * time.Second
	storePoll            = 50 * time.Millisecond
	// closeWait is how long a process that is ending goes on trying to store new tokens.
	closeWait = 10 * time.Second
)

// Account names a sign-in, which all of a workspace's callers share.
type Account struct {
	Server
	Workspace string
}

// grant is what is stored of a sign-in. One that is held in memory is never changed.
type grant struct {
	Client client
	Tokens tokens // zero once the issuer has ended it
	// Scopes are those that were asked for, and those that the server has missed since.
	Scopes []string
	// RedirectURL is set for a client that a person named, which the next sign-in uses again.
	RedirectURL string
	// Refreshing is stored before a refresh token is sent, and cleared by the outcome.
	Refreshing bool

	revision string
}

// Grants is the sign-ins in a store.
type Grants struct {
	store  *store.Store
	keys   *audit.Keys
	cipher cipher.AEAD
	log    *slog.Logger

	life    context.Context
	stop    context.CancelFunc
	mu      sync.Mutex // orders the start of work and Close
	working sync.WaitGroup
}

// NewGrants does not reach for the store.
func NewGrants(s *store.Store, key home.Key, log *slog.Logger) *Grants {
	g := &Grants{store: s, keys: audit.NewKeys(key), cipher: key.Cipher("upstream grant"), log: log}
	g.life, g.stop = context.WithCancel(context.Background())
	return g
}

// Close waits for any refresh that has reached its issuer, since only its answer keeps the grant alive.
func (g *Grants) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.working.Wait()
}

// work runs do, which Close waits for, unless it is too late for that.
func (g *Grants) work(do func() error) error {
	g.mu.Lock()
	if err := g.life.Err(); err != nil {
		g.mu.Unlock()
		return err
	}
	g.working.Add(1)
	g.mu.Unlock()
	defer g.working.Done()
	return do()
}

func (g *Grants) digest(a Account) audit.Digest {
	return g.keys.Bytes("grant", []byte(a.Workspace), []byte(a.resource()), nil) // stored digests have the empty part
}

// load returns nil if there is no grant, or none that this key has sealed for this account.
func (g *Grants) load(ctx context.Context, a Account) (*grant, error) {
	stored, err := g.store.Grant(ctx, g.digest(a))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the sign-in: %w", err)
	}
	found := &grant{revision: stored.Revision}
	text, err := g.cipher.Open(nil, nil, stored.Sealed, []byte(stored.Account))
	if err != nil || json.Unmarshal(text, found) != nil {
		return nil, nil
	}
	return found, nil
}

// seal binds a grant to its account, so that no edit of the store can send its tokens to another server.
func (g *Grants) seal(a Account, held grant) store.Grant {
	text, _ := json.Marshal(held, jsontext.AllowInvalidUTF8(true)) // strings and times cannot fail
	account := g.digest(a)
	return store.Grant{Account: account, Revision: held.revision, Sealed: g.cipher.Seal(nil, nil, text, []byte(account))}
}

func (g *Grants) update(ctx context.Context, a Account, revision string, next grant) error {
	return g.store.UpdateGrant(ctx, revision, g.seal(a, next))
}

// lock keeps other processes from changing an account's grant. It is a lease, since a
// transaction would hold up SQLite's writers while the issuer thinks, and a session's
// lock does not pass through a pooler. Without unlock, needless said that there is no more to do.
func (g *Grants) lock(ctx context.Context, a Account, needless func() bool) (unlock func(), err error) {
	name, holder := "grant "+string(g.digest(a)), rand.Text()
	for pause := storePoll; ; pause = min(2*pause, 8*storePoll) {
		held, err := g.store.TakeLease(ctx, name, holder, leaseTerm)
		if held {
			break
		}
		if err != nil {
			return nil, err
		}
		if !wait.For(ctx, pause) {
			return nil, errors.New("another process is still renewing the sign-in")
		}
		if needless() {
			return nil, nil
		}
	}
	holding, release := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for wait.For(holding, leaseBeat) {
			_, _ = g.store.TakeLease(holding, name, holder, leaseTerm) // the next beat tries again
		}
	})
	return func() {
		release()
		beating.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), leaseBeat)
		defer cancel()
		_ = g.store.ReleaseLease(ctx, name, holder) // it runs out by itself
	}, nil
}

// union adds scopes in order, leaving out what is no scope: one of a server's may end up in a command.
func union(lists ...[]string) (all []string) {
	const maxScopes, maxLength = 200, 300
	for _, scope := range slices.Concat(lists...) {
		odd := strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"\\`'", r) })
		if !odd && scope != "" && len(scope) <= maxLength && len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
