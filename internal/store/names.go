package store

import (
	"context"
	"database/sql"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
)

// ServerName returns the naming of a command or URL, which is the zero value if it has none.
func (s *Store) ServerName(ctx context.Context, origin audit.Digest) (admission.Naming, error) {
	n, err := fetch(ctx, s, func(t *tx) (admission.Naming, error) { return namingOf(ctx, t, origin) })
	return n, during("read a server's name", err)
}

// NameServer names a command or URL, unless it has a name that stays, and
// returns the naming that holds.
func (s *Store) NameServer(ctx context.Context, origin audit.Digest, n admission.Naming) (kept admission.Naming, err error) {
	err = s.write(ctx, synced, func(t *tx) error {
		_, err := t.ExecContext(ctx, `
			INSERT INTO server_names (origin, name, provisional) VALUES ($1, $2, $3)
			ON CONFLICT (origin) DO UPDATE SET name = excluded.name, provisional = excluded.provisional
			WHERE server_names.provisional AND NOT excluded.provisional`, origin, n.Name, n.Provisional)
		if err == nil {
			kept, err = namingOf(ctx, t, origin)
		}
		return err
	})
	return kept, during("name a server", err)
}

func namingOf(ctx context.Context, t *tx, origin audit.Digest) (admission.Naming, error) {
	scan := func(rows *sql.Rows) (n admission.Naming, err error) {
		err = rows.Scan(&n.Name, &n.Provisional)
		return n, err
	}
	return queryFirst(ctx, t, scan, nil, `SELECT name, provisional FROM server_names WHERE origin = $1`, origin)
}
