package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/home"
)

// Contents counts the rows of each table in a backup.
type Contents map[string]int

// Calls is the number of calls.
func (c Contents) Calls() int { return c["calls"] }

// Entries is the number of audit entries.
func (c Contents) Entries() int { return c["audit_entries"] }

// BackUp writes the store as it is at one moment, and holds up no writer. The
// file is authenticated with key, unless that is nil, and holds keyFile, if any.
func (s *Store) BackUp(ctx context.Context, w io.Writer, key *home.Key, keyFile []byte) (Contents, error) {
	m, contents := Manifest{Taken: time.Now().UTC(), KeyFile: keyFile}, Contents{}
	if s.id != s.anchors.home.Database() {
		m.Store = s.id
	}
	if key != nil {
		m.Signer = key.Fingerprint()
	}
	return contents, writeBackup(w, key, func(frame func([]byte) error) error {
		return s.snapshot(ctx, func(t *tx) error {
			if err := refuseNewerSchema(ctx, t); err != nil {
				return err
			}
			err := t.QueryRowContext(ctx, t.pick(
				`SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'calls'`,
				`SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('calls', 'seq')::regclass), 0)`)).Scan(&m.LastSeq)
			if err != nil {
				return err
			}
			manifest, err := json.Marshal(m)
			if err == nil {
				err = frame(manifest)
			}
			for _, table := range slices.Sorted(maps.Keys(backupTables)) {
				if err == nil && backupTables[table] != left {
					contents[table], err = dumpTable(ctx, t, table, frame)
				}
			}
			return err
		})
	})
}

// snapshot is a read, of any length, whose statements all see the same moment.
func (s *Store) snapshot(ctx context.Context, do func(*tx) error) error {
	if err := s.Usable(ctx); err != nil {
		return err
	}
	if s.dialect == sqlite {
		return s.read(ctx, do)
	}
	return s.db.alone(ctx, func(db *sql.DB) error {
		return transact(ctx, db.BeginTx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(q querier) error {
			if _, err := q.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
				return err
			}
			return do(&tx{querier: q, dialect: s.dialect})
		})
	})
}

// refuseNewerSchema keeps a backup from lacking a table that this binary has not heard of.
func refuseNewerSchema(ctx context.Context, t *tx) error {
	versions, err := queryAll(ctx, t, scanOne[int64], `SELECT version_id FROM `+versionTable+` WHERE version_id > 0`)
	for _, version := range versions {
		if known, _ := fs.Glob(migrations, fmt.Sprintf("migrations/%s/%03d_*.sql", t.dialect, version)); len(known) == 0 {
			return errors.New("a newer decklog has used this store, and only that one can back up all of it")
		}
	}
	return err
}

// columnTypes returns the columns of a table that a backup holds, with the driver's names for their types.
func columnTypes(ctx context.Context, t *tx, table string) (map[string]string, error) {
	rows, err := t.QueryContext(ctx, `SELECT * FROM `+table+` LIMIT 0`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	types := map[string]string{}
	for _, c := range columns {
		if !slices.Contains(fillerColumns, c.Name()) {
			types[c.Name()] = c.DatabaseTypeName()
		}
	}
	return types, errors.Join(err, rows.Err())
}

func quotedColumns(columns []string) string { return `"` + strings.Join(columns, `", "`) + `"` }

func dumpTable(ctx context.Context, t *tx, table string, frame func([]byte) error) (count int, err error) {
	defer func() { err = during(table, err) }()
	types, err := columnTypes(ctx, t, table)
	if err != nil {
		return 0, err
	}
	columns := slices.Sorted(maps.Keys(types))
	rows, err := t.QueryContext(ctx, `SELECT `+quotedColumns(columns)+` FROM `+table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	values, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	packed := packList(packText(nil, table), columns)
	heading := len(packed)
	for ; rows.Next(); count++ {
		if len(packed) >= frameTarget {
			if err := errors.Join(ctx.Err(), frame(packed)); err != nil {
				return 0, err
			}
			packed = packed[:heading]
		}
		err := rows.Scan(into...)
		for i := 0; i < len(values) && err == nil; i++ {
			packed, err = packValue(packed, values[i])
		}
		if err != nil {
			return 0, err
		}
	}
	if err := rows.Err(); err != nil || count == 0 {
		return 0, err
	}
	return count, frame(packed)
}
