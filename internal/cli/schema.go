package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/config"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the configuration's JSON Schema, for editors",
		Long: `With the schema an editor completes keys, explains them and marks slips. Save it
beside the configuration, and start that file with this line:

  ` + config.SchemaComment,
		Example: "  decklog schema > " + config.SchemaFile,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, config.JSONSchema)
			return err
		},
	}
}
