//go:build unix

package store

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

// inChild runs the test again in a process of its own, with childStore set.
func inChild(t *testing.T, location string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childStore+"="+location)
	return cmd
}

const childStore = "DECKLOG_TEST_CHILD_STORE"

func TestTwelveProcessesStartTogether(t *testing.T) {
	if location := os.Getenv(childStore); location != "" {
		s := open(t, location)
		for range 5 {
			insert(t, s, rowAt(epoch))
			storedIDs(t, s)
		}
		return
	}
	location, results := storetest.SQLite(t), make(chan string)
	for range 12 {
		go func() {
			out, err := inChild(t, location).CombinedOutput()
			if err == nil {
				results <- ""
			} else {
				results <- err.Error() + "\n" + string(out)
			}
		}()
	}
	for range 12 {
		if failure := <-results; failure != "" {
			t.Error(failure)
		}
	}
	if got := len(storedIDs(t, open(t, location))); got != 60 {
		t.Errorf("got %d rows, want 60", got)
	}
}

func TestFilesArePrivateWhateverTheirName(t *testing.T) {
	location := filepath.Join(t.TempDir(), "new folder", "50% #1?.db")
	insert(t, open(t, location), rowAt(epoch))
	for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
		if file, err := os.Stat(location + suffix); err != nil || file.Mode() != 0o600 {
			t.Errorf("%q: got %v, %v", suffix, file, err)
		}
	}
}

func TestSQLiteSyncsWhenAsked(t *testing.T) {
	s, ctx := open(t, storetest.SQLite(t)), t.Context()
	const normal, full, incremental = 1, 2, 2
	for _, d := range []durability{synced, unsynced, synced, synced, unsynced} {
		var level, vacuum int
		var mode string
		err := s.write(ctx, d, func(tx *tx) error {
			return tx.QueryRowContext(ctx, `SELECT * FROM pragma_synchronous, pragma_auto_vacuum, pragma_journal_mode`).Scan(&level, &vacuum, &mode)
		})
		if want := map[durability]int{synced: full, unsynced: normal}[d]; err != nil || level != want || vacuum != incremental || mode != "wal" {
			t.Errorf("got level %d, vacuum %d, mode %s, %v; want level %d", level, vacuum, mode, err, want)
		}
	}
}

func TestDamagedFileIsNamedAndTriedAgain(t *testing.T) {
	location, text := storetest.SQLite(t), strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(location, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s := open(t, location)
	if err := s.Ready(t.Context()); err == nil || !strings.Contains(err.Error(), location) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if now, _ := os.ReadFile(location); string(now) != text {
		t.Error("the file was changed")
	}
	if err := os.Remove(location); err != nil {
		t.Fatal(err)
	}
	insert(t, s, rowAt(epoch))
}

func TestReadOnlyFolderStillReads(t *testing.T) {
	location := os.Getenv(childStore)
	if location == "" {
		dir, err := os.MkdirTemp("", "decklog-read-only-")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		location = filepath.Join(dir, "decklog.db")
		s := open(t, location)
		insert(t, s, rowAt(epoch))
		s.Close()
		defer os.Chmod(dir, 0o700) //nolint:errcheck // only so that it can be removed
		if os.Chmod(location, 0o444) != nil || os.Chmod(dir, 0o555) != nil {
			t.Fatal("cannot change modes")
		}
		if out, err := inChild(t, location).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if os.Geteuid() == 0 { // root can write anywhere
		if err := syscall.Setuid(65534); err != nil {
			t.Skip(err)
		}
	}
	s := open(t, location)
	if err := s.InsertCalls(t.Context(), "default", []*calllog.Row{rowAt(epoch)}); err == nil {
		t.Error("a write succeeded")
	}
	if len(storedIDs(t, s)) != 1 {
		t.Error("the row is missing")
	}
}

func TestARestoredCopyGetsItsWriteAheadLogBack(t *testing.T) {
	original, restored := storetest.SQLite(t), filepath.Join(t.TempDir(), "copy.db")
	insert(t, open(t, original), rowAt(epoch))
	db, err := sql.Open("sqlite", original)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), `VACUUM INTO ?`, restored); err != nil {
		t.Fatal(err)
	}
	insert(t, open(t, restored), rowAt(epoch))
	if _, err := os.Stat(restored + "-wal"); err != nil {
		t.Error(err)
	}
}

func TestADamagedFileIsCalledDamaged(t *testing.T) {
	location := storetest.SQLite(t)
	s := open(t, location)
	insert(t, s, rowAt(epoch))
	s.Close()
	file, err := os.ReadFile(location)
	if err == nil {
		const page = 8192
		err = os.WriteFile(location, append(file[:page], strings.Repeat("\xa5", len(file)-page)...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := open(t, location).Ready(t.Context()); !isDamage(err) {
		t.Errorf("got %v", err)
	}
}
