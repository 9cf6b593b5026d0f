package upstream

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/decklog/decklog/internal/guard"
)

// maxRenewals bounds the tokens that one request tries after its first.
const maxRenewals = 3

// ErrSignIn is in the error of a request that the server refused for want of a token
// or a scope. It never is when the operator gives the Authorization header.
var ErrSignIn = errors.New("the server asks for a sign-in")

// Tokens supplies one account's access tokens for one server. Its errors wrap guard.ErrUnreached.
type Tokens interface {
	// Token returns "" if there is none to send.
	Token(context.Context) (string, error)
	// Renew returns another token to try. If only a person can help, it returns
	// the denial, with a Remedy.
	Renew(context.Context, *Denial) (string, error)
	// Await returns true once a person has signed in, so that there is another token than this.
	Await(ctx context.Context, refused string) bool
}

// Denial is ErrSignIn with what the server said.
type Denial struct {
	*guard.Unreached
	Challenge
	Token string // that was refused, if one was sent
	Tries int    // how many others were refused before it
}

// Is matches ErrSignIn.
func (d *Denial) Is(target error) bool { return target == ErrSignIn }
func (d *Denial) Unwrap() error        { return d.Unreached }

// Challenge is what a WWW-Authenticate header says about OAuth.
type Challenge struct {
	OAuth        bool // the server asks for a bearer token, which most likely means a sign-in
	Metadata     string
	Scopes       []string
	TooFewScopes bool
}

// ParseChallenge gives the zero Challenge for a header that has none for a bearer token.
func ParseChallenge(h http.Header) Challenge {
	all, _ := oauthex.ParseWWWAuthenticate(h.Values("WWW-Authenticate")) // discovery can do without one
	for _, c := range all {
		if c.Scheme == "bearer" {
			return Challenge{true, c.Params["resource_metadata"], strings.Fields(c.Params["scope"]), c.Params["error"] == "insufficient_scope"}
		}
	}
	return Challenge{}
}

// do is Remote.do with the caller's token, which it renews if the server refuses
// it. Every request of either transport comes through here.
func (c *remoteConn) do(ctx context.Context, q request) (*http.Response, error) {
	if c.Tokens == nil || q.header["Authorization"] != nil {
		return c.Remote.do(ctx, c.jar, q)
	}
	// A session is deleted as the process ends, when a kill could cut a refresh short.
	if q.method == http.MethodDelete {
		return c.Remote.do(ctx, c.jar, q.with(c.lastToken()))
	}
	token, err := c.Tokens.Token(ctx)
	for tries := 0; err == nil; tries++ {
		if q.cancelled != nil && q.cancelled.Load() && (token != "" || tries > 0) {
			return nil, errCancelled
		}
		if token != c.lastToken() {
			c.token.Store(token)
		}
		if token == "" && !c.PassThrough {
			c.before.Store(noToken)
		}
		response, failure := c.Remote.do(ctx, c.jar, q.with(token))
		denial, denied := errors.AsType[*Denial](failure)
		if !denied {
			return response, failure
		}
		denial.Tries = tries
		token, err = c.Tokens.Renew(ctx, denial)
		if err == nil && tries == maxRenewals {
			err = denial.Unreached
		}
	}
	return nil, err
}

var errCancelled = &guard.Unreached{Reason: "the call ended while its token was being renewed"}

func (c *remoteConn) lastToken() string {
	token, _ := c.token.Load().(string)
	return token
}

func (q request) with(token string) request {
	if token != "" {
		q.token, q.header = token, q.header.Clone() // the transport may still be reading it
		q.header["Authorization"] = []string{"Bearer " + token}
	}
	return q
}
