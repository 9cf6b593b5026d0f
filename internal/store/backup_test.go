package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

func (n *node) tables() []string {
	tables, err := readAll(n.t.Context(), n.Store, scanOne[string], n.dialect.pick(
		`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'`,
		`SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`))
	n.check(err)
	return slices.Sorted(slices.Values(tables))
}

func (n *node) columns(table string) map[string]string {
	types, err := fetch(n.t.Context(), n.Store, func(t *tx) (map[string]string, error) { return columnTypes(n.t.Context(), t, table) })
	n.check(err)
	return types
}

func TestBackupKnowsEveryTable(t *testing.T) {
	portable := []string{"INTEGER", "BIGINT", "TEXT", "BLOB", "INT4", "INT8", "BOOL", "BYTEA"}
	reference := newNode(t, storetest.SQLite(t))
	eachNode(t, func(t *testing.T, n *node) {
		for _, table := range n.tables() {
			fate, listed := backupTables[table]
			if !listed {
				t.Errorf("add %s to backupTables, as carried or left", table)
			}
			if fate == left {
				continue
			}
			columns := n.columns(table)
			if got, want := slices.Sorted(maps.Keys(columns)), slices.Sorted(maps.Keys(reference.columns(table))); !slices.Equal(got, want) {
				t.Errorf("%s has the columns %v, but %v on SQLite", table, got, want)
			}
			for column, kind := range columns {
				if !slices.Contains(portable, kind) {
					t.Errorf("a backup cannot hold %s.%s, a %s", table, column, kind)
				}
			}
			if fate == carried && n.count(table) > 0 {
				t.Errorf("a new store has rows in %s, so list it as replaced", table)
			}
		}
		if len(n.tables()) < len(backupTables) {
			t.Error("backupTables names a table that the schema lacks")
		}
	})
}

func (n *node) backup(key *home.Key) []byte {
	var file bytes.Buffer
	_, err := n.BackUp(n.t.Context(), &file, key, nil)
	n.check(err)
	return file.Bytes()
}

func (n *node) restore(file []byte) (Restored, error) {
	b, err := OpenBackup(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return Restored{}, err
	}
	return n.Restore(n.t.Context(), b, "w", "ops")
}

func homed(t testing.TB, location string) *node {
	n := newNode(t, location)
	n.KeepCheckpointsIn(home.Home{Dir: t.TempDir()}, func(string, string) {})
	return n
}

func (n *node) dump(table string) (frames string) {
	n.check(n.read(n.t.Context(), func(t *tx) error {
		_, err := dumpTable(n.t.Context(), t, table, func(frame []byte) error {
			frames += string(frame)
			return nil
		})
		return err
	}))
	return frames
}

// Each empty table gets a made-up row, so that one added later is tried too.
func TestEveryTableGoesToPostgreSQLAndBack(t *testing.T) {
	a, b, c := homed(t, storetest.SQLite(t)), homed(t, storetest.Postgres(t)), homed(t, storetest.SQLite(t))
	insert(t, a.Store, wordyLog(rand.New(rand.NewPCG(1, 2)), 600)...)
	a.execAll(`DELETE FROM calls WHERE seq > 590`) // the marks are now past the last row
	a.approved(proposal(`{}`))
	samples := map[string]string{"TEXT": `'é'`, "BLOB": `x''`, "INTEGER": "1", "BIGINT": "1"}
	for table, fate := range backupTables {
		if fate != left && a.count(table) == 0 {
			var columns, values []string
			for column, kind := range a.columns(table) {
				columns, values = append(columns, column), append(values, samples[kind])
			}
			a.execAll(fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, quotedColumns(columns), strings.Join(values, ",")))
		}
	}
	first, err := b.restore(a.backup(nil))
	b.check(err)
	_, err = c.restore(b.backup(nil))
	c.check(err)

	for table, fate := range backupTables {
		if fate != left && !slices.Contains([]string{"audit_entries", "audit_heads", "approvals"}, table) && a.dump(table) != c.dump(table) {
			t.Errorf("%s has changed", table)
		}
	}
	c.wantTrail("approval_opened ana", "approved bo", "restored ops", "expired", "restored ops")
	if first.Voided != 1 || first.Calls() != 590 || c.count(`approvals WHERE state = 'expired'`) != 1 {
		t.Errorf("the restore gave %+v", first)
	}
	for _, n := range []*node{b, c} {
		insert(t, n.Store, rowAt(epoch))
		if n.count(`calls WHERE seq > 600`) != 1 {
			t.Errorf("on %s a new call is behind the marks", n.dialect)
		}
		if _, err := n.restore(a.backup(nil)); !errors.Is(err, ErrNotEmpty) {
			t.Errorf("a second restore gave %v", err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestSnapshotSeesOneMomentAndHoldsUpNoWriter(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		n.check(n.snapshot(t.Context(), func(tx *tx) error {
			insert(t, n.Store, rowAt(epoch))
			calls, err := dumpTable(t.Context(), tx, "calls", func([]byte) error { return nil })
			if calls != 0 || n.count("calls") != 1 {
				t.Error("the snapshot has a later call")
			}
			return err
		}))
		full := errors.New("the disk is full")
		if _, err := n.BackUp(t.Context(), writerFunc(func([]byte) (int, error) { return 0, full }), nil, nil); !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
		n.execAll(`INSERT INTO ` + versionTable + ` (version_id, is_applied) VALUES (999, TRUE)`)
		if _, err := n.BackUp(t.Context(), io.Discard, nil, nil); err == nil {
			t.Error("a newer store was backed up in part")
		}
	})
}

func TestDamagedBackupLeavesTheStoreEmpty(t *testing.T) {
	key, err := home.Home{Dir: t.TempDir()}.Key("")
	source := homed(t, storetest.SQLite(t))
	source.check(err)
	insert(t, source.Store, fullRow())
	file := source.backup(&key)
	for i := range file {
		altered := slices.Clone(file)
		altered[i] ^= 1
		for _, bad := range [][]byte{file[:i], altered, append(slices.Clone(file), byte(i))} {
			b, err := OpenBackup(bytes.NewReader(bad), int64(len(bad)))
			if err == nil {
				_, err = b.Authenticate(key)
			}
			if err == nil {
				t.Fatalf("a change at byte %d of %d passed", i, len(file))
			}
		}
	}

	storetest.Each(t, func(t *testing.T, location string) {
		n := homed(t, location)
		for _, last := range []string{
			string(packList(packText(nil, "later"), []string{"id"})),
			string(packList(packText(nil, "calls"), []string{"later"})),
			source.dump("calls"), // a second time
			source.dump("calls")[:60],
		} {
			var bad bytes.Buffer
			n.check(writeBackup(&bad, nil, func(frame func([]byte) error) error {
				return errors.Join(frame([]byte(`{}`)), frame([]byte(source.dump("calls"))), frame([]byte(last)))
			}))
			if _, err := n.restore(bad.Bytes()); err == nil || n.count("calls") != 0 {
				t.Errorf("%q gave %v, and left %d calls", last, err, n.count("calls"))
			}
		}
		_, err := n.restore(file)
		n.check(err)
	})
}

// BenchmarkMove takes a million rows from SQLite to PostgreSQL and back, and reports the most heap in use.
func BenchmarkMove(b *testing.B) {
	const rows = 1_000_000
	from, traffic := homed(b, storetest.SQLite(b)), newTraffic(rows)
	for range rows / 1000 {
		insert(b, from.Store, traffic.batch(1000)...)
	}
	runtime.GC()
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		var most uint64
		for tick := time.Tick(50 * time.Millisecond); ; {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			most = max(most, stats.HeapInuse)
			select {
			case <-tick:
			case <-done:
				peak <- most
				return
			}
		}
	}()
	for b.Loop() {
		for _, to := range []*node{homed(b, storetest.Postgres(b)), homed(b, storetest.SQLite(b))} {
			file, err := os.Create(filepath.Join(b.TempDir(), "backup"))
			to.check(err)
			_, err = from.BackUp(b.Context(), file, nil, nil)
			to.check(err)
			size, err := file.Seek(0, io.SeekEnd)
			to.check(err)
			backup, err := OpenBackup(file, size)
			to.check(err)
			_, err = to.Restore(b.Context(), backup, "default", "ops")
			to.check(errors.Join(err, file.Close()))
			from = to
		}
	}
	close(done)
	b.ReportMetric(float64(<-peak)/1e6, "peak-heap-MB")
	if from.count("calls") != rows {
		b.Error("rows are missing")
	}
}
