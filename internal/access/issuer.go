package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/recent"
)

const (
	signerInterval = 5 * time.Minute // so long may a withdrawn signing key still be trusted
	signerGap      = time.Second
	maxDocument    = 1 << 20
	maxRemembered  = 10_000
)

// issuer is the OIDC provider whose tokens are accepted.
type issuer struct {
	source
	config.OIDC
	audience string // canonical
	signers  *mirror[*signers]
	stop     context.CancelFunc // of the mirror
}

// source is the settings that decide whom a token stands for.
type source struct{ url, workspace, workspaceClaim, subjectClaim, groupsClaim, scopePrefix string }

func sourceOf(c config.OIDC) source {
	return source{c.Issuer, cmp.Or(c.Workspace, call.DefaultWorkspace), c.WorkspaceClaim, c.SubjectClaim, c.GroupsClaim, c.ScopePrefix}
}

// metadata is what the issuer publishes of itself.
type metadata struct {
	Issuer    string   `json:"issuer"`
	Keys      string   `json:"jwks_uri"`
	Authorize string   `json:"authorization_endpoint"`
	Token     string   `json:"token_endpoint"`
	UserInfo  string   `json:"userinfo_endpoint"`
	Scopes    []string `json:"scopes_supported"`
	Subjects  []string `json:"subject_types_supported"`
}

// discover tries OIDC's address for the metadata, and then RFC 8414's.
func (i *issuer) discover(ctx context.Context) (metadata, error) {
	base := strings.TrimSuffix(i.url, "/")
	found, err := getJSON[metadata](ctx, base+"/.well-known/openid-configuration", "")
	if u, bad := url.Parse(base); err != nil && bad == nil {
		u.Path = "/.well-known/oauth-authorization-server" + u.Path
		if other, failed := getJSON[metadata](ctx, u.String(), ""); failed == nil {
			found, err = other, nil
		}
	}
	plain := func(address string) bool { return address != "" && !strings.HasPrefix(address, "https:") }
	switch {
	case err != nil:
	case found.Issuer != i.url:
		err = fmt.Errorf("the issuer calls itself %.200q, and the configuration must spell it the same", found.Issuer)
	case !plain(i.url) && slices.ContainsFunc([]string{found.Keys, found.Authorize, found.Token, found.UserInfo}, plain):
		err = errors.New("the issuer's jwks_uri, or one of its endpoints, is not an https URL")
	}
	return found, err
}

// signers is the issuer's public keys, and the tokens that they have verified.
type signers struct {
	metadata metadata
	keys     []jose.JSONWebKey

	verified recent.Map[string, *token] // by hash
}

func (i *issuer) fetchSigners(ctx context.Context, _ *signers) (*signers, error) {
	found, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	set, err := getJSON[struct {
		Keys []jsontext.Value `json:"keys"`
	}](ctx, found.Keys, "")
	if err != nil {
		return nil, err
	}
	s := &signers{metadata: found, verified: recent.Map[string, *token]{Limit: maxRemembered / 2}}
	for _, raw := range set.Keys {
		var k jose.JSONWebKey // RFC 7517 has us pass over kinds that we do not know
		if k.UnmarshalJSON(raw) == nil && k.IsPublic() && k.Use != "enc" {
			s.keys = append(s.keys, k)
		}
	}
	if s.keys == nil {
		return nil, errors.New("the issuer publishes no usable signing key")
	}
	return s, nil
}

func getJSON[T any](ctx context.Context, url, bearer string) (document T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return document, err
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return document, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document, fmt.Errorf("%s answered with status %d", url, response.StatusCode)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxDocument), &document); err != nil {
		return document, fmt.Errorf("read %s: %w", url, err)
	}
	return document, nil
}

// named returns the keys that could have made a signature with this key id.
func (s *signers) named(id string) []jose.JSONWebKey {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.keys), func(k jose.JSONWebKey) bool { return id != "" && k.KeyID != id })
}
