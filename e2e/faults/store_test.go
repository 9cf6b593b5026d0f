//go:build linux

package faults

import (
	"bytes"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

// awaitOutage waits until changes are refused while reads pass, and sees that
// no change then reaches the server.
func (r *run) awaitOutage() {
	r.t.Helper()
	r.await(3, refused)
	before := len(r.noted("changes"))
	r.await(50, outcome{kind: read})
	if ran := len(r.noted("changes")) - before; ran > 0 {
		r.t.Errorf("%d changes ran while the store was down", ran)
	}
}

// lockDatabase holds the write lock, as a forgotten sqlite3 shell would.
func (r *run) lockDatabase() (unlock func()) {
	db, err := sql.Open("sqlite", "file:"+r.Path("decklog.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	ok(r.t, err)
	tx, err := db.Begin()
	ok(r.t, err)
	return func() { ok(r.t, errors.Join(tx.Rollback(), db.Close())) }
}

func TestLockedDatabase(t *testing.T) {
	slow(t)
	t.Parallel()
	eachDoor(t, func(t *testing.T, open opener) {
		r := newRun(t, setup{})
		d := r.enter(open)
		stop := r.load(d, mixed, 5*time.Millisecond)
		r.awaitHealth()
		unlock := r.lockDatabase()
		r.await(1, outcome{gated, refused.code})
		r.awaitOutage()
		unlock()
		r.awaitHealth()
		stop()
		d.kill()
		r.check()
	})
}

// The operator's remedy is to stop decklog and put a backup in the file's place.
func TestUnusableDatabase(t *testing.T) {
	t.Parallel()
	const page, writeVersion = 8192, 18
	for name, spoil := range map[string]func(file []byte) []byte{
		// Unlike a file's mode, a later format's write version also stops root.
		"read-only":      func(file []byte) []byte { file[writeVersion] = 3; return file },
		"not a database": func(file []byte) []byte { copy(file, "some other file's beginning"); return file },
		"cut short":      func(file []byte) []byte { return file[:page+page/2] },
		"damaged pages": func(file []byte) []byte {
			return append(file[:page], bytes.Repeat([]byte{0xA5}, len(file)-page)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachDoor(t, func(t *testing.T, open opener) {
				r := newRun(t, setup{config: "auth: none"}) // a gateway that starts now can read no keys
				r.work(open)
				r.Run("logs") // the last process to close the file folds the write-ahead log into it
				backup, err := os.ReadFile(r.Path("decklog.db"))
				ok(t, err)
				r.replaceDatabase(spoil(slices.Clone(backup)))

				d := r.enter(open)
				stop := r.load(d, mixed, 5*time.Millisecond)
				r.awaitOutage()
				d.kill()
				stop()

				r.replaceDatabase(backup)
				r.work(open)
				r.check()
			})
		})
	}
}

func (r *run) replaceDatabase(file []byte) {
	for _, name := range []string{"decklog.db-wal", "decklog.db-shm"} {
		if err := os.Remove(r.Path(name)); !errors.Is(err, fs.ErrNotExist) {
			ok(r.t, err)
		}
	}
	ok(r.t, os.WriteFile(r.Path("decklog.db"), file, 0o600))
}
