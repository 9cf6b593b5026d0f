package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/cli/demo"
	"github.com/decklog/decklog/internal/cli/demo/shop"
)

func (a *app) demoCommand() *cobra.Command {
	var live bool
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See decklog guard an example shop",
		Long: `Runs an example shop behind "decklog run", in a scratch home, and makes real
calls to it: a good one, a wrong type, a timeout, and four deletes of which one
needs approval. Then it shows their rows, the summary and the verified trail.

With --ui it serves the dashboard instead, while agents keep calling the shop and
two made-up servers. It prints a link that signs you in.`,
		Example: "  decklog demo\n  decklog demo --ui",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return fmt.Errorf("find the decklog binary: %w", err)
			}
			if live {
				return demo.RunLive(cmd.Context(), self, listen, a.stdout, a.stderr)
			}
			_, err = demo.Run(cmd.Context(), self, a.stdout, a.stderr)
			return err
		},
	}
	cmd.Flags().BoolVar(&live, "ui", false, "show the dashboard, with calls that keep coming and one to approve")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the dashboard's `ADDR`; port 0 takes a free one")
	cmd.AddCommand(&cobra.Command{
		Use:    "shop FILE",
		Short:  "Serve the example shop over stdio, from a SQLite file",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return shop.Serve(cmd.Context(), args[0]) },
	}, &cobra.Command{
		Use:    "pretend NAME",
		Short:  "Serve one of the made-up servers of --ui over stdio",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return demo.ServePretend(cmd.Context(), args[0]) },
	})
	return cmd
}
