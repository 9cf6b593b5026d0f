package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/cli/rehearse"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const replayProgress = "Replayed %d calls"

type replayJob struct {
	*app
	cfg   *config.Config
	rules *policy.Policy
	list  bool
}

func (a *app) replayCommand() *cobra.Command {
	job := replayJob{app: a}
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Try a configuration against past calls",
		Long: `Take past calls through the configuration in FILE, on their own clock, and report
by rule which would have been refused, held or timed out. A call is undecided
when that depends on something that the log does not keep.

No tool runs and nothing changes. The calls come from the store that the other
commands use, whatever FILE says. Limits count only calls that meet the filters.`,
		Example: `  decklog replay next.yaml --since 7d
  decklog replay next.yaml --list
  decklog replay next.yaml --json`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&job.list, "list", false, "list each call that is not simply allowed, in place of the report")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print one JSON object, or with --list JSON Lines")
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if job.cfg, err = config.Load(args[0]); err == nil {
			job.rules, err = policy.New(job.cfg, policy.Overrides{})
		}
		if err != nil {
			return usageErrorf("%w", err)
		}
		return a.withCalls(cmd.Context(), filters, func(s *store.Store, f calllog.Filter) error {
			return job.run(cmd.Context(), s, f)
		})
	}
	return cmd
}

func (j *replayJob) run(ctx context.Context, s *store.Store, f calllog.Filter) error {
	meter := j.newProgress(replayProgress)
	if j.list {
		meter = j.newStreamProgress(replayProgress)
	}
	log, err := pastCalls(ctx, s, f, j.rules.HasConditions(), meter)
	if err != nil {
		return err
	}
	lines, rows := bufio.NewWriter(j.stdout), newTable(j.stdout, "TIME", "ID", "SERVER", "TOOL", "WAS", "VERDICT", "RULE", "CODE")
	report, err := rehearse.Replay(log, j.cfg, j.rules, func(r *calllog.Row, found rehearse.Finding) error {
		switch {
		case !j.list || found.Verdict == rehearse.Allowed:
		case j.asJSON:
			return printJSON(lines, replayedCall{r.ID, r.Time, r.Server, r.Tool, r.OK(), r.Error, found})
		default:
			rows.row(localTime(r.Time), r.ID, r.Server, r.Tool, outcome(r), string(found.Verdict), found.Rule, string(found.Code))
		}
		return nil
	})
	if err = errors.Join(err, lines.Flush(), rows.flush()); err == nil && j.asJSON && !j.list {
		err = printJSON(j.stdout, report)
	}
	switch {
	case err != nil:
		return err
	case report.Calls == 0:
		return j.explainNoCalls(ctx, s, f)
	case j.asJSON:
		return nil
	case j.list:
		j.notef("Allowed, and not listed: %d of %s.", report.Allowed, human.Count(report.Calls, "call", "calls"))
		return nil
	}
	return j.print(report)
}

type replayedCall struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"ts"`
	Server string    `json:"server"`
	Tool   string    `json:"tool"`
	OK     bool      `json:"ok"`
	Error  call.Code `json:"error,omitempty"`
	rehearse.Finding
}

func (j *replayJob) print(r *rehearse.Report) error {
	described := j.rules.AllRules()
	t := newTable(j.stdout, "RULE", "VERDICT", "CODE", "CALLS", "SUCCEEDED", "FIRST", "COVERS").alignRight(3, 4)
	for _, g := range r.Rules {
		t.row(g.Rule, string(g.Verdict), string(g.Code), strconv.FormatInt(g.Calls, 10), strconv.FormatInt(g.Succeeded, 10), g.Examples[0], coveredBy(g.Rule, described))
	}
	text := fmt.Sprintf("%s: %d allowed, %d refused, %d held, %d timed out, %d undecided",
		human.Count(r.Calls, "call", "calls"), r.Allowed, r.Refused, r.Held, r.TimedOut, r.Undecided)
	if r.Untried+r.Skipped > 0 {
		text += fmt.Sprintf(", %d untried, %d skipped", r.Untried, r.Skipped)
	}
	text += fmt.Sprintf(".\nOf the calls that succeeded, %d would have been refused or timed out.\n", r.Broken)
	if t.rows > 0 {
		text = "\n" + text
	}
	flushErr := t.flush()
	_, err := fmt.Fprint(j.stdout, text)
	j.explain(r, described)
	return cmp.Or(flushErr, err)
}

// coveredBy is "" for a cause that is no rule.
func coveredBy(rule string, described []policy.Description) string {
	if i := slices.IndexFunc(described, func(d policy.Description) bool { return d.Rule == rule }); i >= 0 {
		return described[i].Covers
	}
	return ""
}

// explain adds a note for each thing in the report that is not plain.
func (j *replayJob) explain(r *rehearse.Report, described []policy.Description) {
	if len(j.cfg.Rules) == 0 {
		j.notef("%s has no rules.", j.cfg.Path)
	}
	for _, rule := range r.Unused {
		j.notef("%s (%s) covers none of these calls: check its names, unless that is as meant.", rule, coveredBy(rule, described))
	}
	if r.Undecided > 0 {
		j.notef("Undecided: the verdict depends on something that the log does not keep, such as a redacted value or a person's answer.")
	}
	if r.Untried > 0 {
		j.notef("Untried: no rule stops these, but they were refused or cut short when they were made, so their run time is unknown.")
	}
	if r.Skipped > 0 {
		j.notef("Skipped: these ended for a reason outside the configuration, or follow a round that would have been stopped.")
	}
	if slices.ContainsFunc(described, func(d policy.Description) bool { return !d.Enforced }) {
		j.notef("Rules under enforce: false stop nothing, here as live. Take it out of this file to rehearse them.")
	}
}
