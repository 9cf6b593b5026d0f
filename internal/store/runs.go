package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

// runsTable adds a batch's totals to those that it has. Pruning takes none
// away: a run goes whole, with its last call.
var runsTable = bulkTable{
	target: "call_runs AS r (workspace, id, client, project, first_call, ended_ms, calls, changes, failed)", types: make([]string, 9),
	onConflict: `ON CONFLICT (workspace, id) DO UPDATE SET
		client = coalesce(r.client, excluded.client), project = coalesce(excluded.project, r.project),
		first_call = CASE WHEN excluded.first_call < r.first_call THEN excluded.first_call ELSE r.first_call END,
		ended_ms = CASE WHEN excluded.ended_ms > r.ended_ms THEN excluded.ended_ms ELSE r.ended_ms END,
		calls = r.calls + excluded.calls, changes = r.changes + excluded.changes, failed = r.failed + excluded.failed`,
}

// countRuns needs callsLock, and each row only once.
func countRuns(ctx context.Context, tx *tx, workspace string, rows []*calllog.Row) error {
	runs := map[string]*calllog.RunSummary{}
	for _, row := range rows {
		if row.RunID == "" {
			continue
		}
		r := runs[row.RunID]
		if r == nil {
			r = &calllog.RunSummary{FirstCall: row.ID}
			runs[row.RunID] = r
		}
		r.Client, r.Project, r.FirstCall = cmp.Or(r.Client, row.Client), cmp.Or(row.Project, r.Project), min(r.FirstCall, row.ID)
		if ended := row.Time.Add(row.Duration); ended.After(r.Ended) {
			r.Ended = ended
		}
		r.Calls++
		if row.Changed() {
			r.Changes++
		}
		if !row.OK() {
			r.Failed++
		}
	}
	var values []any
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		r := runs[id]
		values = append(values, workspace, []byte(id), bytesOrNull(r.Client), bytesOrNull(r.Project),
			r.FirstCall, r.Ended.UnixMilli(), r.Calls, r.Changes, r.Failed)
	}
	_, err := runsTable.insert(ctx, tx, values)
	return err
}

func bytesOrNull(s string) any {
	if s == "" {
		return nil
	}
	return []byte(s)
}

const selectRuns = `SELECT id, client, project, first_call, ended_ms, calls, changes, failed FROM call_runs WHERE workspace = $1 AND `

func scanRun(rows *sql.Rows) (*calllog.RunSummary, error) {
	var r calllog.RunSummary
	var client, project sql.NullString
	var ended int64
	if err := rows.Scan(&r.ID, &client, &project, &r.FirstCall, &ended, &r.Calls, &r.Changes, &r.Failed); err != nil {
		return nil, err
	}
	started, err := idTime(r.FirstCall)
	r.Client, r.Project, r.Started, r.Ended = client.String, project.String, time.UnixMilli(started).UTC(), time.UnixMilli(ended).UTC()
	return &r, err
}

// Run returns one run's totals. Its calls are those of a Filter with that Run.
func (s *Store) Run(ctx context.Context, workspace, id string) (*calllog.RunSummary, error) {
	return fetch(ctx, s, func(tx *tx) (*calllog.RunSummary, error) {
		return queryFirst(ctx, tx, scanRun, ErrNotFound, selectRuns+`id = $2`, workspace, []byte(id))
	})
}

// ResolveRun returns the id of the run that a caller over HTTP gave the name f.Run,
// unless it is a run's id as it stands. An unknown name is returned as it is.
func (s *Store) ResolveRun(ctx context.Context, f calllog.Filter) (string, error) {
	workspace, name := f.Workspace, f.Run
	if f.Owner != "" && name != "" && !call.IsID(name) && !strings.Contains(name, "@") { // others' runs of this name are not there
		return name + "@" + f.Owner, nil
	}
	if name == "" || s.asIs {
		return name, nil
	}
	ids, err := readAll(ctx, s, scanOne[string], `
		SELECT id FROM call_runs WHERE workspace = $1 AND id >= $2 AND id < $4 AND (id = $2 OR id > $3) ORDER BY id LIMIT 2`,
		workspace, []byte(name), []byte(name+"@"), []byte(name+string(rune('@'+1))))
	switch {
	case len(ids) == 0:
		return name, during("read runs", err)
	case len(ids) > 1 && ids[0] != name:
		return "", &calllog.ParamError{Name: "run", Cause: errors.New("several keys have a run of this name; give NAME@KEY_ID, as the list of runs has it")}
	}
	return ids[0], nil
}

// Runs returns up to limit runs that have a matching call, or all of them for 0,
// the last to start first. The cursor is the FirstCall that ended the page before.
// Unless the filter is only a workspace and Since, it reads every matching call.
func (s *Store) Runs(ctx context.Context, f calllog.Filter, cursor string, limit int) (runs []*calllog.RunSummary, err error) {
	if f.Workspace == "" {
		return nil, errNoWorkspace
	}
	if cursor != "" && !call.IsID(cursor) {
		return nil, ErrBadCursor
	}
	matches, err := s.runMatcher(ctx, f)
	if err != nil {
		return nil, err
	}
	for before := cmp.Or(cursor, idsFrom(endOfTime+1)); ; {
		chunk, err := readAll(ctx, s, scanRun, selectRuns+`first_call < $2 AND ended_ms >= $3 ORDER BY first_call DESC LIMIT $4`,
			f.Workspace, before, f.Since.UnixMilli(), maxChunk)
		if err != nil {
			return nil, during("read runs", err)
		}
		for _, r := range chunk {
			before = r.FirstCall
			if matches(r.ID) {
				runs = append(runs, r)
			}
		}
		if limit > 0 && len(runs) >= limit {
			return runs[:limit], nil
		}
		if len(chunk) < maxChunk {
			return runs, nil
		}
	}
}

func (s *Store) runMatcher(ctx context.Context, f calllog.Filter) (func(id string) bool, error) {
	if f == (calllog.Filter{Workspace: f.Workspace, Since: f.Since, Run: f.Run}) {
		return func(id string) bool { return f.Run == "" || id == f.Run }, nil
	}
	found := map[string]bool{}
	for row, err := range s.EachCall(ctx, f, Page{OldestFirst: true}) {
		if err != nil {
			return nil, err
		}
		found[row.RunID] = true
	}
	return func(id string) bool { return found[id] }, nil
}
