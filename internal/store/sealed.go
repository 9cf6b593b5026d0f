package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/sealed"
)

// Sealed bodies have a table of their own, and only Reveal reads it. So no row
// that leaves the store has them.

// sealedBatch bounds a transaction that deletes, since each box is overwritten.
const sealedBatch = 32

var sealedTable = bulkTable{target: "sealed_bodies (id, box)", types: []string{"text", "bytea"}, onConflict: skipTaken}

// ErrNotSealed means that a call has no sealed bodies, or no longer.
var ErrNotSealed = errors.New("it has no sealed bodies")

func insertSealed(ctx context.Context, t *tx, rows []*calllog.Row) error {
	var values []any
	for _, r := range rows {
		if r.Sealed != nil {
			values = append(values, r.ID, []byte(r.Sealed))
		}
	}
	if values == nil {
		return nil
	}
	return t.wiping(ctx, func() error {
		_, err := sealedTable.insert(ctx, t, values)
		return err
	})
}

// IsSealed reports whether a call has bodies for Reveal.
func (s *Store) IsSealed(ctx context.Context, callID string) (bool, error) {
	box, err := s.sealedBox(ctx, callID)
	return box != nil, err
}

// sealedBox returns nil for a box that is past its time too, since no process may have run to prune it.
func (s *Store) sealedBox(ctx context.Context, callID string) (sealed.Box, error) {
	settings, _, err := s.Retention(ctx)
	if err != nil {
		return nil, err
	}
	var end int64
	if settings.SealedAge > 0 {
		end = time.Now().Add(-settings.SealedAge).UnixMilli()
	}
	box, err := readOne[[]byte](ctx, s, `SELECT box FROM sealed_bodies WHERE id = $3 AND NOT (`+arrivedBefore+`)`, idsFrom(end), end, callID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return box, during("read sealed bodies", err)
}

// Reveal returns a call's sealed bodies, but only once the audit trail has on
// disk who asked for them. It needs RequireKey.
func (s *Store) Reveal(ctx context.Context, row *calllog.Row, by string) (sealed.Bodies, error) {
	box, err := s.sealedBox(ctx, row.ID)
	if err != nil {
		return sealed.Bodies{}, err
	} else if box == nil {
		return sealed.Bodies{}, ErrNotSealed
	}
	bodies, err := sealed.NewSealer(s.key.Key).Open(row.Workspace, row.ID, box)
	if err != nil {
		return sealed.Bodies{}, err
	}
	err = s.control(ctx, row.Workspace, synced, func(t *tx) error {
		return appendEvents(ctx, t, row.Workspace, audit.Event{Kind: audit.Revealed, Call: row.ID, Server: row.Server, Tool: row.Tool, Actor: by})
	})
	if err != nil {
		return sealed.Bodies{}, during("note it in the audit trail", err)
	}
	return bodies, nil
}

// HasSealedBefore reports whether a call from before that time has sealed bodies.
func (s *Store) HasSealedBefore(ctx context.Context, before time.Time) (bool, error) {
	end := before.UnixMilli()
	has, err := readOne[bool](ctx, s, `SELECT EXISTS (SELECT 1 FROM sealed_bodies WHERE `+arrivedBefore+`)`, idsFrom(end), end)
	return has, during("look for old sealed bodies", err)
}

// SealedOver returns the time before which sealed bodies must go for the rest to fit in size, or zero.
func (s *Store) SealedOver(ctx context.Context, size int64) (before time.Time, err error) {
	id, err := readOne[string](ctx, s, `
		SELECT coalesce(max(id), '') FROM (
			SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM (SELECT id, length(box) AS size FROM sealed_bodies) sizes
		) totals WHERE total > $1`, size)
	if err != nil || id == "" {
		return before, during("measure the sealed bodies", err)
	}
	ms, err := idTime(id)
	return time.UnixMilli(ms + 1), err
}

// DeleteSealed deletes the sealed bodies of a few calls from before a time.
// Whoever calls it repeats that until it finds none, and that last time scrubs the table.
func (s *Store) DeleteSealed(ctx context.Context, before time.Time) (int, error) {
	var deleted int64
	end := before.UnixMilli()
	err := s.writeKeyless(ctx, synced, func(t *tx) error {
		return t.wiping(ctx, func() (err error) {
			deleted, err = t.affected(ctx, `DELETE FROM sealed_bodies WHERE id IN (SELECT id FROM sealed_bodies WHERE `+arrivedBefore+` ORDER BY id LIMIT $3)`,
				idsFrom(end), end, sealedBatch)
			return err
		})
	})
	if err != nil {
		return 0, during("delete sealed bodies", err)
	}
	if deleted == 0 {
		_, _ = s.scrub(ctx, "sealed_bodies") // else the database's own checkpoint or vacuum does it
	}
	return int(deleted), nil
}
