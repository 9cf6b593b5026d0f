package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/console/api"
	"github.com/decklog/decklog/internal/console/httpserver"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/console/web"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/upstream/oauth"
)

type serveFlags struct {
	address                  httpserver.Address
	maxSessions, maxChildren int
	sessionIdle, drain       string
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the gateway, the REST API and the dashboard",
		Long: `Serves each server under servers: in the configuration at /mcp/<server>, and its
profiles at /mcp/<server>/<profile>. Each tool call is checked, timed, limited and
recorded. The log itself is at /mcp, at /api/v1 and, for people, at /.`,
		Example: `  decklog keys create agent --scope read,write
  decklog serve
  decklog serve --listen :443 --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address.Listen, "listen", "127.0.0.1:7411", "the `ADDR` to listen on; port 0 takes a free one")
	flags.StringVar(&f.address.CertFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.address.KeyFile, "tls-key", "", "the certificate's private key, a PEM `FILE`")
	flags.StringSliceVar(&f.address.Hosts, "allow-host", nil, "a `NAME` by which clients reach the gateway, besides localhost, IP addresses and the certificate's")
	flags.StringSliceVar(&f.address.Origins, "allow-origin", nil, "an `ORIGIN` whose web pages may call the gateway, such as https://app.example.com")
	flags.IntVar(&f.maxSessions, "max-sessions", gateway.DefaultMaxSessions, "at most `N` MCP sessions at once")
	flags.IntVar(&f.maxChildren, "max-children", gateway.DefaultMaxChildren, "at most `N` MCP sessions, each a process, for one stdio server")
	flags.StringVar(&f.sessionIdle, "session-idle", human.Duration(gateway.DefaultSessionIdle), "end an MCP session that has been idle for this `DURATION`")
	flags.StringVar(&f.drain, "drain", "25s", "on SIGTERM, or when their server is removed, give running calls this `DURATION` to finish")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (f serveFlags) limits() (o gateway.Options, err error) {
	o.MaxSessions, o.MaxChildren = f.maxSessions, f.maxChildren
	if o.SessionIdle, err = human.ParseDuration(f.sessionIdle); err != nil {
		return o, usageErrorf("--session-idle: %w", err)
	}
	if o.Drain, err = human.ParseDuration(f.drain); err != nil {
		return o, usageErrorf("--drain: %w", err)
	}
	if o.MaxSessions <= 0 || o.MaxChildren <= 0 || o.SessionIdle <= 0 {
		return o, usageErrorf("--max-sessions, --max-children and --session-idle must be above zero")
	}
	return o, nil
}

func (a *app) serve(ctx context.Context, f serveFlags) (err error) {
	abortOnCrash()
	options, err := f.limits()
	if err != nil {
		return err
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	server, err := httpserver.Listen(f.address)
	if errors.Is(err, httpserver.ErrBadAddress) {
		return usageErrorf("%w", err)
	} else if err != nil {
		return err
	}
	defer server.Close()
	checkAuth := func(cfg *config.Config) error {
		if cfg.Auth.None && !server.Loopback() {
			return errors.New(`"auth: none" lets anyone call, so it works only on loopback; listen on 127.0.0.1, or use "auth: keys"`)
		}
		return nil
	}
	if err := checkAuth(cfg); err != nil {
		return usageErrorf("%w", err)
	}

	e, err := a.startEngine(engine.Options{
		Config: cfg, Workspaces: servedWorkspaces(cfg), Dashboard: server.SoleURL(), Metrics: true, CheckReload: checkAuth,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if err := checkKeyFile(ctx, e.Store); err != nil {
		return err
	}
	gate := access.NewGate(cfg.Auth, e)
	defer gate.Close()

	mux := http.NewServeMux()
	gate.Mount(mux)
	api.Mount(mux, e, gate)
	mux.Handle("GET /metrics", api.Metrics(e, gate))
	dashboard := a.dashboard(e, gate, server.URL())
	mux.Handle("/", dashboard)
	options.Guard, options.Gate, options.LogTools, options.Stderr = e.Guard, gate, logtools.For(e), a.stderr
	options.Descriptors = server.Descriptors()
	options.Grants = oauth.NewGrants(e.Store, e.Key, e.Guard.Log)
	defer options.Grants.Close()
	g := gateway.New(options)
	g.Mount(mux)

	e.OnReload(func(cfg *config.Config) {
		gate.Configure(cfg.Auth) // first, so that a new server is never open under the old setting
		dashboard.configure(cfg.Auth)
		g.Configure(cfg)
		e.NotePolicy(servedWorkspaces(cfg)...)
	})
	defer e.OnReload(nil)

	surviveBrokenPipe()
	fmt.Fprintln(a.stdout, "listening on", server.URL())
	return server.Serve(ctx, httpserver.Service{Mux: mux, Drain: g.Close, Log: e.Guard.Log, Ready: e.Readiness()})
}

// servedDashboard asks for a sign-in even where the gateway asks for none: by a link.
type servedDashboard struct {
	withKeys *web.Dashboard
	newLink  func() *web.Dashboard
	current  atomic.Pointer[web.Dashboard]
}

func (a *app) dashboard(e *engine.Engine, gate *access.Gate, url string) *servedDashboard {
	return &servedDashboard{withKeys: web.WithKeys(e, gate), newLink: func() *web.Dashboard {
		d, link := web.WithLink(e, a.workspace)
		a.notef("To sign in to the dashboard, open %s", url+link)
		return d
	}}
}

// configure makes a new link each time that auth goes off, so an old one never works again.
func (d *servedDashboard) configure(auth config.Auth) {
	switch current := d.current.Load(); {
	case !auth.None:
		d.current.Store(d.withKeys)
	case current == nil, current == d.withKeys:
		d.current.Store(d.newLink())
	}
}

func (d *servedDashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.current.Load().ServeHTTP(w, r)
}

func servedWorkspaces(cfg *config.Config) []string {
	var names []string
	for _, s := range cfg.Servers {
		names = append(names, s.Workspace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
