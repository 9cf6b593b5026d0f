package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

// drainWait is how long running processes get to store the rows that they hold.
const drainWait = 5 * time.Second

func (a *app) eraseCommand() *cobra.Command {
	var records []string
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase --record KIND:ID",
		Short: "Remove what the log holds about a record",
		Long: `Erase clears the arguments, result, sealed bodies and target of the workspace's calls
that named a record, and takes the record off them. When, who, which tool and how
it ended all stay. It reaches the store, the journals, the archive and the jsonl file.

It shows what it will do and asks, leaves an audit entry that does not name the
record, and lists the copies that it cannot reach. It cannot be undone. SQLite's
file is written afresh, and other processes' changes wait meanwhile.`,
		Example: `  decklog logs --record customer:42
  decklog erase --record customer:42`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(records) != 1 {
				return usageErrorf("give one --record KIND:ID, such as customer:42")
			}
			record := strings.TrimSpace(records[0])
			if kind, id, _ := strings.Cut(record, ":"); kind == "" || id == "" {
				return usageErrorf("--record: give both the kind and the id, such as customer:42")
			}
			return a.withStore(cmd.Context(), func(s *store.Store) error {
				j := eraseJob{app: a, store: s, erasure: calllog.Erasure{Workspace: a.workspace, Record: record}}
				return j.run(cmd.Context(), yes)
			})
		},
	}
	cmd.Flags().StringArrayVar(&records, "record", nil, "the record, as `KIND:ID`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// eraseJob is one erasure, and what a survey found for it.
type eraseJob struct {
	*app
	store   *store.Store
	erasure calllog.Erasure

	archives                            []string
	stored, journaled, archived, copied int      // rows; the last are the jsonl file's
	others                              []string // some of the records that stay on those in the store
}

func (j *eraseJob) run(ctx context.Context, yes bool) error {
	if err := j.survey(ctx); err != nil {
		return err
	}
	if err := j.showPlan(); err != nil {
		return err
	}
	switch {
	case yes:
	case !isTerminal(j.stdin):
		return usageErrorf("nothing was erased: there is no terminal to ask on, so add --yes")
	case !j.saysYes(ctx, "\nErase? It cannot be undone."):
		return errors.New("nothing was erased")
	}
	// The entry comes first, so that nothing is ever erased without one.
	if j.stored+j.journaled+j.archived+j.copied > 0 {
		kind, _, _ := strings.Cut(j.erasure.Record, ":")
		what := fmt.Sprintf("a record of the kind %s, in %s", kind, countCalls(max(j.stored+j.journaled+j.archived, j.copied)))
		if err := j.store.NoteErasure(ctx, j.workspace, call.User(), what); err != nil {
			return fmt.Errorf("nothing was erased: %w", err)
		}
	}
	if err := j.erase(ctx); err != nil {
		return errors.Join(fmt.Errorf("the erasure is not complete; see to this, and run it again:\n%w", err), j.showUnreached(ctx))
	}
	fmt.Fprintln(j.stdout, "\nErased.")
	return j.showUnreached(ctx)
}

// erase follows a row's way, so that none slips past on its way to the next place. A place that fails stops no other.
func (j *eraseJob) erase(ctx context.Context) error {
	err := errors.Join(j.eraseJournals(ctx), j.store.Erase(ctx, j.erasure))
	for _, archive := range j.archives {
		err = errors.Join(err, retention.EraseArchive(ctx, archive, j.store, j.erasure))
	}
	if j.keepsJSONL() {
		_, copyErr := j.erasure.Overwrite(j.config.JSONL)
		err = errors.Join(err, copyErr)
	}
	return errors.Join(err, j.store.Purge(ctx))
}

func (j *eraseJob) eraseJournals(ctx context.Context) error {
	live, ended, err := calllog.Segments(j.home.Journals())
	draining, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	for j.countIn(live...) > 0 {
		if !wait.For(draining, 50*time.Millisecond) {
			err = errors.Join(err, errors.New("a running process has yet to store calls that name the record"))
			break
		}
	}
	for _, path := range slices.Concat(live, ended) {
		_, overwriteErr := j.erasure.Overwrite(path)
		err = errors.Join(err, overwriteErr)
	}
	return err
}

func (j *eraseJob) countIn(paths ...string) (rows int) {
	for _, path := range paths {
		found, _ := j.erasure.CountIn(path) // erasing reports a file that cannot be read
		rows += found
	}
	return rows
}

func countCalls(n int) string { return human.Count(n, "call", "calls") }
