package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/console/httpserver"
	"github.com/decklog/decklog/internal/console/web"
	"github.com/decklog/decklog/internal/engine"
)

func (a *app) uiCommand() *cobra.Command {
	var address httpserver.Address
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard",
		Long: `Serves the dashboard of one workspace: health, calls, approvals and the audit
trail. It prints a link that signs you in. Whoever has the link can read the log
and approve calls, until this process ends.`,
		Example: `  decklog ui
  decklog ui --listen 127.0.0.1:0 --workspace shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.ui(cmd.Context(), address) },
	}
	cmd.Flags().StringVar(&address.Listen, "listen", "127.0.0.1:7411", "the `ADDR` to listen on; port 0 takes a free one")
	cmd.Flags().StringSliceVar(&address.Hosts, "allow-host", nil, "a `NAME` by which browsers reach the dashboard, besides localhost and IP addresses")
	return cmd
}

func (a *app) ui(ctx context.Context, address httpserver.Address) (err error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	server, err := httpserver.Listen(address)
	if errors.Is(err, httpserver.ErrBadAddress) {
		return usageErrorf("%w", err)
	} else if err != nil {
		return fmt.Errorf("%w; --listen 127.0.0.1:0 takes a free port", err)
	}
	defer server.Close()
	if err := a.requireStore(ctx); err != nil {
		return err
	}
	// With no workspaces it notes no policy: this process enforces none.
	e, err := a.startEngine(engine.Options{Config: cfg})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if err := e.Store.Ready(ctx); err != nil {
		return err
	}

	dashboard, link := web.WithLink(e, a.workspace)
	mux := http.NewServeMux()
	mux.Handle("/", dashboard)
	if !server.Loopback() {
		a.notef("decklog: this address is not loopback, and the dashboard is not encrypted; 'decklog serve' has keys and TLS")
	}
	a.notef("Open this link to sign in. Ctrl-C stops the dashboard.")
	fmt.Fprintln(a.stdout, server.URL()+link)
	return server.Serve(ctx, httpserver.Service{Mux: mux, Drain: func() {}, Log: e.Guard.Log, Ready: e.Readiness()})
}
