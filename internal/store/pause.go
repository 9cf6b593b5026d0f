package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
)

// Pause stops changes on a server, or on all if server is empty. Once it has
// returned, no process admits another. It reports whether the pause is new, and
// returns all that hold.
func (s *Store) Pause(ctx context.Context, workspace, server, by string) (changed bool, holding []admission.Pause, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		now := time.Now()
		added, err := t.affected(ctx, `INSERT INTO pauses (workspace, server, actor, since) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			workspace, server, by, now.UnixMilli())
		if err != nil {
			return err
		}
		changed = added > 0
		if holding, err = pausesOf(ctx, t, workspace); err != nil || !changed {
			return err
		}
		return appendEvents(ctx, t, workspace, audit.Event{Kind: audit.Paused, Time: now, Server: server, Actor: by})
	})
	return changed, holding, during("pause", err)
}

// Resume lifts a server's own pause, or every pause if server is empty. It
// reports whether there was one, and returns those that still hold.
func (s *Store) Resume(ctx context.Context, workspace, server, by string) (changed bool, holding []admission.Pause, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		lifted, err := queryAll(ctx, t, scanOne[string], `DELETE FROM pauses WHERE workspace = $1 AND (server = $2 OR $2 = '') RETURNING server`, workspace, server)
		if err != nil {
			return err
		}
		changed = len(lifted) > 0
		slices.Sort(lifted)
		for _, name := range lifted {
			if err := appendEvents(ctx, t, workspace, audit.Event{Kind: audit.Resumed, Server: name, Actor: by}); err != nil {
				return err
			}
		}
		holding, err = pausesOf(ctx, t, workspace)
		return err
	})
	return changed, holding, during("resume", err)
}

// Paused reports whether changes on a server are stopped. Admit checks for
// itself; this spares a person an approval that could not run.
func (s *Store) Paused(ctx context.Context, workspace, server string) (bool, error) {
	pauses, err := fetch(ctx, s, func(t *tx) ([]admission.Pause, error) { return pausesOf(ctx, t, workspace) })
	return covered(pauses, server), during("read pauses", err)
}

func covered(pauses []admission.Pause, server string) bool {
	return slices.ContainsFunc(pauses, func(p admission.Pause) bool { return p.Covers(server) })
}

func pausesOf(ctx context.Context, t *tx, workspace string) ([]admission.Pause, error) {
	scan := func(rows *sql.Rows) (p admission.Pause, err error) {
		err = rows.Scan(&p.Server, &p.By, (*millis)(&p.Since))
		return p, err
	}
	return queryAll(ctx, t, scan, `SELECT server, actor, since FROM pauses WHERE workspace = $1 ORDER BY server`, workspace)
}
