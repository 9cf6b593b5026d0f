//go:build unix

package store

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"testing"

	driver "modernc.org/sqlite"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/store/storetest"
)

// watchedFile is a store in use, and another connection, as an operator's shell would have.
type watchedFile struct {
	*testing.T
	store      *Store
	shell      *sql.DB
	path, copy string
}

func newWatchedFile(t *testing.T) watchedFile {
	f := watchedFile{T: t, path: storetest.SQLite(t), copy: storetest.SQLite(t)}
	f.store = open(t, f.path)
	f.ok(f.append())
	var err error
	f.shell, err = sql.Open("sqlite", f.path)
	f.ok(err)
	t.Cleanup(func() { f.shell.Close() })
	return f
}

func (f watchedFile) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f watchedFile) append() error {
	return storetest.Append(f.Context(), f.store, "default", audit.Event{Kind: audit.Paused})
}

func (f watchedFile) sql(statement string, args ...any) {
	f.Helper()
	_, err := f.shell.Exec(statement, args...)
	f.ok(err)
}

func (f watchedFile) checkpoint() { f.sql(`PRAGMA wal_checkpoint(TRUNCATE)`) }

// cp is a process of its own, since closing the file here would drop our locks.
func (f watchedFile) cp(from, to string) { f.ok(exec.Command("cp", from, to).Run()) }

func TestASwappedFileTakesNoCommit(t *testing.T) {
	for name, swap := range map[string]func(watchedFile){
		"deleted":         func(f watchedFile) { f.ok(os.Remove(f.path)) },
		"its log deleted": func(f watchedFile) { f.ok(os.Remove(f.path + "-wal")) },
		"emptied":         func(f watchedFile) { f.ok(os.Truncate(f.path, 0)) },
		"renamed over": func(f watchedFile) {
			f.cp(f.path, f.copy)
			f.ok(os.Rename(f.copy, f.path))
		},
		"a vacuumed backup copied over": func(f watchedFile) {
			f.sql(`VACUUM INTO ?`, f.copy)
			f.cp(f.copy, f.path)
		},
		"an older copy copied over": func(f watchedFile) {
			f.cp(f.path, f.copy)
			f.checkpoint()
			f.ok(f.append())
			f.cp(f.copy, f.path)
		},
		"another store copied over": func(f watchedFile) {
			other := newWatchedFile(f.T)
			other.ok(other.append())
			other.checkpoint()
			f.cp(other.path, f.path)
		},
		"restored through SQLite": func(f watchedFile) {
			f.sql(`VACUUM INTO ?`, f.copy)
			f.ok(f.append())
			conn, err := f.shell.Conn(f.Context())
			f.ok(err)
			defer conn.Close()
			f.ok(conn.Raw(func(c any) error {
				restore, err := c.(interface {
					NewRestore(string) (*driver.Backup, error)
				}).NewRestore(f.copy)
				f.ok(err)
				_, err = restore.Step(-1)
				return errors.Join(err, restore.Finish())
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newWatchedFile(t)
			swap(f)
			_, readErr := f.store.Paused(t.Context(), "default", "")
			if name == "restored through SQLite" { // what it reads is true until a write notices
				readErr = f.append()
			}
			for _, err := range []error{readErr, f.append(), f.store.Writable(t.Context())} {
				if !admission.IsHalt(err) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestUpkeepIsNotTakenForASwap(t *testing.T) {
	f := newWatchedFile(t)
	for _, upkeep := range []func(){
		f.checkpoint,
		func() { f.ok(exec.Command("touch", f.path).Run()) },
		func() { f.sql(`CREATE TABLE of_a_newer_binary (x)`); f.checkpoint() },
		func() { f.sql(`VACUUM`); f.checkpoint() },
		func() { f.sql(`VACUUM INTO ?`, f.copy) },
		func() { f.ok(errors.Join(os.Rename(f.path, f.copy), os.Rename(f.copy, f.path))) },
	} {
		upkeep()
		f.ok(f.append())
	}
}

// If looking at the file dropped our locks, the last other process to close
// it would take the log for abandoned, and delete it.
func TestWatchingKeepsOurLocks(t *testing.T) {
	if location := os.Getenv(childStore); location != "" {
		insert(t, open(t, location), rowAt(epoch))
		return
	}
	f := newWatchedFile(t)
	f.checkpoint()
	f.ok(f.append())
	if holder := lockHolder(f.path); holder != "" {
		t.Errorf("the lock is said to be held by %s", holder)
	}
	if out, err := inChild(t, f.path).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	f.ok(f.append())
}
