//go:build unix

package operator

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

const lockVariable = "DECKLOG_TEST_LOCK"

// TestMain lets the test binary be the process that holds a lock.
func TestMain(m *testing.M) {
	path := os.Getenv(lockVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	if err != nil {
		panic(err)
	}
	tx, err := db.Begin()
	fmt.Println(err)
	_, _ = io.ReadAll(os.Stdin)
	fmt.Println(tx.Rollback())
}

// freeze leaves a stopped process inside a write.
func (s site) freeze() (pid int, end func()) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), lockVariable+"="+s.Path("decklog.db"))
	_, err := cmd.StdinPipe()
	ok(s, err)
	out, err := cmd.StdoutPipe()
	ok(s, err)
	ok(s, cmd.Start())
	end = sync.OnceFunc(func() {
		ok(s, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
	})
	s.Cleanup(end)
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		s.Fatalf("the holder says %q", line)
	}
	ok(s, cmd.Process.Signal(syscall.SIGSTOP))
	return cmd.Process.Pid, end
}

// controls returns the commands that must act at once.
func (s site) controls() [][]string {
	key := rig.Lines[struct{ ID string }](s, s.Home.Run("keys", "create", "agent", "--scope", "read", "--json"))[0]
	w := s.wrap()
	held := w.Call("change", `{}`).Result.Meta.Call.ApprovalID
	w.Close()
	return [][]string{{"pause"}, {"keys", "revoke", key.ID}, {"approvals", "deny", held}}
}

const holdChanges = "rules: [{tool: change, approval: {wait: 1ms}}]"

func TestControlsNameAStoppedProcessThatHoldsTheLock(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := newSite(t, holdChanges)
	controls := s.controls()
	pid, end := s.freeze()
	want := fmt.Sprintf("process %d (%s), which is stopped", pid, filepath.Base(os.Args[0]))
	var all sync.WaitGroup
	for _, command := range controls {
		all.Go(func() {
			if said := s.fails(command...); !strings.Contains(said, want) {
				t.Errorf("%v: no %q in: %s", command, want, said)
			}
		})
	}
	all.Wait()
	end()
	for _, command := range controls {
		s.Home.Run(command...)
	}
}

func TestControlsNameTheSessionThatHoldsALockInPostgreSQL(t *testing.T) {
	t.Parallel()
	location := storetest.DirectPostgres(t)
	s := newSite(t, "store: '"+location+"'")
	s.WithStore()
	holder, err := pgx.Connect(t.Context(), location)
	ok(t, err)
	defer holder.Close(t.Context())
	_, err = holder.Exec(t.Context(), `BEGIN; LOCK TABLE pauses`)
	ok(t, err)

	pause := s.Command("pause")
	stderr, err := pause.StderrPipe()
	ok(t, err)
	ok(t, pause.Start())
	defer time.AfterFunc(time.Minute, func() { _ = pause.Process.Kill() }).Stop()
	if said, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(said, fmt.Sprintf("pg_terminate_backend(%d)", holder.PgConn().PID())) {
		t.Errorf("pause said %q", said)
	}
	ok(t, errors.Join(holder.Close(t.Context()), pause.Wait()))
}

func TestControlsStoreNoBacklogFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, holdChanges)
	controls := s.controls()
	w := s.wrap()
	w.Call("echo", `{}`)
	_, end := s.freeze()
	w.Call("echo", `{"mark":"waiting"}`)
	w.Kill()
	w.Wait()
	end()

	for _, command := range controls {
		s.Home.Run(command...)
		if left, _ := filepath.Glob(s.Path("journals/*.jsonl")); left == nil {
			t.Fatalf("%v took the journal in", command)
		}
	}
	if rows := s.Rows(); rows[len(rows)-1].Mark() != "waiting" {
		t.Errorf("the rows are %+v", rows)
	}
}
