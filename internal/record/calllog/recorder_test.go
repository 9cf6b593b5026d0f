package calllog

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/sealed"
)

// memoryStore is a Store that can fail in each way that a database does.
type memoryStore struct {
	down    atomic.Bool
	lying   atomic.Bool  // it commits, and reports failure
	latency atomic.Int64 // a time.Duration

	mu  sync.Mutex
	ids map[string]int // to the size of the sealed bodies
}

func (s *memoryStore) InsertCalls(ctx context.Context, workspace string, rows []*Row) error {
	select {
	case <-time.After(time.Duration(s.latency.Load())):
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.down.Load() {
		return errors.New("no connection")
	}
	if slices.ContainsFunc(rows, func(r *Row) bool { return r.Tool == "bad" || r.Workspace != workspace }) {
		return ErrBadRow
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil {
		s.ids = map[string]int{}
	}
	for _, r := range rows {
		s.ids[r.ID] = len(r.Sealed)
	}
	if s.lying.Load() {
		return errors.New("connection reset")
	}
	return nil
}

func (s *memoryStore) want(t *testing.T, rows int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ids) != rows {
		t.Errorf("the store has %d rows, want %d", len(s.ids), rows)
	}
}

func newRow() *Row {
	return &Row{ID: call.NewID(time.Now()), Time: time.Now(), Workspace: "default", Tool: "list"}
}

// rig is a recorder on a memoryStore.
type rig struct {
	*Recorder
	dir   string
	store memoryStore
	log   strings.Builder // read it after Close
}

func newRig(t *testing.T, l limits) *rig {
	t.Helper()
	r := &rig{dir: filepath.Join(t.TempDir(), "journals")}
	var err error
	r.Recorder, err = open(Options{Journals: r.dir, StoreID: "a", Store: &r.store, Log: slog.New(slog.NewTextHandler(&r.log, nil))}, l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) record(rows int) {
	for range rows {
		r.Record(newRow())
	}
}

func (r *rig) wantLogged(t *testing.T, text string) {
	t.Helper()
	if r.Close(); strings.Count(r.log.String(), text) != 1 {
		t.Errorf("the log should say %q once:\n%s", text, &r.log)
	}
}

func journalText(t *testing.T, dir string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

func wantNoFiles(t *testing.T, dir string) {
	t.Helper()
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("files are left: %v", files)
	}
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestRowIsJournaledAtOnceAndStoredWithin100ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, row := newRig(t, defaultLimits), newRow()
		row.Workspace = "other"
		r.Record(row)
		if got, want := journalText(t, r.dir), string(row.AppendJSON(nil, true))+"\n"; got != want {
			t.Errorf("the journal holds %q, want %q", got, want)
		}
		r.record(2)
		after(100 * time.Millisecond)
		r.store.want(t, 3)
		if text := journalText(t, r.dir); text != "" || r.Stats() != (Stats{Stored: 3}) {
			t.Errorf("once drained: %+v, and the journal holds %q", r.Stats(), text)
		}
		r.record(1)
		if err := r.Close(); err != nil {
			t.Error(err)
		}
		r.store.want(t, 4)
		wantNoFiles(t, r.dir)
	})
}

func TestStagedRowsAreJournaledByFlushOrSoonWithoutOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaultLimits)
		wantLines := func(want int) {
			t.Helper()
			if got := strings.Count(journalText(t, r.dir), "\n"); got != want {
				t.Errorf("the journal has %d rows, want %d", got, want)
			}
		}
		r.Stage(newRow())
		r.Stage(newRow())
		r.Flush()
		wantLines(2)
		r.Stage(newRow())
		after(stagedWait)
		wantLines(3)
		for range maxStaged {
			r.Stage(newRow())
		}
		wantLines(3 + maxStaged)
		r.Stage(newRow())
		if err := r.Close(); err != nil {
			t.Error(err)
		}
		r.store.want(t, 4+maxStaged)
	})
}

func TestCallsWaitOnlyForAWorkingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, defaultLimits), time.Now()
		r.store.latency.Store(int64(200 * time.Millisecond))
		if r.record(5000); time.Since(start) != 0 {
			t.Error("a call waited with fewer than 5,000 rows ahead")
		}
		if r.record(1); time.Since(start) < 200*time.Millisecond {
			t.Error("a call did not wait with 5,000 rows ahead")
		}
		after(time.Minute)

		start = time.Now()
		r.store.latency.Store(int64(time.Hour))
		if r.record(7000); time.Since(start) > stallAfter+batchDelay {
			t.Errorf("calls waited %v for a store that hangs", time.Since(start))
		}
		r.store.latency.Store(0)
		after(time.Minute)
		r.store.want(t, 12001)
	})
}

func TestOutageIsBridgedByTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits{waiting: 50, segment: 20 << 10, journal: 1 << 30})
		r.store.down.Store(true)
		for range 100 {
			r.record(10)
			after(time.Second)
		}
		if files, _ := os.ReadDir(r.dir); r.queue.held != 0 || len(files) > 30 || r.Stats().Queued != 1000 {
			t.Errorf("%d rows in memory, %d files, %+v", r.queue.held, len(files), r.Stats())
		}
		r.store.down.Store(false)
		after(3 * time.Second)
		r.store.want(t, 1000)
		if r.Stats() != (Stats{Stored: 1000}) {
			t.Errorf("got %+v", r.Stats())
		}
		r.wantLogged(t, "the store is down")
	})
}

func sealedRow(size int) *Row {
	row := newRow()
	row.Sealed = make(sealed.Box, size)
	return row
}

func TestSealedBodiesOutlastAnOutageAndCostNoRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const largest = 2*sealed.MaxBody + 100
		r := newRig(t, limits{waiting: 5000, segment: 4 << 20, journal: 5 << 20})
		r.store.down.Store(true)
		first, second := sealedRow(largest), sealedRow(largest/2)
		r.Record(first)
		r.Record(second)
		after(time.Second)
		r.record(1000)
		r.store.down.Store(false)
		after(time.Minute)
		r.store.want(t, 1002)
		if r.store.ids[first.ID] != largest || r.store.ids[second.ID] != 0 || r.Stats() != (Stats{Stored: 1002, SealedLost: 1}) {
			t.Errorf("%d and %d sealed bytes were stored; %+v", r.store.ids[first.ID], r.store.ids[second.ID], r.Stats())
		}
		r.wantLogged(t, "sealed bodies are lost")
	})
}

func TestSealedBodiesInMemoryAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, limits{waiting: 50, segment: 4 << 20, journal: 1 << 30}), time.Now()
		r.store.latency.Store(int64(200 * time.Millisecond))
		r.Record(sealedRow(sealed.MaxBody))
		if r.record(1); time.Since(start) < 200*time.Millisecond {
			t.Error("a call did not wait with the memory of 128 rows ahead")
		}
		if after(time.Minute); r.queue.held != 0 {
			t.Errorf("a weight of %d is left", r.queue.held)
		}
	})
}

func TestCommitReportedAsFailedIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaultLimits)
		r.store.lying.Store(true)
		r.record(5)
		if after(time.Second); strings.Count(journalText(t, r.dir), "\n") != 5 {
			t.Error("the journal was dropped after an error")
		}
		r.store.lying.Store(false)
		if after(time.Minute); r.Stats() != (Stats{Stored: 5}) {
			t.Errorf("got %+v", r.Stats())
		}
	})
}

func TestBadRowCostsOnlyItself(t *testing.T) {
	r, bad := newRig(t, defaultLimits), newRow()
	bad.Tool = "bad"
	r.record(3)
	r.Record(bad)
	r.record(3)
	if err := r.Close(); err == nil || r.Stats() != (Stats{Stored: 6, Lost: 1}) {
		t.Errorf("got %+v, %v", r.Stats(), err)
	}
	r.wantLogged(t, "lost=1")
}

func TestRowsPastEveryLimitAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		size := int64(len(newRow().AppendJSON(nil, true)) + 1)
		r := newRig(t, limits{waiting: 5, segment: 1 << 20, journal: 10 * size})
		r.store.down.Store(true)
		r.record(1)
		after(time.Second)
		r.record(19)
		r.store.down.Store(false)
		if after(time.Minute); r.Stats() != (Stats{Stored: 15, Lost: 5}) {
			t.Errorf("got %+v, want 10 through the journal, 5 through memory and 5 lost", r.Stats())
		}
		r.wantLogged(t, "lost=5")
	})
}

func TestRecorderIsFullBeforeItLosesTheRowOfACallThatRan(t *testing.T) {
	for name, journalWorks := range map[string]bool{"at its limit": true, "unwritable": false} {
		synctest.Test(t, func(t *testing.T) {
			r, ran := newRig(t, limits{waiting: 5, segment: 1 << 20, journal: 100 << 10}), 0
			run := func() {
				row := newRow()
				row.Run, ran = time.Millisecond, ran+1
				r.Record(row)
			}
			if synctest.Wait(); !journalWorks && os.WriteFile(r.dir, nil, 0o600) != nil {
				t.Fatal("the journal's folder could not be blocked")
			}
			r.store.down.Store(true)
			run()
			for after(time.Second); !r.Full() && ran < 1000; {
				run()
			}
			for range 5 { // those in flight
				run()
			}
			if !r.Full() || r.Stats().Lost > 0 {
				t.Fatalf("%s: after %d calls, %+v", name, ran, r.Stats())
			}
			if !journalWorks {
				os.Remove(r.dir)
			}
			after(time.Minute)
			if lines := strings.Count(journalText(t, r.dir), "\n"); lines != ran || r.Full() != journalWorks {
				t.Errorf("%s: the journal has %d of %d rows, and full is %v", name, lines, ran, r.Full())
			}
			r.store.down.Store(false)
			if after(time.Minute); r.Full() {
				t.Errorf("%s: still full", name)
			}
			r.store.want(t, ran)
		})
	}
}

func TestUnwritableJournalLosesNothingOnAWorkingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits{waiting: 5, segment: 1 << 20, journal: 1 << 20})
		synctest.Wait()
		if err := os.WriteFile(r.dir, nil, 0o600); err != nil { // a file in the folder's place
			t.Fatal(err)
		}
		r.record(20)
		after(100 * time.Millisecond)
		r.store.want(t, 20)
		if r.Close(); !strings.Contains(r.log.String(), "the journal cannot be written") {
			t.Errorf("got the log %q", &r.log)
		}
	})
}

func TestCloseAccountsForRowsThatAreOnlyInMemory(t *testing.T) {
	for name, journalIsBack := range map[string]bool{"journal back": true, "journal still unwritable": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const rows = 3 * batchRows
				r := newRig(t, defaultLimits)
				if err := os.WriteFile(r.dir, nil, 0o600); err != nil {
					t.Fatal(err)
				}
				r.store.down.Store(true)
				r.record(rows)
				after(time.Second)

				// The store is back, with time for one batch before Close gives up.
				r.store.latency.Store(int64(closeTimeoutDown * 2 / 3))
				r.store.down.Store(false)
				stored := batchRows
				if journalIsBack {
					os.Remove(r.dir)
					stored = rows
				}
				if err := r.Close(); (err == nil) != journalIsBack || r.Stats().Lost != int64(rows-stored) {
					t.Errorf("got %+v, %v; want %d rows lost", r.Stats(), err, rows-stored)
				}
				_, _ = Recover(t.Context(), r.dir, "a", &r.store) // it fails without the folder
				r.store.want(t, stored)
			})
		})
	}
}

func TestDeletedJournalFolderIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaultLimits)
		r.record(1)
		if err := os.RemoveAll(r.dir); err != nil {
			t.Skip("this system does not delete open files")
		}
		after(time.Second)
		if r.record(1); journalText(t, r.dir) == "" {
			t.Error("the next row is in no journal")
		}
		after(time.Second)
		r.store.want(t, 2)
	})
}

func TestCloseIsBoundedAndLeavesTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, defaultLimits), time.Now()
		r.store.latency.Store(int64(time.Hour))
		r.record(3)
		if err := r.Close(); err != nil || time.Since(start) > closeTimeout {
			t.Errorf("Close took %v: %v", time.Since(start), err)
		}
		r.wantLogged(t, "rows stay in the journal")
		r.record(1) // even now

		var next memoryStore
		if n, err := Recover(t.Context(), r.dir, "a", &next); n != 4 || err != nil {
			t.Errorf("recovered %d rows, %v; want 4", n, err)
		}
		wantNoFiles(t, r.dir)
	})
}

func TestBriefProcessLeavesItsRowsToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung, next memoryStore
		hung.latency.Store(int64(time.Hour))
		dir, start := t.TempDir(), time.Now()
		r, err := Open(Options{Journals: dir, StoreID: "a", Store: &hung, Brief: true})
		if err != nil {
			t.Fatal(err)
		}
		r.Record(&Row{ID: call.NewID(start), Time: start, Workspace: "w", Source: Hook, Server: "codex", Tool: "Bash"})
		if err := r.Close(); err != nil || time.Since(start) > time.Second {
			t.Errorf("Close took %v: %v", time.Since(start), err)
		}
		if n, err := Recover(t.Context(), dir, "a", &next); n != 1 || err != nil {
			t.Errorf("recovered %d rows, %v; want 1", n, err)
		}
	})
}
