package access

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
)

// ErrUnavailable means that a credential is neither known nor known to be bad,
// because the store or the issuer does not answer.
var ErrUnavailable = errors.New("this credential cannot be checked at the moment; try again shortly")

var (
	errNoCredential = errors.New("this needs a credential, sent as Authorization: Bearer")
	errBadKey       = errors.New("the key is unknown, revoked or expired")
)

const noticeInterval = time.Minute

// Gate checks credentials against copies that it keeps of the store's keys and
// the issuer's. While either is down, the last copy holds.
type Gate struct {
	open   bool
	keys   *mirror[keyring]
	issuer *issuer // nil without OAuth
	log    *slog.Logger

	failures   atomic.Uint64
	nextNotice atomic.Int64 // when a failure may be logged again, in Unix nanoseconds

	stop    context.CancelFunc
	mirrors sync.WaitGroup
}

// NewGate returns at once, whether or not the store and the issuer answer.
// Close the gate before the engine.
func NewGate(auth config.Auth, e *engine.Engine) *Gate {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gate{open: auth.None, log: e.Guard.Log, stop: stop}
	if g.open {
		return g
	}
	g.keys = &mirror[keyring]{
		fetch:    func(ctx context.Context, old keyring) (keyring, error) { return fetchKeys(ctx, e.Store, old) },
		interval: keyInterval, gap: keyGap, retry: keyInterval, changed: g.reporter("the store's API keys"),
	}
	g.mirrors.Go(g.keys.start(ctx))
	if auth.OIDC != nil {
		g.issuer = newIssuer(*auth.OIDC, g.reporter("the OAuth issuer's keys"))
		g.mirrors.Go(g.issuer.signers.start(ctx))
	}
	return g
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
func (g *Gate) Open() bool { return g.open }

// Check returns whom a key or token stands for. It is cheap enough for every
// request. Its errors are fit to show the caller, and all but ErrUnavailable
// count as a failed sign-in.
func (g *Gate) Check(ctx context.Context, secret string) (Principal, error) {
	return g.check(ctx, secret, "")
}

// check also accepts a token that was issued for this path alone.
func (g *Gate) check(ctx context.Context, secret, path string) (p Principal, err error) {
	switch secret = strings.TrimSpace(secret); {
	case g.open:
		return Anyone(), nil
	case secret == "":
		err = errNoCredential
	case g.issuer == nil || strings.HasPrefix(secret, keyPrefix):
		p, err = g.checkKey(ctx, secret)
	default:
		p, err = g.issuer.check(ctx, secret, path)
	}
	if err != nil && !errors.Is(err, ErrUnavailable) {
		g.countFailure(err)
	}
	return p, err
}

// countFailure keeps nothing of the attempt, and logs at most a line a minute.
func (g *Gate) countFailure(cause error) {
	total, now, next := g.failures.Add(1), time.Now(), g.nextNotice.Load()
	// An OAuth client's first request has no credential, so that is no news.
	if !errors.Is(cause, errNoCredential) && now.UnixNano() >= next && g.nextNotice.CompareAndSwap(next, now.Add(noticeInterval).UnixNano()) {
		g.log.Warn("a sign-in failed: "+cause.Error(), "failures so far", total)
	}
}

// Failures is how many sign-ins have failed since the start.
func (g *Gate) Failures() uint64 { return g.failures.Load() }
