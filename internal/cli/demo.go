package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/demo"
	"github.com/decklog/decklog/internal/shop"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See decklog guard an example shop",
		Long: `Runs an example shop behind "decklog run", in a scratch home, and makes real
calls to it: a good one, a wrong type, a timeout, and four deletes of which one
needs approval. Then it shows their rows, the summary and the verified trail.`,
		Example: "  decklog demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return fmt.Errorf("find the decklog binary: %w", err)
			}
			_, err = demo.Run(cmd.Context(), self, a.stdout, a.stderr)
			return err
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:    "shop FILE",
		Short:  "Serve the example shop over stdio, from a SQLite file",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return shop.Serve(cmd.Context(), args[0]) },
	})
	return cmd
}
