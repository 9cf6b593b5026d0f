package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// selection is a filter with what only the store knows. Lists show a key's
// name, so Key may be one, and a key that was rotated shares it with the next.
type selection struct {
	calllog.Filter
	namedKeys []string // the keys and people whose name is Key, and its digest if it is stored as one
}

func (s *Store) selectionOf(ctx context.Context, f calllog.Filter) (sel selection, err error) {
	if f.Workspace == "" {
		return sel, errNoWorkspace
	}
	sel.Filter = f
	sel.Record, sel.Project = redact.TypedRecord(f.Record), redact.TypedProject(f.Project)
	if f.Key != "" {
		if keys := s.anchors.keys; keys != nil {
			if stored := keys.StorableName(f.Key); stored != f.Key {
				sel.namedKeys = append(sel.namedKeys, stored)
			}
		}
		// Compared here, since PostgreSQL refuses some text that people can type.
		_, err = readAll(ctx, s, func(rows *sql.Rows) (none struct{}, err error) {
			var id, name string
			if err = rows.Scan(&id, &name); name == f.Key {
				sel.namedKeys = append(sel.namedKeys, id)
			}
			return none, err
		}, `SELECT id, name FROM api_keys WHERE workspace = $1 UNION ALL SELECT subject, name FROM people WHERE workspace = $1`, f.Workspace)
	}
	return sel, err
}

func (s selection) match(r *calllog.Row) bool {
	if slices.Contains(s.namedKeys, r.KeyID) {
		s.Key = r.KeyID
	}
	return s.Match(r)
}
