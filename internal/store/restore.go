package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

// ErrNotEmpty means that a restore would mix two stores.
var ErrNotEmpty = errors.New("the store is not empty")

// Restored is what a restore did.
type Restored struct {
	Contents
	Voided int // approvals
	Trails []RestoredTrail
}

// RestoredTrail is how a workspace's trail stands to what the home remembers.
type RestoredTrail struct {
	Workspace string
	Checked   bool   // the home had a checkpoint or a head of it
	Break     string // it lasts until a person acknowledges it
}

// Restore fills an empty store from a backup, all or nothing. In every workspace,
// or else in the one given, it voids the open approvals and notes itself in the
// trail. It needs KeepCheckpointsIn, and TrustKey if the backup's key is at hand.
func (s *Store) Restore(ctx context.Context, b *Backup, workspace, by string) (r Restored, err error) {
	err = s.writeKeyless(ctx, synced, func(t *tx) error {
		if err := makeRoom(ctx, t, b.LastSeq); err != nil {
			return err
		}
		if r.Contents, err = loadTables(ctx, t, b); err != nil {
			return err
		}
		if b.Signer != "" { // an older store noted no key file, and must not take just any
			if _, err := t.ExecContext(ctx, `INSERT INTO key_file (fingerprint) VALUES ($1) ON CONFLICT DO NOTHING`, b.Signer); err != nil {
				return err
			}
		}
		if err := t.QueryRowContext(ctx, `SELECT count(*) FROM approvals WHERE `+isOpen).Scan(&r.Voided); err != nil {
			return err
		}
		workspaces, err := listWorkspaces(ctx, t)
		if err != nil {
			return err
		}
		if len(workspaces) == 0 {
			workspaces = []string{workspace}
		}
		for _, workspace := range workspaces {
			trail, err := s.noteRestore(ctx, t, b, workspace, by)
			if err != nil {
				return err
			}
			r.Trails = append(r.Trails, trail)
		}
		return nil
	})
	if err != nil {
		return Restored{}, err
	}
	for _, trail := range r.Trails {
		s.SignLater(trail.Workspace)
	}
	return r, nil
}

func listWorkspaces(ctx context.Context, t *tx) ([]string, error) {
	return queryAll(ctx, t, scanOne[string], `SELECT workspace FROM audit_heads UNION SELECT workspace FROM approvals ORDER BY 1`)
}

// makeRoom keeps other writers out of an empty store, and has new calls follow the backup's.
func makeRoom(ctx context.Context, t *tx, lastSeq int64) error {
	for _, table := range slices.Sorted(maps.Keys(backupTables)) {
		var err error
		if t.dialect == postgres {
			_, err = t.ExecContext(ctx, `LOCK TABLE `+table+` IN EXCLUSIVE MODE`)
		}
		var used bool
		if err == nil && backupTables[table] == carried {
			err = t.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+table+`)`).Scan(&used)
		}
		if err != nil {
			return err
		}
		if used {
			return ErrNotEmpty
		}
	}
	if t.dialect == sqlite {
		if _, err := t.ExecContext(ctx, `DELETE FROM sqlite_sequence WHERE name = 'calls'`); err != nil {
			return err
		}
	}
	_, err := t.ExecContext(ctx, t.pick(
		`INSERT INTO sqlite_sequence (name, seq) VALUES ('calls', $1)`,
		`SELECT setval(pg_get_serial_sequence('calls', 'seq'), greatest($1::bigint, 1))`), lastSeq)
	return err
}

func loadTables(ctx context.Context, t *tx, b *Backup) (Contents, error) {
	contents := Contents{}
	for ctx.Err() == nil {
		frame, err := b.nextFrame()
		if err == io.EOF { //nolint:errorlint // only a bare EOF is the end
			return contents, nil
		} else if err != nil {
			return nil, err
		}
		u := unpacker{bytes: frame, text: string(frame)}
		table, columns := u.nextText(), nextList[string](&u)
		rows, err := loadRows(ctx, t, table, columns, &u)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", table, err)
		}
		contents[table] += rows
	}
	return nil, ctx.Err()
}

// loadRows puts no name into SQL that the schema lacks. A column that an older backup lacks gets its default.
func loadRows(ctx context.Context, t *tx, table string, columns []string, u *unpacker) (rows int, err error) {
	fate, known := backupTables[table]
	if !known || fate == left {
		return 0, errNewerBackup
	}
	types, err := columnTypes(ctx, t, table)
	if err != nil {
		return 0, err
	}
	if len(columns) == 0 || slices.ContainsFunc(columns, func(c string) bool { return types[c] == "" }) {
		return 0, errNewerBackup
	}
	var values []any
	for ; u.at < len(u.bytes) && !u.damaged; rows++ {
		for _, c := range columns {
			values = append(values, u.nextValue(types[c]))
		}
	}
	if u.damaged {
		return 0, errAltered
	}
	if fate == replaced {
		if _, err := t.ExecContext(ctx, `DELETE FROM `+table); err != nil {
			return 0, err
		}
	}
	bulk := bulkTable{target: table + " (" + quotedColumns(columns) + ")" + t.pick("", " OVERRIDING SYSTEM VALUE"), types: make([]string, len(columns)), onConflict: skipTaken}
	inserted, err := bulk.insert(ctx, t, values)
	if err == nil && inserted != int64(rows) {
		err = fmt.Errorf("the store took only %d of %d rows", inserted, rows)
	}
	return rows, err
}

// noteRestore holds the trail to what the home remembers, of this store and of the one
// that the backup is from, before the new entries can hide where it ended.
func (s *Store) noteRestore(ctx context.Context, t *tx, b *Backup, workspace, by string) (RestoredTrail, error) {
	trail := RestoredTrail{Workspace: workspace}
	if err := lockChain(ctx, t, workspace); err != nil {
		return trail, err
	}
	st, err := s.standing(ctx, t, workspace)
	if err != nil {
		return trail, err
	}
	trail.Checked, trail.Break = st.kept.Head.Size > 0, st.problem()
	if s.anchors.keys != nil { // or else this home's own database is not the backup's
		source := audit.KeepOf(s.anchors.home, cmp.Or(b.Store, s.anchors.home.Database()), workspace)
		noted, headErr := source.Head()
		kept, _, err := source.Load()
		if err := errors.Join(headErr, err); err != nil {
			return trail, err
		}
		for _, head := range []audit.Head{noted, kept.Head} {
			if head.Size > 0 && kept.Epoch >= st.newest.Epoch && trail.Break == "" {
				trail.Checked = true
				if trail.Break, err = lost(ctx, t, workspace, head); err != nil {
					return trail, err
				}
			}
		}
	}
	event := audit.Event{Kind: audit.Restored, Actor: by, Subject: fmt.Sprintf("backup %x of %s", b.sum[:8], b.Taken.Format(time.RFC3339)), Reason: trail.Break}
	if err := appendEvents(ctx, t, workspace, event); err != nil {
		return trail, err
	}
	if err := voidApprovals(ctx, t, workspace, "the store was restored from a backup"); err != nil {
		return trail, err
	}
	_, err = s.settle(ctx, t, workspace, trail.Break, st.newest.Epoch)
	return trail, err
}
