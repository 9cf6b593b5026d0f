package access

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
)

const (
	maxToken = 16 << 10
	maxClaim = 255 // OIDC's limit on a subject
	// An issuer whose clock is ahead must not have its new tokens refused. Expiry gets no such grace.
	clockSkew = time.Minute
)

// These go into a quoted header value, so they hold no quote or backslash.
var (
	errNotJWT    = errors.New("the credential is neither an API key nor a JWT signed with a public-key algorithm")
	errSignature = errors.New("the token is not signed by the issuer")
	errNotAccess = errors.New("the token is not an access token")
	errIssuer    = errors.New("the token is from another issuer")
	errAudience  = errors.New("the token is for another audience")
	errExpired   = errors.New("the token has expired, or has no expiry")
	errEarly     = errors.New("the token is not valid yet")
	errSubject   = errors.New("the token has no usable subject")
	errWorkspace = errors.New("the token names no workspace, or several")
	errBound     = errors.New("the token is bound to a key (DPoP or mutual TLS), which decklog cannot check; ask the issuer for a bearer token")
)

// person is what the issuer says of a subject.
type person struct {
	ID, Sub   string // they differ where sub is not the same in every application
	Name      string
	Workspace string
	Groups    []string
	Scopes    call.Scopes // that the token names
}

// token is a JWT whose signature and issuer have been checked, or a sign-on.
type token struct {
	person
	appScopes   call.Scopes // a service's roles at the issuer that have our scopes' names
	source      source
	audience    jwt.Audience // canonical
	forUs       bool         // it has no audience, and a scope with our prefix
	from, until time.Time
}

func (t *token) principal() Principal {
	return Principal{KeyID: t.ID, Name: t.Name, Workspace: t.Workspace, OAuth: true, token: t}
}

func (i *issuer) check(ctx context.Context, raw, path string) (Principal, error) {
	if len(raw) > maxToken {
		return Principal{}, errNotJWT
	}
	t, err := i.accessToken(ctx, raw)
	if err == nil {
		err = t.checkTime()
	}
	switch {
	case err != nil:
		return Principal{}, err
	case !i.isAudience(t, path):
		return Principal{}, errAudience
	}
	return t.principal(), nil
}

func (t *token) checkTime() error {
	switch now := time.Now(); {
	case !now.Before(t.until):
		return errExpired
	case now.Add(clockSkew).Before(t.from):
		return errEarly
	}
	return nil
}

// isAudience also takes the very URL that the client asked for, which an issuer that follows RFC 8707 names.
func (i *issuer) isAudience(t *token, path string) bool {
	return t.forUs || t.audience.Contains(i.audience) || t.audience.Contains(i.audience+strings.TrimSuffix(path, "/"))
}

func (i *issuer) accessToken(ctx context.Context, raw string) (*token, error) {
	signers, sum := i.signers.current(), hash(raw)
	if signers != nil {
		if t, found := signers.verified.Find(sum); found {
			return t, nil
		}
	}
	signed, err := i.verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if !signed.isAccessToken() {
		return nil, errNotAccess
	}
	t, err := i.read(signed)
	if err == nil {
		signed.by.verified.Put(sum, t)
	}
	return t, err
}

// signedJWT is one that the issuer's keys have verified.
type signedJWT struct {
	by       *signers
	header   jose.Header
	standard jwt.Claims
	claims   claims
}

func parseJWT(raw string) (*jwt.JSONWebToken, error) {
	return jwt.ParseSigned(raw, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
}

func (i *issuer) verify(ctx context.Context, raw string) (*signedJWT, error) {
	parsed, err := parseJWT(raw)
	if err != nil {
		return nil, errNotJWT
	}
	signers, id := i.signers.current(), parsed.Headers[0].KeyID
	if len(signers.named(id)) == 0 { // the issuer may have a new key
		if signers, err = i.signers.fresh(ctx); err != nil {
			return nil, err
		}
	}
	for _, key := range signers.named(id) {
		signed := &signedJWT{by: signers, header: parsed.Headers[0]}
		if parsed.Claims(key, &signed.standard, &signed.claims) == nil {
			return signed, nil
		}
	}
	return nil, errSignature
}

func (i *issuer) read(signed *signedJWT) (*token, error) {
	c, standard, words := signed.claims, signed.standard, signed.claims.scopeWords()
	t := &token{source: i.source, from: standard.NotBefore.Time(), until: standard.Expiry.Time(), person: person{
		ID: c.identity(i.subjectClaim), Sub: standard.Subject, Name: c.name(i.NameClaim), Workspace: i.workspace,
		Groups: c.groups(i.groupsClaim), Scopes: scopesIn(words, i.scopePrefix),
	}}
	if i.workspaceClaim != "" {
		t.Workspace = ""
		if named := names(c.get(i.workspaceClaim)); len(named) == 1 {
			t.Workspace = named[0]
		}
	}
	switch {
	case standard.Issuer != i.url:
		return nil, errIssuer
	case c["cnf"] != nil: // as a bearer token it would serve whoever stole it
		return nil, errBound
	case !storable(t.ID) || !storable(t.Sub):
		return nil, errSubject
	case !storable(t.Workspace):
		return nil, errWorkspace
	}
	if words == nil && (c["tid"] != nil || i.scopePrefix != "") { // how Entra ID grants to a service
		t.appScopes = scopesIn(names(c["roles"]), i.scopePrefix)
	}
	for _, audience := range standard.Audience {
		t.audience = append(t.audience, canonical(audience))
	}
	// Cognito may name the resource server only in the scopes.
	t.forUs = t.audience == nil && i.scopePrefix != "" && slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, i.scopePrefix) && scopesIn([]string{word}, i.scopePrefix) != 0
	})
	return t, nil
}

// isAccessToken tells one from the other things that an issuer signs. RFC 9068
// asks for the type at+jwt, but many issuers give the type that ID tokens have too.
func (s *signedJWT) isAccessToken() bool {
	kind, _ := s.header.ExtraHeaders[jose.HeaderType].(string)
	switch c := s.claims; strings.TrimPrefix(strings.ToLower(kind), "application/") {
	case "at+jwt":
		return true
	case "jwt", "":
		return c["scope"] != nil || c["scp"] != nil || c["nonce"] == nil && c["at_hash"] == nil && c.text("token_use") != "id" && c.text("typ") != "ID"
	}
	return false
}

// claimed gives the operator the iss and aud of a token that was refused, which anyone may have written.
func claimed(raw string) []any {
	var c jwt.Claims
	if len(raw) > maxToken {
		return nil
	}
	if parsed, err := parseJWT(raw); err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil {
		return nil
	}
	show := func(text string) string { return human.Printable(fmt.Sprintf("%.200s", text)) }
	return []any{"iss", show(c.Issuer), "aud", show(strings.Join(c.Audience, " "))}
}

// canonical spells an audience that is a URL as MCP does: its scheme and host
// in lower case, and no slash at the end. Clients' URL libraries add one.
func canonical(audience string) string {
	u, err := url.Parse(audience)
	if err != nil || u.Host == "" {
		return audience
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimSuffix(u.String(), "/")
}
