package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// respell turns the paths that a person typed into what rows hold. Of
// several readings it takes the first that some call has, or else the first. s is
// nil where rows come from files.
func respell(ctx context.Context, s *store.Store, f calllog.Filter) (_ calllog.Filter, err error) {
	pick := func(readings []string, only func(string) calllog.Filter) string {
		readings = slices.Compact(readings)
		for i := 0; len(readings) > 1 && i < len(readings) && s != nil && err == nil; i++ {
			probe := only(readings[i])
			probe.Workspace = f.Workspace
			var rows []*calllog.Row
			if rows, err = s.Calls(ctx, probe, store.Page{Limit: 1}); len(rows) > 0 {
				return readings[i]
			}
		}
		return readings[0]
	}
	if f.Project != "" {
		f.Project = pick(projectReadings(f.Project), func(dir string) calllog.Filter { return calllog.Filter{Project: dir} })
	}
	if f.Record != "" {
		f.Record = pick(recordReadings(f.Record), func(record string) calllog.Filter { return calllog.Filter{Record: record} })
	}
	return f, err
}

// projectReadings ends with the text itself, which may be another machine's folder.
func projectReadings(typed string) []string {
	dir := agent.RealPath(absolute(typed))
	project := agent.Project(dir)
	if project == "" {
		return []string{typed}
	}
	if _, err := os.Stat(dir); err != nil { // a mistyped name must not select the work tree that we stand in
		return []string{project, typed}
	}
	return []string{project, agent.Project(agent.WorkTree(dir)), typed}
}

// recordReadings knows that a file is recorded as the call spelt it, made absolute if that could be done.
func recordReadings(typed string) []string {
	path, isFile := strings.CutPrefix(typed, "file:")
	whole := absolute(path)
	inRealFolder := filepath.Join(agent.RealPath(filepath.Dir(whole)), filepath.Base(whole)) // the file may be gone
	files := []string{"file:" + whole, "file:" + inRealFolder, "file:" + agent.RealPath(whole)}
	if isFile {
		return append(files, typed)
	}
	return append([]string{typed}, files...)
}

// absolute also reads a leading ~, which a shell leaves alone after "file:".
func absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
