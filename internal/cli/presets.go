package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/config"
)

func (a *app) presetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "presets [NAME]",
		Short: "List the rules that come ready-made, or print one set",
		Long: `A preset is switched on in the configuration:

  use:
    - git-safe
    - {preset: project-only, approval: true}  # asks in place of refusing
    - {preset: secret-files, enforce: false}  # only warns

To change one, copy its rules into the configuration and take it out of use.`,
		Example: `  decklog presets
  decklog presets git-safe`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				t := newTable(a.stdout, "PRESET", "DOES")
				for _, p := range config.Presets() {
					t.row(p.Name, p.Summary)
				}
				return t.flush()
			}
			p, err := config.FindPreset(args[0])
			if err != nil {
				return usageErrorf("%w", err)
			}
			_, err = io.WriteString(a.stdout, p.Text)
			return err
		},
	}
}
