package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// The ways in which a client proves itself to an issuer.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// client is decklog as one issuer knows it, for one resource.
type client struct {
	Issuer, TokenURL, RevocationURL string
	Resource                        string // empty for an issuer that refuses the parameter
	ID, Secret, Method              string
	Key                             proofKey
}

func (d discovery) newClient(id, secret string, noResource bool) client {
	c := client{Issuer: d.Issuer, TokenURL: d.TokenEndpoint, RevocationURL: d.RevocationEndpoint, Resource: d.resource, ID: id, Secret: secret, Method: authNone}
	if secret != "" {
		c.Method = d.secretMethod()
	}
	if d.dpop {
		c.Key = newProofKey()
	}
	if noResource {
		c.Resource = ""
	}
	return c
}

// secretMethod is settled beforehand: to try one and then the other would send a refresh token twice.
func (d discovery) secretMethod() string {
	if slices.Contains(d.TokenEndpointAuthMethodsSupported, authPost) && !slices.Contains(d.TokenEndpointAuthMethodsSupported, authBasic) {
		return authPost
	}
	return authBasic
}

// tokens are an issuer's answer.
type tokens struct {
	Access, Refresh string
	Due, Expiry     time.Time // zero if the issuer does not say
	BoundTo         proofKey  // empty for a bearer token
}

func (t tokens) due() bool     { return !t.Due.IsZero() && time.Now().After(t.Due) }
func (t tokens) expired() bool { return !t.Expiry.IsZero() && time.Now().After(t.Expiry) }

// refusal is an issuer's no, which a retry will not change.
type refusal struct{ code, text string }

func (r *refusal) Error() string { return "the issuer answered " + quoted(r.text) }

// request asks for tokens under any grant type. Of x/oauth2, only clientcredentials
// lets a refresh name its resource.
func (c client) request(ctx context.Context, s Server, params url.Values) (tokens, error) {
	if c.Resource != "" {
		params.Set("resource", c.Resource)
	}
	config := clientcredentials.Config{ClientID: c.ID, ClientSecret: c.Secret, TokenURL: c.TokenURL, EndpointParams: params, AuthStyle: oauth2.AuthStyleInParams}
	if c.Method == authBasic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	asked := time.Now().Round(0) // the wall clock, which goes on while a laptop sleeps
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: &proving{transport: transport{s}, key: c.Key}, Timeout: requestWait})
	got, err := config.Token(ctx)
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && answer.ErrorCode == "use_dpop_nonce" { // which spends nothing
		got, err = config.Token(ctx)
	}
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return tokens{}, c.explain(answer, params)
	} else if err != nil {
		return tokens{}, withoutURL(err)
	}
	bound := strings.EqualFold(got.TokenType, "DPoP")
	if strings.ContainsFunc(got.AccessToken, unicode.IsControl) || bound && len(c.Key) == 0 {
		return tokens{}, errors.New("the issuer gave no bearer token")
	}
	t := tokens{Access: got.AccessToken, Refresh: got.RefreshToken}
	if bound {
		t.BoundTo = c.Key
	}
	if !got.Expiry.IsZero() {
		life := time.Until(got.Expiry)
		t.Expiry, t.Due = asked.Add(life), asked.Add(life-min(life/4, time.Minute))
	}
	return t, nil
}

// explain words an issuer's error without its body, or any secret that it echoes.
func (c client) explain(answer *oauth2.RetrieveError, params url.Values) error {
	status, code := answer.Response.StatusCode, answer.ErrorCode
	text := cmp.Or(code, fmt.Sprint("HTTP ", status))
	if answer.ErrorDescription != "" {
		text += ": " + answer.ErrorDescription
	}
	for _, secret := range []string{c.Secret, params.Get("refresh_token"), params.Get("code"), params.Get("code_verifier"), params.Get("client_assertion"), params.Get("assertion")} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	no := &refusal{code, text}
	passing := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || code == "temporarily_unavailable" || code == "server_error"
	if passing || code == "" && status != http.StatusBadRequest && status != http.StatusUnauthorized {
		return errors.New(no.Error())
	}
	return no
}

// revoke follows RFC 7009.
func (c client) revoke(ctx context.Context, s Server, token string) error {
	form := url.Values{"token": {token}}
	if c.Method != authBasic {
		form.Set("client_id", c.ID)
	}
	if c.Method == authPost {
		form.Set("client_secret", c.Secret)
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return withoutURL(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.Method == authBasic {
		r.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	response, err := s.client().Do(r)
	if err != nil {
		return withoutURL(err)
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	return nil
}
