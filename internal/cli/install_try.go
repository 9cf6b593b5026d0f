package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/oauth"
)

const (
	trialWait     = 15 * time.Second
	trialsAtATime = 16
)

// try makes a handshake with each server that the plans would wrap only if that works.
func (j *clientEdit) try(ctx context.Context, plans []fileEdit) (map[string]install.Trial, error) {
	trials := map[string]install.Trial{}
	var remotes []install.Remote
	for _, p := range plans {
		for _, r := range p.Untried {
			if _, seen := trials[r.Key()]; !seen {
				trials[r.Key()], remotes = install.Trial{}, append(remotes, r)
			}
		}
	}
	if remotes == nil {
		return trials, nil
	}
	j.notef("Trying %s.", human.Count(len(remotes), "remote server", "remote servers"))
	err := j.withGrants(ctx, func(grants *oauth.Grants) error {
		results := make([]install.Trial, len(remotes))
		var group errgroup.Group
		group.SetLimit(trialsAtATime)
		for i, r := range remotes {
			group.Go(func() error {
				results[i] = j.tryOne(ctx, grants, r)
				return nil
			})
		}
		_ = group.Wait()
		offered := map[string]bool{}
		for i, r := range remotes {
			if results[i].SignIn && !j.yes {
				server, _, _ := strings.Cut(r.URL, "?") // one sign-in serves every query
				if !offered[server] {
					j.offerSignIn(ctx, grants, r)
				}
				offered[server], results[i] = true, j.tryOne(ctx, grants, r)
			}
			trials[r.Key()] = results[i]
		}
		return nil
	})
	if err != nil { // the other entries need no store yet
		for key := range trials {
			trials[key] = install.Trial{Failure: "it cannot be tried without the store: " + redact.Text(err.Error())}
		}
	}
	return trials, ctx.Err()
}

// offerSignIn only reports a failure, since the entry is then left alone like any other that does not work.
func (j *clientEdit) offerSignIn(ctx context.Context, grants *oauth.Grants, r install.Remote) {
	address, err := human.ParseURL(r.URL)
	if err == nil && j.saysYes(ctx, human.Printable(fmt.Sprintf("%s, at %s, wants a sign-in. Sign in now?", r.Name, address.Host))) {
		account := oauth.Account{Server: oauth.Server{URL: address, Header: r.Header}, Workspace: j.workspace}
		aside := *j.app // stdout is the plan's, and may be JSON
		aside.stdout = j.stderr
		options := oauth.LoginOptions{ClientID: r.SignIn.ClientID, ClientSecret: r.SignIn.ClientSecret, RedirectURL: r.SignIn.RedirectURL, Scopes: r.SignIn.Scopes}
		err = grants.Login(ctx, account, options, person{app: &aside})
	}
	if err != nil {
		j.complain(err)
	}
}

func (j *clientEdit) tryOne(ctx context.Context, grants *oauth.Grants, r install.Remote) install.Trial {
	address, err := human.ParseURL(r.URL)
	if err != nil {
		return install.Trial{Failure: "its URL is not an HTTP one"}
	}
	ctx, cancel := context.WithTimeout(ctx, trialWait)
	defer cancel()
	remote := upstream.NewRemote(address, r.Header, slog.New(slog.DiscardHandler))
	defer remote.Close()
	err = remote.Try(ctx, upstream.RemoteOptions{Tokens: j.tokens(grants, address)})
	switch unreached, _ := errors.AsType[*guard.Unreached](err); {
	case err == nil:
		return install.Trial{}
	case errors.Is(err, upstream.ErrSignIn):
		return install.Trial{Failure: "it wants a sign-in", SignIn: true}
	case ctx.Err() != nil:
		return install.Trial{Failure: "it did not answer within " + human.Duration(trialWait)}
	case unreached != nil:
		return install.Trial{Failure: "its handshake failed, since " + unreached.Reason}
	}
	return install.Trial{Failure: fmt.Sprintf("its handshake failed: %v", err)}
}
