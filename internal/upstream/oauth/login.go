package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wait"
)

// LoginOptions are a person's choices. The zero value registers a client.
type LoginOptions struct {
	Scopes                 []string // besides those that the server asks for
	Issuer                 string
	ClientID, ClientSecret string
	ClientMetadataURL      string
	RedirectURL            string
	NoResource             bool
}

// Person is whoever signs in.
type Person interface {
	// Visit shows the issuer's page, without waiting.
	Visit(address string)
	// Paste waits for the address that the browser was sent to. After an error it is not called again.
	Paste(context.Context) (string, error)
	// Tell says why what was pasted is of no use.
	Tell(problem string)
}

// Login has a person sign in, and stores the grant in place of any that the account had.
func (g *Grants) Login(ctx context.Context, a Account, o LoginOptions, person Person) error {
	if a.URL.Scheme != "https" && !isLoopback(a.URL) {
		return errors.New("tokens would travel unencrypted; give the server's https:// URL")
	}
	old, err := g.load(ctx, a)
	if err != nil {
		return err
	}
	d, err := a.discover(ctx, o.Issuer)
	if err != nil {
		return err
	}
	if err := d.checkAuthorization(a.Server); err != nil {
		return err
	}
	if old != nil && old.Client.Issuer == d.Issuer {
		o = o.continuing(old)
	}
	back, err := listen(o.RedirectURL)
	if err != nil {
		return err
	}
	defer back.close()

	next := grant{Scopes: union(d.scopes, o.Scopes), revision: rand.Text()}
	if slices.Contains(d.ScopesSupported, "offline_access") {
		next.Scopes = union(next.Scopes, []string{"offline_access"})
	}
	if id := o.clientID(d); id != "" {
		next.Client, next.RedirectURL = d.newClient(id, o.ClientSecret, o.NoResource), cmp.Or(o.RedirectURL, anyPort)
	} else if next.Client, err = d.register(ctx, a.Server, back.url, o.NoResource); err != nil {
		return err
	}

	verifier := oauth2.GenerateVerifier()
	person.Visit(d.authorizationURL(next, back, verifier))
	answer, err := back.await(ctx, person)
	if err != nil {
		return err
	}
	if err := d.checkAnswer(answer); err != nil {
		return err
	}
	next.Tokens, err = next.Client.request(ctx, a.Server, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {back.url},
	})
	if err != nil {
		return fmt.Errorf("get the tokens: %w", err)
	}
	if err := g.store.PutGrant(ctx, g.seal(a, next), a.Workspace, a.shown(), call.User()); err != nil {
		return err
	}
	outwaitCopies(ctx)
	return nil
}

// outwaitCopies returns when running processes no longer go by what they read before a change.
func outwaitCopies(ctx context.Context) { wait.For(ctx, freshFor+10*time.Millisecond) }

// continuing keeps the choices of an earlier sign-in at the same issuer. A client that was
// registered is not kept: an issuer that has forgotten it would say so only in the browser.
func (o LoginOptions) continuing(old *grant) LoginOptions {
	o.Scopes, o.NoResource = union(old.Scopes, o.Scopes), o.NoResource || old.Client.Resource == ""
	if old.RedirectURL != "" && cmp.Or(o.ClientID, o.ClientMetadataURL, old.Client.ID) == old.Client.ID {
		o.ClientID, o.ClientSecret, o.RedirectURL = old.Client.ID, cmp.Or(o.ClientSecret, old.Client.Secret), cmp.Or(o.RedirectURL, old.RedirectURL)
	}
	return o
}

func (o LoginOptions) clientID(d discovery) string {
	if o.ClientID == "" && d.ClientIDMetadataDocumentSupported {
		return o.ClientMetadataURL
	}
	return o.ClientID
}

func (d discovery) checkAuthorization(s Server) error {
	if !slices.Contains(d.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("the issuer %s does not declare PKCE with S256, which MCP requires", quoted(d.Issuer))
	}
	page, err := url.Parse(d.AuthorizationEndpoint)
	if err != nil || page.Host == "" || d.TokenEndpoint == "" {
		return fmt.Errorf("the issuer %s has no page to sign in at", quoted(d.Issuer))
	}
	return s.mayName(page)
}

// register follows RFC 7591.
func (d discovery) register(ctx context.Context, s Server, redirectURL string, noResource bool) (client, error) {
	const otherWays = "If you have a client at the issuer, give --client-id; if the server takes a key, give it to 'decklog run' in a --header"
	if d.RegistrationEndpoint == "" {
		return client{}, errors.New("the issuer does not register clients. " + otherWays)
	}
	method := authNone
	if supported := d.TokenEndpointAuthMethodsSupported; len(supported) > 0 && !slices.Contains(supported, authNone) {
		method = d.secretMethod()
	}
	grantTypes := []string{"authorization_code", "refresh_token"}
	if len(d.GrantTypesSupported) > 0 && !slices.Contains(d.GrantTypesSupported, "refresh_token") {
		grantTypes = grantTypes[:1]
	}
	got, err := oauthex.RegisterClient(ctx, d.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "decklog", ApplicationType: "native", RedirectURIs: []string{redirectURL},
		GrantTypes: grantTypes, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: method,
	}, s.client())
	if err != nil {
		return client{}, fmt.Errorf("register a client: %s. %s", quoted(err.Error()), otherWays)
	}
	switch method = got.TokenEndpointAuthMethod; {
	case method == authNone, got.ClientSecret == "":
		return d.newClient(got.ClientID, "", noResource), nil
	case method != authBasic && method != authPost:
		method = d.secretMethod()
	}
	c := d.newClient(got.ClientID, got.ClientSecret, noResource)
	c.Method = method
	return c, nil
}

func (d discovery) authorizationURL(g grant, back *callback, verifier string) string {
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if g.Client.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", g.Client.Resource))
	}
	if slices.Contains(g.Scopes, "offline_access") { // without this, OpenID Connect drops that scope
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	config := oauth2.Config{ClientID: g.Client.ID, Endpoint: oauth2.Endpoint{AuthURL: d.AuthorizationEndpoint}, RedirectURL: back.url, Scopes: g.Scopes}
	return config.AuthCodeURL(back.state, options...)
}

// checkAnswer follows RFC 9207 first: not even an error is believed from another issuer.
func (d discovery) checkAnswer(answer url.Values) error {
	switch {
	case (answer.Has("iss") || d.AuthorizationResponseIssParameterSupported) && answer.Get("iss") != d.Issuer:
		return fmt.Errorf("the answer is from the issuer %s, and not from %s", quoted(answer.Get("iss")), quoted(d.Issuer))
	case answer.Has("error"):
		return fmt.Errorf("the issuer refused the sign-in: %s", quoted(strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description"))))
	case answer.Get("code") == "":
		return errors.New("the issuer's answer has no code")
	}
	return nil
}

// ErrNotRevoked says that a grant is forgotten here, but may live on at its issuer.
var ErrNotRevoked = errors.New("the issuer could not be made to revoke the tokens")

// Logout forgets an account's grant, reports whether it had one, and has the issuer revoke it.
func (g *Grants) Logout(ctx context.Context, a Account) (had bool, err error) {
	unlock, err := g.lock(ctx, a, func() bool { return false }) // so that it is the newest token that is revoked
	if err != nil {
		return false, err
	}
	defer unlock()
	old, err := g.load(ctx, a)
	if err == nil {
		err = g.store.DeleteGrant(ctx, g.digest(a), a.Workspace, a.shown(), call.User())
	}
	if err != nil || old == nil {
		return false, err
	}
	outwaitCopies(ctx)
	token := cmp.Or(old.Tokens.Refresh, old.Tokens.Access)
	if token == "" {
		return true, nil
	}
	if old.Client.RevocationURL == "" {
		return true, fmt.Errorf("%w: it offers no way to", ErrNotRevoked)
	}
	if err := old.Client.revoke(ctx, a.Server, token); err != nil {
		return true, fmt.Errorf("%w: %w", ErrNotRevoked, err)
	}
	return true, nil
}
