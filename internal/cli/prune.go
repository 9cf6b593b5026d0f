package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) pruneCommand() *cobra.Command {
	var trustClock bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Apply retention now",
		Long: `Remove the calls of every workspace that are older than the retention, and then
the oldest until the log fits in max_size. With an archive, they are moved there.
Sealed bodies go sooner, and are not archived. The audit trail is never pruned.

Running wrappers do this by themselves. The store remembers retention, max_size
and archive from the last configuration that named them.

After the clock has jumped ahead, or the machine has been off for over a week,
calls that are old only by that jump are kept until it has lasted an hour. If
the date is right, --trust-clock removes them now.`,
		Example: `  decklog prune
  decklog prune --config keep-a-week.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			return a.withStore(cmd.Context(), func(s *store.Store) error {
				if trustClock {
					if err := s.TrustClock(cmd.Context()); err != nil {
						return err
					}
				}
				if err := s.NoteSinks(cmd.Context(), cfg.Sinks...); err != nil {
					return err
				}
				report, err := retention.Prune(cmd.Context(), s, cfg.Retention, func() {
					a.notef("Another process is pruning; waiting for it.")
				})
				if err != nil {
					return fmt.Errorf("pruning stopped after %s: %w", human.Count(report.Expired+report.Excess, "call", "calls"), err)
				}
				if report.Distrusted > 0 {
					a.notef("The clock has jumped %s ahead, to %s. Calls that are old only by that are kept until it has lasted an hour. If the date is right, run `%s`.",
						human.Duration(report.Distrusted.Round(time.Minute)), time.Now().Format(time.DateTime), a.hints().Command("", "prune --trust-clock"))
				}
				if report.Unshipped > 0 {
					a.notef("Removed %s that a sink lacked, since it is too far behind.", human.Count(report.Unshipped, "call", "calls"))
				}
				if report.Waiting {
					a.notef("Calls that a sink lacks are kept for up to 7 more days, and up to twice max_size.")
				}
				return a.printPruned(report)
			})
		},
	}
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&trustClock, "trust-clock", false, "take the clock to be right, even if it has just jumped")
	return cmd
}

type pruned struct {
	Removed     int     `json:"removed"`
	Expired     int     `json:"expired"`
	Excess      int     `json:"excess"`
	Sealed      int     `json:"sealed,omitzero"`
	RetentionS  float64 `json:"retention_seconds,omitzero"`
	MaxSize     int64   `json:"max_size,omitzero"`
	ArchivePath string  `json:"archive,omitzero"`
}

func (a *app) printPruned(r retention.Report) error {
	if a.asJSON {
		return printJSON(a.stdout, pruned{r.Expired + r.Excess, r.Expired, r.Excess, r.Sealed, r.Settings.Age.Seconds(), r.Settings.MaxSize, r.Settings.Archive})
	}
	age, size := "off", "off"
	if r.Settings.Age > 0 {
		age = fmt.Sprintf("%s: removed %s", human.Duration(r.Settings.Age), human.Count(r.Expired, "call", "calls"))
	}
	if r.Settings.MaxSize > 0 {
		size = fmt.Sprintf("%s: removed %s", human.Bytes(r.Settings.MaxSize), human.Count(r.Excess, "call", "calls"))
	}
	var sealed string
	if r.Sealed > 0 {
		sealed = "removed the sealed bodies of " + human.Count(r.Sealed, "call", "calls")
	}
	return printFields(a.stdout, field{"retention", age}, field{"max_size", size}, field{"sealed", sealed}, field{"archive", r.Settings.Archive})
}
