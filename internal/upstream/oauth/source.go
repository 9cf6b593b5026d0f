package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wait"
)

const (
	// A process reads the store again before it acts on a reading that is this old, so that
	// a sign-in or a sign-out reaches it. If the store is slow, it goes on with what it has.
	freshFor, readWait, outagePause = 500 * time.Millisecond, 500 * time.Millisecond, 10 * time.Second
	// unsignedWait is readWait with no grant, as for most servers. One that needs it will refuse the call, which reads again.
	unsignedWait = 100 * time.Millisecond
	// failurePause keeps a crowd of calls from an issuer that has just failed.
	failurePause = time.Second
)

// Source is the upstream.Tokens of an account that a person signs in to.
type Source struct {
	grants  *Grants
	account Account
	command Command

	held       atomic.Pointer[grant]
	freshUntil atomic.Pointer[time.Time] // nil before the first read
	reading    sync.Mutex                // keeps an older read from replacing a newer one
	unsaved    atomic.Bool               // held is newer than the store
	flights    singleflight.Group
	failed     atomic.Pointer[failure]
}

// failure is the last refresh, if it failed.
type failure struct {
	token string
	at    time.Time
	err   error
}

// Command words what a person must do to sign in, as in "run `decklog login …`".
// flags are those to add, quoted. certain says that the server is known to use OAuth.
type Command func(flags string, certain bool) string

// Source returns an account's tokens. It is of no more use after Close.
func (g *Grants) Source(a Account, command Command) *Source {
	return &Source{grants: g, account: a, command: command}
}

// Token implements upstream.Tokens.
func (s *Source) Token(ctx context.Context) (string, error) {
	switch until := s.freshUntil.Load(); {
	case until != nil && time.Now().Before(*until):
	case until != nil && s.held.Load() == nil:
		s.glance(ctx, unsignedWait)
	default:
		s.glance(ctx, readWait)
	}
	t := s.tokens()
	switch {
	case !t.due() || t.Refresh == "": // the server is the judge of a token that cannot be replaced
		return t.Access, nil
	case !t.expired():
		s.startRefresh(t.Access)
		return t.Access, nil
	}
	err := s.awaitRefresh(ctx, t.Access)
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		return "", unrenewed(err)
	}
	return s.tokens().Access, nil
}

// Renew implements upstream.Tokens.
func (s *Source) Renew(ctx context.Context, d *upstream.Denial) (string, error) {
	reading, cancel := context.WithTimeout(ctx, leaseTerm)
	err := s.reload(reading)
	cancel()
	// A token that is refused right after a refresh would be followed by others like it.
	if t := s.tokens(); err == nil && t.Access == d.Token && t.Refresh != "" && d.Status == http.StatusUnauthorized && !d.TooFewScopes && (d.Tries == 0 || t.due()) {
		err = s.awaitRefresh(ctx, d.Token)
	}
	if s.tokens().Access != d.Token && s.tokens().Access != "" {
		return s.Token(ctx)
	}
	no, refused := errors.AsType[*refusal](err)
	if err != nil && !refused {
		return "", unrenewed(err)
	}
	if refused {
		d.Reason += ", and " + no.Error()
	}
	s.advise(ctx, d)
	return "", d
}

func (s *Source) advise(ctx context.Context, d *upstream.Denial) {
	g, flags := s.held.Load(), ""
	certain := g != nil || d.Metadata != "" || d.TooFewScopes
	d.OAuth = d.OAuth || certain
	if scopes := union(d.Scopes); scopes != nil && (g == nil || d.TooFewScopes) {
		flags = " --scope " + home.Quote(strings.Join(scopes, " "))
	}
	command := s.command(flags, certain)
	switch {
	case g != nil && d.TooFewScopes:
		d.Remedy = fmt.Sprintf("A person must sign in again and grant more: ask the user to %s, then try again.", command)
		if len(union(g.Scopes, d.Scopes)) > len(g.Scopes) {
			_ = s.noteScopes(ctx, d.Scopes) // the command names them too
		}
	case g != nil:
		d.Remedy = fmt.Sprintf("A person must sign in again: ask the user to %s, then try again.", command)
	case certain:
		d.Remedy = fmt.Sprintf("A person must sign in: ask the user to %s, then try again.", command)
	default:
		d.Remedy += fmt.Sprintf(" If it takes a sign-in instead, ask the user to %s.", command)
	}
}

// Await implements upstream.Tokens.
func (s *Source) Await(ctx context.Context, refused string) bool {
	for wait.For(ctx, time.Second) {
		s.glance(ctx, readWait)
		if token := s.tokens().Access; token != "" && token != refused {
			return true
		}
	}
	return false
}

// Prove implements upstream.Tokens.
func (s *Source) Prove(method string, target *url.URL, token, nonce string) string {
	return s.tokens().BoundTo.prove(method, target, token, nonce)
}

func (s *Source) tokens() tokens {
	if g := s.held.Load(); g != nil {
		return g.Tokens
	}
	return tokens{}
}

// glance is reload for callers who can do without.
func (s *Source) glance(ctx context.Context, patience time.Duration) {
	_ = await(ctx, patience, s.flights.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(s.grants.life, readWait)
		defer cancel()
		if s.grants.work(func() error { return s.reload(ctx) }) != nil {
			s.freshUntil.Store(new(time.Now().Add(outagePause)))
		}
		return nil, nil
	}))
}

// reload takes the store's grant.
func (s *Source) reload(ctx context.Context) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.unsaved.Load() {
		return nil
	}
	until := time.Now().Add(freshFor)
	g, err := s.grants.load(ctx, s.account)
	if err == nil {
		s.held.Store(g)
		s.freshUntil.Store(&until)
	}
	return err
}

// startRefresh joins the refresh of a token, which goes on whether or not anyone waits.
func (s *Source) startRefresh(stale string) <-chan singleflight.Result {
	return s.flights.DoChan(stale, func() (any, error) {
		if f := s.failed.Load(); f != nil && f.token == stale && time.Since(f.at) < failurePause {
			return nil, f.err
		}
		err := s.grants.work(func() error { return s.refresh(stale) })
		if err != nil {
			s.failed.Store(&failure{stale, time.Now(), err})
		}
		return nil, err
	})
}

// awaitRefresh returns nil if the token has been replaced, or the grant is gone.
func (s *Source) awaitRefresh(ctx context.Context, stale string) error {
	err := await(ctx, requestWait, s.startRefresh(stale))
	if s.tokens().Access != stale {
		return nil
	}
	return err
}

func await(ctx context.Context, patience time.Duration, flight <-chan singleflight.Result) error {
	select {
	case result := <-flight:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return context.DeadlineExceeded
	}
}

func unrenewed(err error) error {
	return &guard.Unreached{Reason: "no token for it could be had just now", Detail: err}
}
