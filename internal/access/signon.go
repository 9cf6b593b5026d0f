package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

// Sign-on is OIDC's code flow, with PKCE. Nothing of it is kept here: the browser
// holds the Attempt and then the Ticket, sealed, so any node can take the next step.

const exchangeWait = 15 * time.Second

// ConsoleScopes are those of use in the dashboard and the REST API.
const ConsoleScopes = call.ScopeLogs | call.ScopeApprove | call.ScopeAdmin

var (
	errNoSignOn   = errors.New("sign-on is not set up here, or its settings have changed")
	errExchange   = errors.New("the issuer did not complete the sign-in; decklog's standard error has the cause")
	errNotIDToken = errors.New("the issuer's ID token is not for this sign-in")
)

// Attempt is a sign-on that is under way.
type Attempt struct{ State, Nonce, Verifier, Callback string }

// Ticket is a person whom the issuer has vouched for. CheckTicket believes it, so it must be kept sealed.
type Ticket struct {
	person
	Settings string // a digest of those under which it was made
}

// SignsOn reports whether people can sign in through the issuer.
func (g *Gate) SignsOn() bool { return g.mode.Load().signsOn() }

func (m *mode) signsOn() bool { return m.issuer != nil && m.issuer.ClientID != "" }

func (i *issuer) settings() string { return hash(fmt.Sprintf("%q %q", i.source, i.ClientID)) }

func (m *mode) client(ctx context.Context, callback string) (*oauth2.Config, metadata, error) {
	if !m.signsOn() {
		return nil, metadata{}, errNoSignOn
	}
	i := m.issuer
	known, err := i.signers.loaded(ctx)
	if err != nil {
		return nil, metadata{}, err
	}
	published := known.metadata
	if published.Authorize == "" || published.Token == "" {
		return nil, published, errors.New("the issuer's metadata has no authorization_endpoint or token_endpoint")
	}
	c := &oauth2.Config{
		ClientID: i.ClientID, ClientSecret: i.ClientSecret, RedirectURL: callback,
		Endpoint: oauth2.Endpoint{AuthURL: published.Authorize, TokenURL: published.Token}, Scopes: m.loginScopes(published),
	}
	if i.ClientSecret == "" {
		c.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return c, published, nil
}

// loginScopes leaves out those that the issuer might refuse as unknown.
func (m *mode) loginScopes(published metadata) []string {
	scopes, supported := m.issuer.LoginScopes, published.Scopes
	if scopes == nil {
		for _, scope := range []string{"profile", "email", "groups"} {
			if slices.Contains(supported, scope) || supported == nil && scope != "groups" {
				scopes = append(scopes, scope)
			}
		}
		if m.roles == nil {
			scopes = append(scopes, m.scopeNames(ConsoleScopes)...)
		}
	}
	// Without this Entra ID leaves out oid, and its sub would make a person someone else than their agent.
	if slices.Equal(published.Subjects, []string{"pairwise"}) && slices.Contains(supported, "profile") && !slices.Contains(scopes, "profile") {
		scopes = append(slices.Clip(scopes), "profile")
	}
	if slices.Contains(scopes, "openid") {
		return scopes
	}
	return append([]string{"openid"}, scopes...)
}

// resource asks for an access token of our own, which says what a person may do where no roles do.
func (m *mode) resource() []oauth2.AuthCodeOption {
	if u, err := url.Parse(m.issuer.Audience); m.roles != nil || err != nil || u.Host == "" || m.issuer.scopePrefix != "" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("resource", m.issuer.Audience)}
}

// BeginSignOn returns where to send the browser. With again, the issuer asks who it is even if it knows.
func (g *Gate) BeginSignOn(ctx context.Context, callback string, again bool) (address string, a Attempt, err error) {
	m := g.mode.Load()
	client, _, err := m.client(ctx, callback)
	if err != nil {
		return "", a, err
	}
	a = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Callback: callback}
	options := append(m.resource(), oauth2.S256ChallengeOption(a.Verifier), oauth2.SetAuthURLParam("nonce", a.Nonce))
	if again {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	return client.AuthCodeURL(a.State, options...), a, nil
}

// FinishSignOn takes the code that came back with the attempt's state. Its errors are fit to show.
func (g *Gate) FinishSignOn(ctx context.Context, a Attempt, code string) (Ticket, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeWait)
	defer cancel()
	m := g.mode.Load()
	client, published, err := m.client(ctx, a.Callback)
	if err != nil {
		return Ticket{}, err
	}
	issued, err := client.Exchange(ctx, code, append(m.resource(), oauth2.VerifierOption(a.Verifier))...)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its own text has the whole body
		err = fmt.Errorf("the token endpoint answered %d %.64q %.200q", refused.Response.StatusCode, refused.ErrorCode, refused.ErrorDescription)
	}
	if err != nil {
		g.countFailure(err, "")
		return Ticket{}, errExchange
	}
	idToken, _ := issued.Extra("id_token").(string)
	t, err := m.issuer.identify(ctx, idToken, a.Nonce, issued.AccessToken, published.UserInfo)
	if err != nil {
		g.countFailure(err, idToken)
		return Ticket{}, err
	}
	ticket := Ticket{t.person, m.issuer.settings()}
	ticket.Scopes = 0
	if m.roles == nil {
		granted, _ := m.issuer.check(ctx, issued.AccessToken, "") // one that is not for us grants nothing
		ticket.Scopes = m.grant(granted).Scopes
	}
	// A person can be in more groups than a cookie holds.
	ticket.Groups = slices.DeleteFunc(slices.Clone(t.Groups), func(group string) bool {
		return !slices.ContainsFunc(m.roles, func(r config.Role) bool { return hasGroup(r, group) })
	})
	if m.grant(ticket.token().principal()).Scopes&ConsoleScopes == 0 {
		g.log.Warn("a person signed in whom no role gives logs, approve or admin", "subject", t.ID, "groups", fmt.Sprintf("%.500s", fmt.Sprintf("%q", t.Groups)))
	}
	return ticket, nil
}

// identify checks an ID token. Issuers differ in where they put names and groups, so
// what it lacks is taken from the access token, and then from the userinfo endpoint.
func (i *issuer) identify(ctx context.Context, idToken, nonce, accessToken, userInfo string) (*token, error) {
	signed, err := i.verify(ctx, idToken)
	if errors.Is(err, errNotJWT) {
		return nil, errNotIDToken
	} else if err != nil {
		return nil, err
	}
	c := signed.claims
	if !signed.standard.Audience.Contains(i.ClientID) || cmp.Or(c.text("azp"), i.ClientID) != i.ClientID || c.text("nonce") != nonce {
		return nil, errNotIDToken
	}
	if access, err := i.verify(ctx, accessToken); err == nil {
		c.fill(access.claims)
	}
	if userInfo != "" && (c.groups(i.groupsClaim) == nil || c.name(i.NameClaim) == "" || i.workspaceClaim != "" && c.get(i.workspaceClaim) == nil) {
		// It may refuse a token that is for another audience.
		if more, err := getJSON[claims](ctx, userInfo, accessToken); err == nil && more.text("sub") == signed.standard.Subject {
			c.fill(more)
		}
	}
	t, err := i.read(signed)
	if err != nil {
		return nil, err
	}
	return t, t.checkTime()
}

func (t Ticket) token() *token { return &token{person: t.person} }

// CheckTicket is Check for a person who has signed on. Roles and blocks apply as they are now.
func (g *Gate) CheckTicket(ctx context.Context, t Ticket) (Principal, error) {
	m := g.mode.Load()
	if !m.signsOn() || t.Settings != m.issuer.settings() {
		return Principal{}, errNoSignOn
	}
	return g.letIn(ctx, m, t.token().principal())
}
