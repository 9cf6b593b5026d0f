package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// flawsShown is how many bad lines are named before the rest are only counted.
const flawsShown = 100

func (a *app) summaryCommand() *cobra.Command {
	var byName, outFile string
	cmd := &cobra.Command{
		Use:   "summary [FILE...]",
		Short: "Count calls, failures and latency, and score health",
		Long: `Count calls and their failures by code, with the median, 95th percentile and
slowest duration, from the store or from files. Tools and servers also get a
health score from 0 to 100, which only the server's own faults lower.

A FILE is JSON Lines with at least "tool" and "ok" on each line. It may be
gzipped, a folder such as the archive, or - for standard input. A torn last line
is reported and left out. Any other bad line is too, and makes the exit status 1.`,
		Example: `  decklog summary --since 24h
  decklog summary --by error --server shop
  decklog summary calls.jsonl --out summary.json
  decklog summary archive/`,
	}
	cmd.Flags().StringVar(&byName, "by", "tool", "group by this `FIELD`: tool, server, key or error")
	completeWith(cmd, "by", insight.Groupings()...)
	cmd.Flags().StringVar(&outFile, "out", "", "also write the JSON to this `FILE` (default $MCP_SUMMARY_OUT)")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print one JSON object")
	filters := addFilterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		by, err := insight.ParseBy(byName)
		if err != nil {
			return usageErrorf("--by: %w", err)
		}
		job := summaryJob{app: a, by: by, outFile: cmp.Or(outFile, os.Getenv("MCP_SUMMARY_OUT"))}
		if len(files) == 0 {
			return job.fromStore(cmd.Context(), filters)
		}
		workspace := "" // a file is counted whole, unless a workspace is asked for
		if cmd.Flags().Changed("workspace") {
			workspace = a.workspace
		}
		f, err := filters.parse(workspace)
		if err == nil {
			f, err = respell(cmd.Context(), nil, f)
		}
		if err != nil {
			return err
		}
		return job.fromFiles(cmd.Context(), files, f)
	}
	return cmd
}

type summaryJob struct {
	*app
	by      insight.By
	outFile string
}

func (j summaryJob) fromStore(ctx context.Context, filters filterFlags) error {
	_, rules, err := j.loadPolicy()
	if err != nil {
		return err
	}
	summary := &insight.Summary{By: j.by, Rules: rules}
	return j.withCalls(ctx, filters, func(s *store.Store, f calllog.Filter) error {
		if err := summary.AddAll(s.EachCall(ctx, f, store.Page{OldestFirst: true})); err != nil {
			return err
		}
		if err := j.deliver(summary); err != nil || j.asJSON || summary.Total().Calls > 0 {
			return err
		}
		return j.explainNoCalls(ctx, s, f)
	})
}

func (j summaryJob) fromFiles(ctx context.Context, files []string, f calllog.Filter) error {
	bad := 0
	r := insight.FileReader{Summary: &insight.Summary{By: j.by}, Filter: f, Report: func(flaw insight.Flaw) {
		if flaw.Torn {
			j.notef("decklog: %s:%d: the last line is torn, and was not counted", flaw.File, flaw.Line)
			return
		}
		bad++
		if bad <= flawsShown {
			j.notef("decklog: %v", flaw)
		}
	}}
	for _, file := range files {
		var err error
		switch {
		case file == "-":
			err = r.Read(ctx, "stdin", j.stdin)
		case agent.SameFile(file, j.outFile):
			err = usageErrorf("--out: the summary would replace the log that it reads")
		default:
			err = r.ReadPath(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	empty := r.Summary.Total().Calls == 0
	if bad == 0 || !empty {
		if err := j.deliver(r.Summary); err != nil {
			return err
		}
	}
	if bad > 0 {
		return fmt.Errorf("%s could not be counted", human.Count(bad, "line", "lines"))
	}
	if empty && !j.asJSON {
		j.notef("There are no calls to count in %s.", strings.Join(files, ", "))
	}
	return nil
}

func (j summaryJob) deliver(s *insight.Summary) error {
	if j.outFile != "" {
		if err := replaceFile(j.outFile, func(w io.Writer) error { return printJSON(w, s) }); err != nil {
			return fmt.Errorf("write %s: %w", j.outFile, err)
		}
	}
	if j.asJSON {
		return printJSON(j.stdout, s)
	}
	return printSummary(j.stdout, s)
}

// printSummary prints a summary as the summary command does.
func printSummary(w io.Writer, s *insight.Summary) error {
	title := strings.ToUpper(string(cmp.Or(s.By, insight.ByTool)))
	columns := func(cells ...string) []string {
		const health = 6
		if !s.Scores() {
			return slices.Delete(cells, health, health+1)
		}
		return cells
	}
	t := newTable(w, columns(title, "CALLS", "FAILED", "P50", "P95", "SLOWEST", "HEALTH", "FAILURES")...).alignRight(1, 2, 3, 4, 5)
	groups, total := s.Groups(), s.Total()
	total.Name = "(all)"
	if len(groups) > 1 {
		groups = append(groups, total)
	}
	for _, g := range groups {
		var failures []string
		for _, code := range g.Codes() {
			failures = append(failures, fmt.Sprint(g.Errors[code], " ", code))
		}
		health := string(g.Grade)
		if g.Score != nil {
			health = fmt.Sprint(*g.Score, " ", g.Grade)
		}
		t.row(columns(g.Name, strconv.FormatInt(g.Calls, 10), strconv.FormatInt(g.Failed, 10),
			latency(g.P50), latency(g.P95), latency(g.Slowest), health, strings.Join(failures, ", "))...)
	}
	if err := t.flush(); err != nil {
		return err
	}
	gap := "\n"
	for _, g := range groups {
		if g.Grade == insight.Degraded || g.Grade == insight.Failing {
			fmt.Fprintf(w, "%s%s is %s: %s.\n", gap, human.Printable(g.Name), g.Grade, strings.Join(g.Reasons, ", "))
			gap = ""
		}
	}
	if total.SlowestID == "" {
		return nil
	}
	_, err := fmt.Fprintf(w, "\nThe slowest call was %s (%s).\n", human.Printable(total.SlowestID), latency(total.Slowest))
	return err
}

func latency(m *insight.Millis) string {
	if m == nil {
		return ""
	}
	return human.Duration(time.Duration(*m))
}
