package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/oauth"
	"github.com/decklog/decklog/internal/wire"
)

// loginFlags say how to sign in. The zero value opens a browser, and registers a client.
type loginFlags struct {
	oauth.LoginOptions
	secretVariable string
	noBrowser      bool
}

func (a *app) loginCommand() *cobra.Command {
	var f loginFlags
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Sign in to a remote server",
		Long: `Signs in to a remote MCP server by OAuth, in a browser. The tokens are stored
encrypted. Every wrapper and gateway that uses the store takes them up at once, and
keeps them fresh. In place of the URL, give the name of a gateway's server.

Signing in again keeps the scopes and the client that were given before.`,
		Example: `  decklog login https://mcp.example.com/mcp
  decklog login tickets --no-browser
  decklog login https://mcp.example.com/mcp --client-id decklog --redirect-url http://localhost:8400/callback`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.login(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.noBrowser, "no-browser", false, "only print the address to sign in at")
	flags.StringArrayVar(&f.Scopes, "scope", nil, "`SCOPES` to ask for besides those that the server names, separated by spaces")
	flags.StringVar(&f.ClientID, "client-id", "", "the `ID` of a client that you have registered at the issuer")
	flags.StringVar(&f.secretVariable, "client-secret-env", "", "the `VARIABLE` that holds that client's secret")
	flags.StringVar(&f.ClientMetadataURL, "client-metadata", "", "the https `URL` of your client ID metadata document, for an issuer that reads those")
	flags.StringVar(&f.RedirectURL, "redirect-url", "", "the client's redirect `URL` (default http://127.0.0.1:PORT/callback, on a free port)")
	flags.StringVar(&f.Issuer, "issuer", "", "sign in only at the issuer with this `URL`")
	flags.BoolVar(&f.NoResource, "no-resource", false, "leave out the resource parameter, for an issuer that refuses it")
	return cmd
}

func (f loginFlags) options() (oauth.LoginOptions, error) {
	o := f.LoginOptions
	o.Scopes, o.ClientSecret = strings.Fields(strings.Join(o.Scopes, " ")), strings.TrimSpace(os.Getenv(f.secretVariable))
	if f.secretVariable != "" && (o.ClientID == "" || o.ClientSecret == "") {
		return o, usageErrorf("--client-secret-env goes with --client-id, and names a variable that is set")
	}
	if u, err := url.Parse(o.ClientMetadataURL); o.ClientMetadataURL != "" && (err != nil || u.Scheme != "https" || len(u.Path) < 2) {
		return o, usageErrorf("--client-metadata: expected an https:// URL with a path")
	}
	return o, nil
}

// login has the person at the terminal sign in to a server, given by its URL or its name in the configuration.
func (a *app) login(ctx context.Context, server string, f loginFlags) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	account, err := a.account(server)
	if err != nil {
		return err
	}
	return a.withGrants(ctx, func(grants *oauth.Grants) error {
		if err := grants.Login(ctx, account, options, person{a, f.noBrowser}); err != nil {
			return err
		}
		a.notef("Signed in to %s.", account.URL.Host)
		return nil
	})
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout URL",
		Short: "Sign out of a remote server",
		Long: `Forgets the sign-in to a remote server, for every process that uses the store, and
asks the issuer to revoke it. In place of the URL, give the name of a gateway's server.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.logout(cmd.Context(), args[0]) },
	}
}

func (a *app) logout(ctx context.Context, server string) error {
	account, err := a.account(server)
	if err != nil {
		return err
	}
	return a.withKey(ctx, func(s *store.Store, key home.Key) error {
		had, err := oauth.NewGrants(s, key, engine.NewLog(a.stderr)).Logout(ctx, account)
		switch {
		case errors.Is(err, oauth.ErrNotRevoked):
			a.notef("Signed out of %s here, but %v. You can revoke them in your account there.", account.URL.Host, err)
		case err != nil:
			return err
		case had:
			a.notef("Signed out of %s.", account.URL.Host)
		default:
			a.notef("There was no sign-in to that server in the workspace %q.", account.Workspace)
		}
		return nil
	})
}

// account finds whose sign-in an argument means.
func (a *app) account(server string) (account oauth.Account, err error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return account, err
	}
	text, err := config.Expand(strings.TrimSpace(server))
	if err != nil {
		return account, usageErrorf("%w", err)
	}
	account.Workspace = a.workspace
	for _, s := range cfg.Servers {
		if s.URL != "" && (s.Name == server || s.URL == text && s.Workspace == a.workspace) {
			if s.Name == server && (s.ClientCredentials.ID != "" || s.Headers["Authorization"] != nil) {
				return account, usageErrorf("the configuration gives that server a credential, so it uses no sign-in")
			}
			text, account.Header, account.Workspace = s.URL, s.Headers.Clone(), s.Workspace
			account.Header.Del("Authorization")
			break
		}
	}
	if account.URL, err = human.ParseURL(text); err != nil {
		return account, usageErrorf("%w, or the name of a server in the configuration that has one", err)
	}
	return account, nil
}

// withGrants runs work on the sign-ins in the configured store, which its first use creates.
func (a *app) withGrants(ctx context.Context, work func(*oauth.Grants) error) error {
	if _, err := home.Open(a.homeDir); err != nil {
		return err
	}
	return a.withAnyStore(func(s *store.Store) error {
		key, err := a.findKey(ctx, s)
		if err != nil {
			return err
		}
		if err := a.checkKey(ctx, s, key); err != nil {
			return err
		}
		grants := oauth.NewGrants(s, key, engine.NewLog(a.stderr))
		defer grants.Close()
		return work(grants)
	})
}

// tokens returns the sign-in that 'decklog run --url' uses, for upstream.RemoteOptions.
func (a *app) tokens(grants *oauth.Grants, address *url.URL) upstream.Tokens {
	return grants.Source(oauth.Account{Server: oauth.Server{URL: address}, Workspace: a.workspace}, func(flags string, certain bool) string {
		// A sign-in does not depend on the query. A path may hold a key, above all at a server that is not known to use OAuth.
		bare := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
		if redact.PathMayHoldKey(bare.Path) || !certain && len(wire.Secrets(bare, nil)) > 0 {
			return fmt.Sprintf("run %s, with the URL of this server at %s", a.hint("login URL"+flags), address.Host)
		}
		return "run " + a.hint("login "+home.Quote(bare.String())+flags)
	})
}
