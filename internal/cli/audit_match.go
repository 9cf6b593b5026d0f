package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/store"
)

// matchReport is the --json form of 'audit match'.
type matchReport struct {
	Index int64 `json:"index"`
	Match bool  `json:"match"`
}

func (a *app) auditMatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "match INDEX FILE",
		Short: "Tell whether a JSON file is the input behind an entry",
		Long: `Match compares the arguments in FILE with an entry's digest, and exits with status
1 if they differ. Key order and spacing do not matter. It needs the key file that
was in use when the entry was written, or one that it handed over to.`,
		Example: `  decklog audit match 12 arguments.json
  echo '{"order_id": 7}' | decklog audit match 12 -`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			index, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil || index < 1 {
				return usageErrorf("INDEX is an entry's number, from 1, as %s shows it", a.hint("audit list"))
			}
			arguments, err := readNamed(a, args[1], audit.ReadInput)
			if err != nil {
				return err
			}
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				key, err := a.existingKey()
				if err != nil {
					return err
				}
				ring, err := s.Keyring(cmd.Context(), key)
				if err != nil {
					return err
				}
				var keys []*audit.Keys
				for _, k := range ring {
					keys = append(keys, audit.NewKeys(k))
				}
				same, err := a.trail(s).Match(cmd.Context(), index, arguments, keys...)
				if err != nil {
					return err
				}
				return a.printMatch(matchReport{index, same})
			})
		},
	}
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the answer as JSON")
	return cmd
}

func (a *app) printMatch(r matchReport) (err error) {
	switch {
	case a.asJSON:
		err = printJSON(a.stdout, r)
	case r.Match:
		_, err = fmt.Fprintf(a.stdout, "Match: this is the input behind entry %d.\n", r.Index)
	default:
		_, err = fmt.Fprintf(a.stdout, "No match: this is not the input behind entry %d, or the key file has changed since.\n", r.Index)
	}
	if err == nil && !r.Match {
		return &exitError{status: exitFailed}
	}
	return err
}
