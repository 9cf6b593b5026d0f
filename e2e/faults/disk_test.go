//go:build linux

package faults

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// rowsInMemory is how many rows a process holds when nothing else can.
const rowsInMemory = 5000

// disk is a folder whose room can be taken from a process, and given back.
type disk struct {
	dir  string
	fill func(pid int) (free func())
}

func eachDisk(t *testing.T, test func(*testing.T, disk, opener)) {
	for name, newDisk := range map[string]func(*testing.T) disk{"tmpfs": smallTmpfs, "file size limit": limitedFiles} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachDoor(t, func(t *testing.T, open opener) { test(t, newDisk(t), open) })
		})
	}
}

func smallTmpfs(t *testing.T) disk {
	needLong(t)
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=48m"); err != nil {
		t.Skipf("no tmpfs can be mounted (%v); the file size limit stands in for it", err)
	}
	t.Cleanup(func() { ok(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return disk{dir, func(int) func() {
		ballast, err := os.Create(filepath.Join(dir, "ballast"))
		ok(t, err)
		// It goes on taking what a stored segment gives back.
		freed, done := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(done)
			for block := make([]byte, 1<<20); ; {
				if _, err := ballast.Write(block); errors.Is(err, syscall.ENOSPC) {
					time.Sleep(time.Millisecond)
				}
				select {
				case <-freed:
					return
				default:
				}
			}
		}()
		return func() {
			close(freed)
			<-done
			ok(t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
		}
	}}
}

// limitedFiles needs no privilege. The server, which runs already, is spared.
func limitedFiles(t *testing.T) disk {
	return disk{t.TempDir(), func(pid int) func() {
		var usual unix.Rlimit
		ok(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
		ok(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100, Max: usual.Max}, nil)) // less than a row
		return func() { ok(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil)) }
	}}
}

var refused = outcome{change, "audit_unavailable"}

func TestFullDiskRefusesChangesAndThenReads(t *testing.T) {
	slow(t)
	t.Parallel()
	eachDisk(t, func(t *testing.T, disk disk, open opener) {
		r := newRun(t, setup{dir: disk.dir})
		d := r.enter(open)
		stop := r.load(d, mixed, time.Millisecond)
		r.awaitHealth()

		free := disk.fill(d.pid())
		r.await(10, refused)
		stopReads := r.load(d, reads, 0)
		r.await(rowsInMemory/10, outcome{kind: read})
		r.await(100, outcome{read, "audit_unavailable"})
		stopReads()
		free()

		r.awaitHealth()
		stop()
		r.countLost(d.stop())
		r.check()
		t.Log(new(totals).add(r))
		for _, row := range rig.Lines[rig.Row](t, r.Run("export")) {
			delete(r.answered, row.TraceID)
		}
		for id, code := range r.answered {
			if code == "" {
				t.Fatalf("the call %s ran, and has no row", id)
			}
		}
	})
}

func TestExitOnAFullDiskCountsLostRows(t *testing.T) {
	t.Parallel()
	eachDoor(t, func(t *testing.T, open opener) {
		disk := limitedFiles(t)
		r := newRun(t, setup{dir: disk.dir})
		d := r.enter(open)
		stop := r.load(d, mixed, time.Millisecond)
		r.awaitHealth()
		disk.fill(d.pid())
		r.await(10, refused)
		stop()
		r.countLost(d.stop())
		if r.check(); r.lost == 0 {
			t.Error("no row was lost, so the disk was not full")
		}
	})
}

func TestTornJournal(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const zeros = "\x00\x00\x00\x00\x00\x00\x00\x00"
	for name, c := range map[string]struct {
		tear func(lines []string) string
		lost int
	}{
		"half a last line": {func(lines []string) string { return strings.Join(lines, "") + lines[0][:len(lines[0])/2] }, 0},
		"zeros at the end": {func(lines []string) string { return strings.Join(lines, "") + zeros }, 0},
		"every line twice": {func(lines []string) string { return strings.Repeat(strings.Join(lines, ""), 2) }, 0},
		"zeros for a line": {func(lines []string) string { lines[0] = zeros; return strings.Join(lines, "") }, 1},
		"a line cut short": {func(lines []string) string { lines[0] = lines[0][:40] + "\n"; return strings.Join(lines, "") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, setup{})
			r.key() // which makes the database
			unlock := r.lockDatabase()
			d := r.enter(openWrapper)
			stop := r.load(d, reads, time.Millisecond)
			r.await(100, outcome{kind: read})
			stop()
			d.kill()
			unlock()

			path, lines := r.longestSegment()
			ok(t, os.WriteFile(path, []byte(c.tear(lines)), 0o600))
			if r.check(); r.lost != c.lost {
				t.Errorf("%d rows are lost, want %d", r.lost, c.lost)
			}
		})
	}
}

func (r *run) longestSegment() (path string, lines []string) {
	segments, _ := filepath.Glob(r.Path("journals/*.jsonl"))
	for _, segment := range segments {
		text, err := os.ReadFile(segment)
		ok(r.t, err)
		if these := strings.SplitAfter(string(text), "\n"); len(these) > len(lines) {
			path, lines = segment, these
		}
	}
	if len(lines) < 3 {
		r.t.Fatalf("the journal has no two rows in one of %v", segments)
	}
	return path, lines
}
