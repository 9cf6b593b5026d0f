package calllog

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

func line() string { return string(newRow().AppendJSON(nil, true)) + "\n" }

// leaveJournal writes what a dead owner would have left.
func leaveJournal(t *testing.T, dir, storeID, text string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	name := filepath.Join(dir, storePrefix(dir, storeID)+"dead")
	for path, text := range map[string]string{name + lockSuffix: "", name + ".00000001" + segmentSuffix: text} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRecoverReadsWhatACrashLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		rows    int
		damaged bool
	}{
		"empty":          {"", 0, false},
		"torn tail":      {line() + line()[:90], 1, false},
		"no newline":     {line() + strings.TrimSpace(line()), 2, false},
		"zeros at end":   {line() + strings.Repeat("\x00", 3*maxLine), 1, false},
		"zeros between":  {line() + line()[:90] + strings.Repeat("\x00", 4096) + line(), 2, true},
		"damaged line":   {line() + "{\"id\n" + line(), 2, true},
		"very long line": {line() + strings.Repeat("x", 3*maxLine) + "\n" + line(), 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			leaveJournal(t, dir, "a", c.text)
			var store memoryStore
			if n, err := Recover(t.Context(), dir, "a", &store); n != c.rows || (err != nil) != c.damaged {
				t.Errorf("got %d rows, %v; want %d", n, err, c.rows)
			}
			store.want(t, c.rows)
			wantNoFiles(t, dir)
		})
	}
}

func TestRecoverLeavesWhatIsNotItsOwn(t *testing.T) {
	live := newRig(t, defaultLimits)
	live.store.down.Store(true)
	live.record(1)
	leaveJournal(t, live.dir, "b", line())
	var store memoryStore
	if n, err := Recover(t.Context(), live.dir, "a", &store); n != 0 || err != nil {
		t.Errorf("took %d rows of a live owner or another store: %v", n, err)
	}
	if _, err := Recover(t.Context(), live.dir, "b", &live.store); err == nil {
		t.Error("a store that is down gave no error")
	}
	if n, err := Recover(t.Context(), live.dir, "b", &store); n != 1 || err != nil {
		t.Errorf("got %d rows, %v; want the 1 that was kept", n, err)
	}
}

func TestJournalMovesWithItsHome(t *testing.T) {
	before, now := filepath.Join(t.TempDir(), "home"), filepath.Join(t.TempDir(), "home")
	leaveJournal(t, filepath.Join(before, "journals"), filepath.Join(before, "decklog.db"), line())
	if err := os.Rename(before, now); err != nil {
		t.Fatal(err)
	}
	if n, err := Recover(t.Context(), filepath.Join(now, "journals"), filepath.Join(now, "decklog.db"), &memoryStore{}); n != 1 {
		t.Errorf("got %d rows, %v; want 1", n, err)
	}
}

func TestEachReaderWaitsForTheRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		leaveJournal(t, dir, "a", line()+line())
		var store memoryStore
		store.latency.Store(int64(time.Second))
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if _, err := Recover(t.Context(), dir, "a", &store); err != nil {
					t.Error(err)
				}
				store.want(t, 2)
			})
			after(time.Millisecond)
		}
		wg.Wait()
		wantNoFiles(t, dir)
	})
}

func TestRunningRecorderAdoptsJournals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaultLimits)
		after(time.Minute)
		leaveJournal(t, r.dir, "a", line())
		after(adoptEvery)
		r.store.want(t, 1)
	})
}

// A journal taken for dead as it is made would lose every later row.
func TestNewJournalIsNeverTakenForDead(t *testing.T) {
	dir := t.TempDir()
	var store memoryStore
	var wg sync.WaitGroup
	stop := make(chan struct{})
	defer wg.Wait()
	defer close(stop)
	wg.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				_, _ = Recover(t.Context(), dir, "a", &store)
			}
		}
	})
	for range testenv.Size(100, 500) {
		j := journal{dir: dir, prefix: storePrefix(dir, "a")}
		s, err := j.newSegment()
		if err != nil {
			t.Fatal(err)
		}
		_, err = Recover(t.Context(), dir, "a", &store)
		if _, statErr := os.Stat(s.path); statErr != nil {
			t.Fatalf("a live owner's segment is gone: %v", err)
		}
		s.seal()
		j.release()
	}
}
