package access

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
)

// ErrUnavailable means that a credential is neither known nor known to be bad,
// because the store or the issuer does not answer.
var ErrUnavailable = errors.New("this credential cannot be checked at the moment; try again shortly")

var (
	errNoCredential = errors.New("this needs a credential, sent as Authorization: Bearer")
	errBadKey       = errors.New("the key is unknown, revoked or expired")
	errBlocked      = errors.New("the operator has blocked this account")
)

const noticeInterval = time.Minute

// Gate checks credentials against copies that it keeps of the store's keys and
// the issuer's. While either is down, the last copy holds.
type Gate struct {
	mode atomic.Pointer[mode]
	keys *mirror[keyring]
	uses *uses
	log  *slog.Logger

	failures   atomic.Uint64
	nextNotice atomic.Int64 // when a failure may be logged again, in Unix nanoseconds

	mu       sync.Mutex // guards requests and changes of mode, so that no request misses one
	requests map[*request]bool

	running    context.Context
	stop       context.CancelFunc
	followKeys func() // starts the mirror, once
	mirrors    sync.WaitGroup
}

// mode is one value of "auth:". It never changes.
type mode struct {
	open   bool
	issuer *issuer // nil without OAuth
	roles  config.Roles
}

// request is one that Require has let in, and that has not ended.
type request struct {
	who    Principal
	path   string
	hangUp context.CancelFunc
}

// NewGate returns at once, whether or not the store and the issuer answer.
// Close the gate before the engine.
func NewGate(auth config.Auth, e *engine.Engine) *Gate {
	g := &Gate{log: e.Guard.Log, uses: newUses(e.Store), requests: make(map[*request]bool)}
	g.running, g.stop = context.WithCancel(context.Background())
	g.keys = &mirror[keyring]{
		fetch:    func(ctx context.Context, old keyring) (keyring, error) { return fetchKeys(ctx, e.Store, old) },
		interval: keyInterval, gap: keyGap, retry: keyInterval, changed: g.reporter("the store's API keys"),
		replaced: func(old, next keyring) {
			if next.version != old.version {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.endShutOut()
			}
		},
	}
	g.followKeys = sync.OnceFunc(func() {
		g.mirrors.Go(g.keys.start(g.running))
		g.mirrors.Go(func() { g.uses.run(g.running) })
	})
	g.mode.Store(&mode{})
	g.Configure(auth)
	return g
}

// Configure checks every request from now on by auth, and ends the open requests
// of callers whom it would not let in. It must not be called after Close.
func (g *Gate) Configure(auth config.Auth) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !auth.None {
		g.followKeys()
	}
	next := &mode{open: auth.None, issuer: g.replaceIssuer(g.mode.Load().issuer, auth.OIDC), roles: auth.Roles}
	g.mode.Store(next)
	g.endShutOut()
}

// endShutOut needs the lock.
func (g *Gate) endShutOut() {
	for r := range g.requests {
		if !g.admits(r) {
			r.hangUp()
		}
	}
}

// replaceIssuer keeps the signing keys at hand while tokens stand for the same callers.
func (g *Gate) replaceIssuer(old *issuer, c *config.OIDC) *issuer {
	if old != nil && c != nil && old.source == sourceOf(*c) {
		kept := *old
		kept.OIDC, kept.audience = *c, canonical(c.Audience)
		return &kept
	}
	if old != nil {
		old.stop()
	}
	if c == nil {
		return nil
	}
	ctx, stop := context.WithCancel(g.running)
	i := &issuer{source: sourceOf(*c), OIDC: *c, audience: canonical(c.Audience), stop: stop}
	i.signers = &mirror[*signers]{
		fetch: i.fetchSigners, interval: signerInterval, gap: signerGap, retry: signerGap, changed: g.reporter("the OAuth issuer's keys"),
	}
	g.mirrors.Go(i.signers.start(ctx))
	return i
}

// admits reports whether a request that was let in earlier may go on.
func (g *Gate) admits(r *request) bool {
	switch m, t := g.mode.Load(), r.who.token; {
	case m.open:
		return true
	case !m.grant(r.who).keeps(r.who), g.keys.current().blocks(r.who):
		return false
	case t != nil:
		return m.issuer != nil && m.issuer.source == t.source && m.issuer.isAudience(t, r.path)
	}
	return !r.who.Anonymous()
}

// track lets Configure end r, until untrack.
func (g *Gate) track(r *request) (untrack func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests[r] = true
	if !g.admits(r) { // something has changed since the check
		r.hangUp()
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.requests, r)
	}
}

// Close stops following the store and the issuer. No request may be in progress.
func (g *Gate) Close() {
	g.stop()
	g.mirrors.Wait()
}

func (g *Gate) reporter(what string) func(error) {
	return func(err error) {
		if err != nil {
			g.log.Warn(what+" cannot be read; those already known still hold", "error", err)
		} else {
			g.log.Info(what + " can be read again")
		}
	}
}

// Open reports whether anyone may call, as under "auth: none".
func (g *Gate) Open() bool { return g.mode.Load().open }

// Check returns whom a key or token stands for. It is cheap enough for every
// request. Its errors are fit to show the caller, and all but ErrUnavailable
// count as a failed sign-in.
func (g *Gate) Check(ctx context.Context, secret string) (Principal, error) {
	return g.check(ctx, secret, "")
}

// check also accepts a token that was issued for this path alone.
func (g *Gate) check(ctx context.Context, secret, path string) (p Principal, err error) {
	m, secret := g.mode.Load(), strings.TrimSpace(secret)
	switch {
	case m.open:
		return anyone(), nil
	case secret == "":
		err = errNoCredential
	case m.issuer == nil || strings.HasPrefix(secret, keyPrefix):
		p, err = g.checkKey(ctx, secret)
	default:
		p, err = m.issuer.check(ctx, secret, path)
	}
	if err == nil {
		p, err = g.letIn(ctx, m, p)
	}
	if err != nil && !errors.Is(err, ErrUnavailable) {
		g.countFailure(err, secret)
	}
	return p, err
}

// letIn follows the check of a credential. Until the store has been read once, anyone might be blocked.
func (g *Gate) letIn(ctx context.Context, m *mode, p Principal) (Principal, error) {
	switch ring, err := g.keys.loaded(ctx); {
	case err != nil:
		return Principal{}, err
	case ring.blocks(p):
		return Principal{}, errBlocked
	}
	g.uses.note(p)
	return m.grant(p), nil
}

// countFailure keeps nothing of the attempt, and logs at most a line a minute.
func (g *Gate) countFailure(cause error, secret string) {
	total, now, next := g.failures.Add(1), clock.Steady(), g.nextNotice.Load()
	// An OAuth client's first request has no credential, so that is no news.
	if !errors.Is(cause, errNoCredential) && now.UnixNano() >= next && g.nextNotice.CompareAndSwap(next, now.Add(noticeInterval).UnixNano()) {
		g.log.Warn("a sign-in failed: "+cause.Error(), append(claimed(secret), "failures so far", total)...)
	}
}

// Failures is how many sign-ins have failed since the start.
func (g *Gate) Failures() uint64 { return g.failures.Load() }
