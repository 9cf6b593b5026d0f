package access

import (
	"context"
	"errors"
	"net/url"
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
	errWorkspace = errors.New("the token names no workspace")
)

// token is a JWT whose signature and issuer have been checked.
type token struct {
	who         Principal
	source      source
	audience    jwt.Audience // canonical
	from, until time.Time
}

func (i *issuer) check(ctx context.Context, raw, path string) (Principal, error) {
	if len(raw) > maxToken {
		return Principal{}, errNotJWT
	}
	t, err := i.verify(ctx, raw)
	switch now := time.Now(); {
	case err != nil:
		return Principal{}, err
	case !i.isAudience(t, path):
		return Principal{}, errAudience
	case !now.Before(t.until):
		return Principal{}, errExpired
	case now.Add(clockSkew).Before(t.from):
		return Principal{}, errEarly
	}
	p := t.who
	p.token = t
	return p, nil
}

// isAudience also takes the very URL that the client asked for, which an issuer that follows RFC 8707 names.
func (i *issuer) isAudience(t *token, path string) bool {
	return t.audience.Contains(i.audience) || t.audience.Contains(i.audience+strings.TrimSuffix(path, "/"))
}

func (i *issuer) verify(ctx context.Context, raw string) (*token, error) {
	signers, sum := i.signers.current(), hash(raw)
	if t, found := signers.recall(sum); found {
		return t, nil
	}
	parsed, err := jwt.ParseSigned(raw, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	if err != nil {
		return nil, errNotJWT
	}
	id := parsed.Headers[0].KeyID
	if len(signers.named(id)) == 0 { // the issuer may have a new key
		if signers, err = i.signers.fresh(ctx); err != nil {
			return nil, err
		}
	}
	for _, key := range signers.named(id) {
		var standard jwt.Claims
		var all map[string]any
		if parsed.Claims(key, &standard, &all) != nil {
			continue
		}
		if !isAccessToken(parsed.Headers[0], all) {
			return nil, errNotAccess
		}
		t, err := i.read(standard, all)
		if err == nil {
			signers.remember(sum, t)
		}
		return t, err
	}
	return nil, errSignature
}

func (i *issuer) read(standard jwt.Claims, all map[string]any) (*token, error) {
	p := Principal{KeyID: standard.Subject, Workspace: i.workspace, Scopes: scopesIn(all["scope"]) | scopesIn(all["scp"]), OAuth: true}
	if i.workspaceClaim != "" {
		p.Workspace, _ = all[i.workspaceClaim].(string)
	}
	switch {
	case standard.Issuer != i.url:
		return nil, errIssuer
	case !storable(p.KeyID):
		return nil, errSubject
	case !storable(p.Workspace):
		return nil, errWorkspace
	}
	for n, audience := range standard.Audience {
		standard.Audience[n] = canonical(audience)
	}
	return &token{p, i.source, standard.Audience, standard.NotBefore.Time(), standard.Expiry.Time()}, nil
}

// isAccessToken tells one from the other things that an issuer signs. RFC 9068
// asks for the type at+jwt, but many issuers give the type that ID tokens have too.
func isAccessToken(header jose.Header, claims map[string]any) bool {
	kind, _ := header.ExtraHeaders[jose.HeaderType].(string)
	switch strings.TrimPrefix(strings.ToLower(kind), "application/") {
	case "at+jwt":
		return true
	case "jwt", "":
		return claims["scope"] != nil || claims["scp"] != nil || claims["nonce"] == nil && claims["at_hash"] == nil
	}
	return false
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

func storable(claim string) bool {
	return claim != "" && len(claim) <= maxClaim && human.Printable(claim) == claim
}

// scopesIn reads a claim that is words with spaces between, or a list of them.
// Scopes that are not ours mean nothing here.
func scopesIn(claim any) (scopes call.Scopes) {
	switch claim := claim.(type) {
	case string:
		for word := range strings.FieldsSeq(claim) {
			scope, _ := call.ParseScope(word)
			scopes |= scope
		}
	case []any:
		for _, item := range claim {
			scopes |= scopesIn(item)
		}
	}
	return scopes
}
