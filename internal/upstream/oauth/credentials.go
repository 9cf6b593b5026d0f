package oauth

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/upstream"
)

// ClientCredentials is the upstream.Tokens of a server that needs no person. Each
// process gets tokens of its own, so nothing is stored.
type ClientCredentials struct {
	server Server
	config config.ClientCredentials

	held    atomic.Pointer[tokens]
	flights singleflight.Group // guards the rest
	found   *discovery
	failed  failure
}

// NewClientCredentials contacts nothing until a token is needed.
func NewClientCredentials(s Server, c config.ClientCredentials) *ClientCredentials {
	source := &ClientCredentials{server: s, config: c}
	source.held.Store(new(tokens))
	return source
}

// Token implements upstream.Tokens.
func (c *ClientCredentials) Token(ctx context.Context) (string, error) {
	t := c.held.Load()
	if t.Access == "" || t.expired() {
		return c.replace(ctx, t.Access)
	}
	if t.due() {
		c.startRequest(t.Access)
	}
	return t.Access, nil
}

const checkCredentials = "A person must check this server's client_credentials in the gateway's configuration."

// Renew implements upstream.Tokens.
func (c *ClientCredentials) Renew(ctx context.Context, d *upstream.Denial) (string, error) {
	if d.Status != http.StatusUnauthorized || d.Tries > 0 && !c.held.Load().due() {
		d.Remedy = checkCredentials
		if scopes := union(d.Scopes); d.TooFewScopes && scopes != nil {
			d.Remedy += " The server asks for the scopes " + quoted(strings.Join(scopes, " ")) + "."
		}
		return "", d.Unreached
	}
	return c.replace(ctx, d.Token)
}

// Await implements upstream.Tokens. Nobody signs in.
func (*ClientCredentials) Await(context.Context, string) bool { return false }

// Prove implements upstream.Tokens.
func (c *ClientCredentials) Prove(method string, target *url.URL, token, nonce string) string {
	return c.held.Load().BoundTo.prove(method, target, token, nonce)
}

func (c *ClientCredentials) replace(ctx context.Context, stale string) (string, error) {
	err := await(ctx, requestWait, c.startRequest(stale))
	if no, refused := errors.AsType[*refusal](err); refused {
		return "", &guard.Unreached{Reason: no.Error(), Remedy: checkCredentials}
	} else if err != nil {
		return "", unrenewed(err)
	}
	return c.held.Load().Access, nil
}

func (c *ClientCredentials) startRequest(stale string) <-chan singleflight.Result {
	return c.flights.DoChan("", func() (any, error) {
		switch {
		case c.held.Load().Access != stale:
			return nil, nil
		case time.Since(c.failed.at) < failurePause:
			return nil, c.failed.err
		}
		ctx, cancel := context.WithTimeout(context.Background(), requestWait)
		defer cancel()
		t, err := c.request(ctx)
		if err != nil {
			c.found, c.failed = nil, failure{at: time.Now(), err: err}
			return nil, err
		}
		c.held.Store(&t)
		return nil, nil
	})
}

func (c *ClientCredentials) request(ctx context.Context) (tokens, error) {
	if c.found == nil {
		found, err := c.server.discover(ctx, c.config.Issuer)
		if err != nil {
			return tokens{}, err
		}
		c.found = &found
	}
	params := url.Values{}
	if scope := cmp.Or(c.config.Scope, strings.Join(union(c.found.scopes), " ")); scope != "" {
		params.Set("scope", scope)
	}
	if c.config.KeyFile != "" {
		assertion, err := c.assertion()
		if err != nil {
			return tokens{}, fmt.Errorf("private_key_file: %w", err)
		}
		params.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		params.Set("client_assertion", assertion)
	}
	if c.config.AssertionFile != "" { // read each time, since the platform replaces it
		assertion, err := readFile(c.config.AssertionFile)
		if err != nil {
			return tokens{}, fmt.Errorf("assertion_file: %w", err)
		}
		params.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
		params.Set("assertion", strings.TrimSpace(string(assertion)))
	}
	return c.found.newClient(c.config.ID, c.config.Secret, c.config.NoResource).request(ctx, c.server, params)
}

// assertion follows RFC 7523. It reads the key each time, so that the file can be replaced.
func (c *ClientCredentials) assertion() (string, error) {
	key, err := readSigningKey(c.config.KeyFile)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(key, nil)
	if err != nil {
		return "", err
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: c.config.ID, Subject: c.config.ID, Audience: jwt.Audience{c.found.Issuer}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
	}).Serialize()
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return human.ReadText(file, maxDocument)
}

func readSigningKey(path string) (jose.SigningKey, error) {
	text, err := readFile(path)
	if err != nil {
		return jose.SigningKey{}, err
	}
	var key crypto.PrivateKey
	if block, _ := pem.Decode(text); block != nil {
		key, _ = x509.ParsePKCS8PrivateKey(block.Bytes) // the error below says what to give
	}
	switch k := key.(type) {
	case *rsa.PrivateKey:
		return jose.SigningKey{Algorithm: jose.RS256, Key: k}, nil
	case ed25519.PrivateKey:
		return jose.SigningKey{Algorithm: jose.EdDSA, Key: k}, nil
	case *ecdsa.PrivateKey:
		if k.Params().BitSize == 256 {
			return jose.SigningKey{Algorithm: jose.ES256, Key: k}, nil
		}
	}
	return jose.SigningKey{}, errors.New(`expected an RSA, P-256 or Ed25519 key that begins "BEGIN PRIVATE KEY", as 'openssl pkey' writes it`)
}
