package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	maxDocument          = 1 << 20
)

// discovery is how to get tokens for a server.
type discovery struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
	dpop     bool // the server takes no bearer tokens
}

// discover finds the server's issuer, which must be the one given, if one is.
func (s Server) discover(ctx context.Context, issuer string) (discovery, error) {
	challenge, denied, err := s.probe(ctx)
	if err != nil {
		return discovery{}, fmt.Errorf("reach the server: %w", withoutURL(err))
	}
	metadata, err := s.resourceMetadata(ctx, challenge.Metadata)
	if err != nil {
		return discovery{}, err
	}
	d := discovery{resource: s.resource(), scopes: challenge.Scopes, dpop: challenge.OAuth && !challenge.Bearer}
	if metadata != nil {
		d.resource, d.dpop = metadata.Resource, d.dpop || metadata.DPOPBoundAccessTokensRequired
		if len(d.scopes) == 0 {
			d.scopes = metadata.ScopesSupported
		}
		named := metadata.AuthorizationServers
		i := slices.IndexFunc(named, func(name string) bool { return issuer == "" || sameIssuer(name, issuer) })
		if i < 0 {
			return d, fmt.Errorf("the server's issuers are %s, and not %s", quoted(strings.Join(named, " ")), quoted(issuer))
		}
		issuer = named[i]
	}
	ownIssuer := issuer == "" // as in MCP 2025-03-26
	issuer = cmp.Or(issuer, origin(s.URL))
	d.AuthServerMeta, err = auth.GetAuthServerMetadata(ctx, issuer, s.client())
	switch {
	case d.AuthServerMeta != nil:
	case ownIssuer && !denied:
		return d, errors.New("the server does not ask for a sign-in, and names no issuer; check the URL")
	case err != nil:
		return d, fmt.Errorf("read the metadata of the issuer %s: %s", quoted(issuer), quoted(err.Error()))
	case ownIssuer: // that revision has default endpoints, and requires PKCE of them
		d.AuthServerMeta = &oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
			CodeChallengeMethodsSupported: []string{"S256"},
		}
	default:
		return d, fmt.Errorf("the issuer %s publishes no metadata", quoted(issuer))
	}
	return d, nil
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// probe gets the server's challenge. It asks for the tools, since some servers let
// anyone initialize, and then for a stream, which is all that HTTP+SSE has at its URL.
func (s Server) probe(ctx context.Context) (c upstream.Challenge, denied bool, err error) {
	list := string(wire.Request(wire.ID("1"), wire.MethodList, []byte("{}")).Raw)
	for _, q := range []struct{ method, body string }{{http.MethodPost, list}, {http.MethodGet, ""}} {
		r, err := http.NewRequestWithContext(ctx, q.method, s.URL.String(), strings.NewReader(q.body))
		if err != nil {
			return c, false, err
		}
		maps.Copy(r.Header, s.Header)
		r.Header.Set("Accept", wire.TypeJSON+", "+wire.TypeEvents)
		r.Header.Set("Content-Type", wire.TypeJSON)
		response, err := s.client().Do(r)
		if err != nil {
			return c, false, err
		}
		response.Body.Close()
		if denied = response.StatusCode == http.StatusUnauthorized; denied || response.StatusCode == http.StatusOK {
			return upstream.ParseChallenge(response.Header), denied, nil
		}
	}
	return c, false, nil
}

// resourceMetadata returns nil if the server has none. The SDK's own function
// cannot tell that from a document about another resource, nor allow for a final slash.
func (s Server) resourceMetadata(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(s.URL) + resourceMetadataPath
	for _, address := range slices.Compact([]string{named, root + strings.TrimRight(s.URL.EscapedPath(), "/"), root}) {
		if address == "" {
			continue
		}
		metadata, err := s.getMetadata(ctx, address)
		if err != nil && address == named {
			return nil, fmt.Errorf("read the server's metadata: %w", withoutURL(err))
		}
		if metadata == nil {
			continue
		}
		// A server that could name another's resource would be handed tokens for that one.
		u, err := url.Parse(metadata.Resource)
		if err != nil || !strings.HasPrefix(s.resource()+"/", canonical(u)+"/") {
			return nil, fmt.Errorf("the server's metadata is about %s, which is not this URL", quoted(metadata.Resource))
		}
		if len(metadata.AuthorizationServers) == 0 {
			return nil, errors.New("the server's metadata names no issuer")
		}
		return metadata, nil
	}
	return nil, nil
}

// getMetadata returns nil for any answer that is no such document.
func (s Server) getMetadata(ctx context.Context, address string) (*oauthex.ProtectedResourceMetadata, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.client().Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var metadata oauthex.ProtectedResourceMetadata
	if response.StatusCode != http.StatusOK || json.UnmarshalRead(io.LimitReader(response.Body, maxDocument), &metadata) != nil || metadata.Resource == "" {
		return nil, nil
	}
	return &metadata, nil
}
