package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// maxRenewals bounds the tokens that one request tries after its first.
const maxRenewals = 3

// HeaderNonce carries the nonce that a server or an issuer wants in DPoP proofs.
const HeaderNonce = "Dpop-Nonce"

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
	// Prove returns the DPoP proof that must go with the token in one request, or "" for a bearer token.
	Prove(method string, target *url.URL, token, nonce string) string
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
	OAuth        bool // the server asks for a token, which most likely means a sign-in
	Bearer       bool // and takes one with no DPoP proof
	Metadata     string
	Scopes       []string
	TooFewScopes bool
	Nonce        string
}

// ParseChallenge gives the zero Challenge for a header that asks for no token.
func ParseChallenge(h http.Header) (c Challenge) {
	all, _ := oauthex.ParseWWWAuthenticate(h.Values("WWW-Authenticate")) // discovery can do without one
	for _, one := range all {
		if one.Scheme == "bearer" || one.Scheme == "dpop" {
			c = Challenge{
				OAuth: true, Bearer: c.Bearer || one.Scheme == "bearer", Metadata: cmp.Or(c.Metadata, one.Params["resource_metadata"]),
				Scopes: append(c.Scopes, strings.Fields(one.Params["scope"])...), TooFewScopes: c.TooFewScopes || one.Params["error"] == "insufficient_scope",
				Nonce: h.Get(HeaderNonce),
			}
		}
	}
	return c
}

// do is Remote.do with the caller's token, which it renews if the server refuses
// it. Every request of either transport comes through here.
func (c *remoteConn) do(ctx context.Context, q request) (*http.Response, error) {
	if c.Tokens == nil || q.header["Authorization"] != nil {
		return c.Remote.do(ctx, c.jar, q)
	}
	// A session is deleted as the process ends, when a kill could cut a refresh short.
	if q.method == http.MethodDelete {
		return c.Remote.do(ctx, c.jar, c.signed(q, c.lastToken(), c.lastNonce()))
	}
	token, err := c.Tokens.Token(ctx)
	for tries, nonces := 0, 0; err == nil; {
		if q.cancelled != nil && q.cancelled.Load() && (token != "" || tries > 0) {
			return nil, errCancelled
		}
		if last := c.lastToken(); token != last {
			c.tokens.Store(&[2]string{token, last})
		}
		if token == "" && !c.PassThrough {
			c.before.Store(noToken)
		}
		nonce := c.lastNonce()
		response, failure := c.Remote.do(ctx, c.jar, c.signed(q, token, nonce))
		denial, denied := errors.AsType[*Denial](failure)
		if !denied {
			return response, failure
		}
		if denial.Nonce != "" && denial.Nonce != nonce && nonces < maxRenewals {
			c.nonce.Store(denial.Nonce)
			nonces++
			continue
		}
		denial.Tries = tries
		token, err = c.Tokens.Renew(ctx, denial)
		if err == nil && tries == maxRenewals {
			err = denial.Unreached
		}
		tries++
	}
	return nil, err
}

var errCancelled = &guard.Unreached{Reason: "the call ended while its token was being renewed"}

func (c *remoteConn) lastToken() string { return c.tokens.Load()[0] }

// withoutTokens keeps from the agent and the log a token that the server echoes, as in a tool's error.
func (c *remoteConn) withoutTokens(f wire.Frame) wire.Frame {
	const shortest = 12 // less could be a word of the answer's own
	for _, token := range c.tokens.Load() {
		if len(token) >= shortest && bytes.Contains(f.Raw, []byte(token)) {
			f = wire.Split(bytes.ReplaceAll(f.Raw, []byte(token), []byte("[redacted]")))
		}
	}
	return f
}

func (r *Remote) lastNonce() string {
	nonce, _ := r.nonce.Load().(string)
	return nonce
}

// signed leaves the signing for each request that goes out, since a proof is for one URL and one use.
func (c *remoteConn) signed(q request, token, nonce string) request {
	if token == "" {
		return q
	}
	method, plain := q.method, q.header
	q.token, q.sign = token, func(target *url.URL) http.Header {
		header := plain.Clone() // the transport may still be reading it
		header["Authorization"] = []string{"Bearer " + token}
		if proof := c.Tokens.Prove(method, target, token, nonce); proof != "" {
			header["Authorization"], header["Dpop"] = []string{"DPoP " + token}, []string{proof}
		}
		return header
	}
	return q
}
