package calllog

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/record/redact"
)

// child runs one test in a process of its own, where childDir is set.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

const childDir = "DECKLOG_TEST_CHILD_DIR"

func TestRecordedRowSurvivesKill(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		var store memoryStore
		store.down.Store(true)
		r, _ := Open(Options{Journals: dir, StoreID: "a", Store: &store})
		for {
			row := newRow()
			r.Record(row)
			fmt.Println(row.ID)
		}
	}
	dir := t.TempDir()
	cmd := child(t, dir)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var answered []string
	for ids := bufio.NewScanner(out); ids.Scan(); {
		if answered = append(answered, ids.Text()); len(answered) == 6000 {
			_ = cmd.Process.Kill()
		}
	}
	_ = cmd.Wait()

	var store memoryStore
	if _, err := Recover(t.Context(), dir, "a", &store); err != nil || len(answered) < 6000 {
		t.Fatalf("%d answered, %v", len(answered), err)
	}
	for _, id := range answered {
		if _, stored := store.ids[id]; !stored {
			t.Fatalf("row %s is lost", id)
		}
	}
	wantNoFiles(t, dir)
}

// A limit on the size of files cuts a write short, as a full disk does.
func TestPartialWriteSparesTheNextRow(t *testing.T) {
	if os.Getenv(childDir) == "" {
		if out, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		r, long := newRig(t, defaultLimits), newRow()
		long.Result = redact.Stored(fmt.Appendf(nil, `"%04000d"`, 0))
		r.store.latency.Store(int64(time.Hour))
		r.record(1)

		var usual syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual)
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 3000, Max: usual.Max}); err != nil {
			t.Fatal(err)
		}
		r.Record(long)
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)

		r.record(1)
		if err := r.Close(); err != nil {
			t.Error(err)
		}
		if n, err := Recover(t.Context(), r.dir, "a", &memoryStore{}); n != 3 || err != nil {
			t.Errorf("recovered %d rows, %v; want the long one and both neighbours", n, err)
		}
	})
}
