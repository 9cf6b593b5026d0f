package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"time"

	"github.com/decklog/decklog/internal/wait"
)

// lateSaveWait is how long a process whose lease ran out during a refresh gets to
// store its outcome. It may be alive, and have waited for the store as we did.
const lateSaveWait = 2 * time.Second

// refresh replaces an access token, unless another process has. An issuer that
// rotates takes a second use of a refresh token for theft, and ends the grant. So:
// lock, read again, refresh, store, unlock.
func (s *Source) refresh(stale string) error {
	ctx, cancel := context.WithTimeout(s.grants.life, requestWait+leaseTerm)
	defer cancel()
	var err error
	needless := func() bool {
		err = s.reload(ctx)
		g := s.held.Load()
		return err != nil || g == nil || g.Tokens.Access != stale || g.Tokens.Refresh == ""
	}
	if needless() {
		return err
	}
	unlock, lockErr := s.grants.lock(ctx, s.account, needless)
	if unlock == nil {
		return errors.Join(lockErr, err)
	}
	defer unlock()
	if needless() || s.held.Load().Refreshing && wait.For(ctx, lateSaveWait) && needless() {
		return err
	}
	return s.spend(ctx, *s.held.Load())
}

// spend needs the lock.
func (s *Source) spend(ctx context.Context, old grant) error {
	// This also shows that the store can be written, before anything depends on that.
	old.Refreshing = true
	if err := s.grants.update(ctx, s.account, old.revision, old); err != nil {
		return err
	}
	// A kill from here until save has ended loses the grant, if the issuer has answered.
	got, err := old.Client.request(context.WithoutCancel(ctx), s.account.Server,
		url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Tokens.Refresh}})
	next := old
	next.Refreshing = false
	if no, refused := errors.AsType[*refusal](err); refused && no.code == "invalid_grant" {
		next.Tokens = tokens{} // at the same revision, so that a late save still mends it
		s.grants.log.Warn("the sign-in has ended: " + err.Error())
	} else if err == nil {
		next.Tokens, next.revision = got, rand.Text()
	}
	s.save(old.revision, next)
	return err
}

// save tries for as long as the process lives, which meanwhile uses the tokens.
func (s *Source) save(revision string, next grant) {
	s.unsaved.Store(true)
	defer s.unsaved.Store(false)
	s.reading.Lock() // a read that is under way has the old tokens
	s.held.Store(&next)
	s.reading.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(s.grants.life, func() { time.AfterFunc(closeWait, cancel) })()
	for told := false; ; told = true {
		try, cancel := context.WithTimeout(ctx, leaseTerm)
		err := s.grants.update(try, s.account, revision, next)
		cancel()
		if err == nil {
			return
		}
		if !told {
			s.grants.log.Warn("the renewed sign-in is not stored yet; if this process ends first, sign in again", "error", err)
		}
		if !wait.For(ctx, 4*storePoll) {
			return
		}
	}
}

// noteScopes makes the next sign-in ask for scopes that the server has missed.
func (s *Source) noteScopes(ctx context.Context, missed []string) error {
	ctx, cancel := context.WithTimeout(ctx, leaseBeat)
	defer cancel()
	unlock, err := s.grants.lock(ctx, s.account, func() bool { return false })
	if err != nil {
		return err
	}
	defer unlock()
	g, err := s.grants.load(ctx, s.account)
	if g == nil {
		return err
	}
	g.Scopes = union(g.Scopes, missed)
	return s.grants.update(ctx, s.account, g.revision, *g)
}
