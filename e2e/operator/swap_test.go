//go:build unix

// Package operator tests the real binary as whoever runs it sees it: as a service,
// with tenants, reloads, alerts and traces, and with files lost, replaced or locked.
package operator

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/decklog/decklog/e2e/rig"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a home, and a server that notes its changes outside it.
type site struct {
	*testing.T
	*rig.Home
	outside string
}

func newSite(t *testing.T, config string) site {
	outside := t.TempDir()
	dir := filepath.Join(outside, "home")
	ok(t, os.Mkdir(dir, 0o700))
	return site{t, rig.NewHomeIn(t, dir, config), outside}
}

func (s site) aside(name string) string { return filepath.Join(s.outside, name) }

func (s site) wrap() *rig.Wrapper { return s.Wrap(s.Puppet("-changes", s.aside("changes"))...) }

func (s site) wantChange(w *rig.Wrapper) {
	s.Helper()
	if a := w.Call("change", `{"mark":"allowed"}`); !a.OK() {
		s.Fatalf("a change: %+v", a)
	}
}

// wantOnlyReads ends w, which must refuse a change, pass a read, and say why.
func (s site) wantOnlyReads(w *rig.Wrapper, why string) {
	s.Helper()
	if a := w.Call("change", `{"mark":"refused"}`); a.Code() != "audit_unavailable" {
		s.Errorf("a change: %+v", a)
	}
	if a := w.Call("echo", `{"mark":"read"}`); !a.OK() {
		s.Errorf("a read: %+v", a)
	}
	if status := w.Close(); status != 0 || !strings.Contains(w.Stderr.String(), why) {
		s.Errorf("status %d, and no %q in: %s", status, why, &w.Stderr)
	}
	if changes, _ := os.ReadFile(s.aside("changes")); strings.Contains(string(changes), "refused") {
		s.Error("the change ran")
	}
}

// wantRecovered sees that a new wrapper works, and that the read has its row.
func (s site) wantRecovered() {
	s.Helper()
	w := s.wrap()
	s.wantChange(w)
	w.Close()
	if rows := s.Rows(); !slices.ContainsFunc(rows, func(r rig.Row) bool { return r.Mark() == "read" }) {
		s.Errorf("the read has no row: %+v", rows)
	}
	if !slices.ContainsFunc(s.Trail(), func(e rig.Entry) bool { return e.Kind == "intent" }) {
		s.Error("the change has no intent")
	}
}

// fails runs a command that must fail, and returns all that it printed.
func (s site) fails(args ...string) string {
	s.Helper()
	out, err := s.Command(args...).CombinedOutput()
	if err == nil {
		s.Errorf("%v succeeded: %s", args, out)
	}
	return string(out)
}

func (s site) backUp() {
	db, err := sql.Open("sqlite", s.Path("decklog.db")+"?_pragma=busy_timeout(60000)")
	ok(s, err)
	_, err = db.Exec(`VACUUM INTO ?`, s.aside("backup.db"))
	ok(s, errors.Join(err, db.Close()))
}

func (s site) copyBackup(to string) {
	backup, err := os.ReadFile(s.aside("backup.db"))
	ok(s, errors.Join(err, os.WriteFile(to, backup, 0o600)))
}

func (s site) deleteLog() {
	ok(s, errors.Join(os.RemoveAll(s.Path("decklog.db-wal")), os.RemoveAll(s.Path("decklog.db-shm"))))
}

func TestChangesStopWhenTheStoreIsSwappedUnderAWrapper(t *testing.T) {
	t.Parallel()
	const gone, replaced = "was deleted or moved while in use. Stop every", "was replaced while in use. Stop every"
	restart := func(site) {}
	restore := func(s site) { s.deleteLog(); s.copyBackup(s.Path("decklog.db")) }
	for name, c := range map[string]struct {
		swap, remedy func(site)
		why          string
	}{
		"home deleted": {func(s site) { ok(s, os.Rename(s.Dir, s.aside("old"))); ok(s, os.RemoveAll(s.aside("old"))) }, restart, gone},
		"home moved": {func(s site) { ok(s, os.Rename(s.Dir, s.aside("old"))) }, func(s site) {
			files, _ := filepath.Glob(s.aside("old/[dk]*"))
			for _, file := range files {
				ok(s, os.Rename(file, s.Path(filepath.Base(file))))
			}
		}, gone},
		"home recreated": {func(s site) { ok(s, os.Rename(s.Dir, s.aside("old"))); s.WithStore() }, restart, replaced},
		"backup renamed over": {func(s site) {
			s.copyBackup(s.aside("next.db"))
			ok(s, os.Rename(s.aside("next.db"), s.Path("decklog.db")))
		}, restore, replaced},
		"backup copied over":           {func(s site) { s.copyBackup(s.Path("decklog.db")) }, restore, replaced},
		"backup restored with no stop": {restore, restart, replaced},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "")
			w := s.wrap()
			s.wantChange(w)
			s.backUp()
			c.swap(s)
			s.wantOnlyReads(w, c.why)
			c.remedy(s)
			s.wantRecovered()
		})
	}
}

func TestAMovedDatabaseComesBackWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	w := s.wrap()
	s.wantChange(w) // which only the write-ahead log holds
	ok(t, os.Rename(s.Path("decklog.db"), s.aside("moved.db")))
	s.wantOnlyReads(w, "was deleted or moved")
	if said := s.fails("logs"); !strings.Contains(said, "there is no store at ") {
		t.Errorf("logs said: %s", said)
	}

	w = s.wrap() // as a client does by itself
	w.Close()
	logs, _ := filepath.Glob(s.Path("decklog.db-wal.*"))
	if len(logs) != 1 || !strings.Contains(w.Stderr.String(), "so a new one begins") {
		t.Fatalf("kept %v, and said: %s", logs, &w.Stderr)
	}
	ok(t, errors.Join(os.Rename(s.aside("moved.db"), s.Path("decklog.db")), os.Rename(logs[0], s.Path("decklog.db-wal"))))
	s.follow(s.fails("audit", "verify")) // what the new store recorded is gone
	if !slices.ContainsFunc(s.Trail(), func(e rig.Entry) bool { return e.Kind == "intent" }) {
		t.Error("the change's intent is lost")
	}
}
