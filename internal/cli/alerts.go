package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/engine/alert"
)

func (a *app) alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alerts",
		Short: "Try an alert's webhook, or print its signing secret",
		Long: `Alerts are set under alerts: in the configuration, and evaluated by any decklog
that is guarding calls. These commands help to set up the receiving end.`,
		Example: `  decklog alerts test failing
  decklog alerts secret failing`,
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "test NAME",
		Short: "Send a signed test message to an alert's webhook",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hook, err := a.webhook(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			outcome, err := hook.Test(cmd.Context())
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, outcome)
			}
			return err
		},
	}, &cobra.Command{
		Use:   "secret NAME",
		Short: "Print the secret with which a receiver verifies an alert",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hook, err := a.webhook(cmd.Context(), args[0])
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, hook.Secret())
			}
			return err
		},
	})
	return cmd
}

func (a *app) webhook(ctx context.Context, name string) (alert.Webhook, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return alert.Webhook{}, err
	}
	var names []string
	for _, configured := range cfg.Alerts {
		if configured.Name == name {
			key, err := a.setUpKey(ctx)
			return alert.NewWebhook(configured, key), err
		}
		names = append(names, configured.Name)
	}
	if names == nil {
		return alert.Webhook{}, usageErrorf("the configuration has no alerts")
	}
	return alert.Webhook{}, usageErrorf("no alert has that name; there are: %s", strings.Join(names, ", "))
}
