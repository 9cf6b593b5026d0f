package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store"
)

const maxOthersShown = 8

// survey changes nothing.
func (j *eraseJob) survey(ctx context.Context) error {
	for row, err := range j.store.EachCall(ctx, j.erasure.Filter(), store.Page{}) {
		if err != nil {
			return err
		}
		j.stored++
		j.erasure.Apply(row)
		for _, record := range row.Records {
			if len(j.others) <= maxOthersShown && !slices.Contains(j.others, record) {
				j.others = append(j.others, record)
			}
		}
	}
	settings, _, err := j.store.Retention(ctx)
	if err != nil {
		return err
	}
	// An archive outlasts the setting, so look where one usually is too.
	for _, dir := range []*string{&settings.Archive, j.config.Retention.Archive, new(filepath.Join(j.home.Dir, "archive"))} {
		if dir == nil || slices.Contains(j.archives, *dir) {
			continue
		}
		if _, err := os.Stat(*dir); *dir != "" && (err == nil || *dir == settings.Archive) {
			j.archives = append(j.archives, *dir)
			j.archived += retention.Archived(*dir, j.erasure)
		}
	}
	if j.keepsJSONL() {
		j.copied = j.countIn(j.config.JSONL)
	}
	live, ended, err := calllog.Segments(j.home.Journals())
	j.journaled = j.countIn(live...) + j.countIn(ended...)
	return err
}

// keepsJSONL is false for a pipe or a device, which has passed its rows on.
func (j *eraseJob) keepsJSONL() bool {
	info, err := os.Stat(j.config.JSONL)
	return j.config.JSONL != "" && (err != nil || info.Mode().IsRegular())
}

func (j *eraseJob) showPlan() error {
	fmt.Fprintf(j.stdout, "The calls of workspace %q that named %s lose their bodies and targets:\n", j.workspace, human.Printable(j.erasure.Record))
	in := func(rows int, place string) string {
		if place == "" {
			return ""
		}
		return countCalls(rows) + " in " + place
	}
	var purge string
	if j.store.IsSQLite() {
		purge = "the store's file is written afresh, without what was erased or pruned; changes wait meanwhile"
	}
	if len(j.others) > maxOthersShown {
		j.others[maxOthersShown] = "and more"
	}
	return printFields(j.stdout,
		field{"store", in(j.stored, j.store.ID())}, field{"journals", in(j.journaled, j.home.Journals())},
		field{"archive", in(j.archived, strings.Join(j.archives, ", "))}, field{"jsonl", in(j.copied, j.config.JSONL)},
		field{"records kept", strings.Join(j.others, ", ")}, field{"then", purge})
}

func (j *eraseJob) showUnreached(ctx context.Context) error {
	_, id, _ := strings.Cut(j.erasure.Record, ":")
	unreached := []string{
		"Backups, exports, rotated jsonl files, former archives, and whatever sinks, alerts and traces have sent. Erase again after a restore",
		"Calls that are still running, and other machines' journals and jsonl files",
		"Calls that hold the data but did not name the record: try " + j.hint("logs --grep "+home.Quote(id)),
		"The audit trail, which has keyed digests of changes, and the reasons that people typed",
		"Blocks that the disk has freed, and its snapshots",
	}
	if !j.store.IsSQLite() {
		unreached = append(unreached, "PostgreSQL's log and replicas, and its free space until that is reused or you run VACUUM FULL")
	} else if log := setAsideLog(j.store.ID()); log != "" {
		unreached = append(unreached, "The log of an earlier store, "+log)
	}
	f, hooks := j.erasure.Filter(), handover.In(j.home, j.store.ID())
	for _, entry := range hooks.List() {
		if c := hooks.Read(entry); c != nil && f.Match(c.Row) {
			unreached = append(unreached, "Call "+entry.ID+", which names the record and has not ended. Erase again once it has")
		}
	}
	gap, err := j.store.TimelineGap(ctx, f)
	if err != nil {
		return err
	} else if gap != nil {
		unreached = append(unreached, "Calls that named more records than a row keeps, such as "+gap.ID)
	}
	workspaces, err := j.store.Workspaces(ctx)
	for _, f.Workspace = range workspaces {
		rows, err := j.store.Calls(ctx, f, store.Page{Limit: 1})
		if err != nil {
			return err
		} else if len(rows) > 0 && f.Workspace != j.workspace {
			unreached = append(unreached, fmt.Sprintf("Workspace %q, whose calls name the record too", f.Workspace))
		}
	}
	fmt.Fprintln(j.stdout, "\nOut of reach:")
	for _, line := range unreached {
		fmt.Fprintf(j.stdout, "- %s.\n", human.Printable(line))
	}
	return err
}

func setAsideLog(database string) string {
	dir, name := filepath.Split(database)
	files, _ := os.ReadDir(dir) // a folder that cannot be read shows none
	for _, file := range files {
		if strings.HasPrefix(file.Name(), name+"-wal.") {
			return dir + file.Name()
		}
	}
	return ""
}
