//go:build linux

package wrapper

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// behindShell makes a shell the launcher of cmd. The shell's child notes its
// id in a file, which pid reads once cmd is known to run.
func behindShell(t *testing.T, cmd *exec.Cmd) (pid func() int) {
	file := t.TempDir() + "/pid"
	// Waiting for the shell would last for as long as its child held stderr.
	const launch = `exec 2>/dev/null; sh -c 'echo $$ >"$0"; exec "$@"' "$@"; true`
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", launch, "sh", file}, cmd.Args...)
	return func() int {
		text, _ := os.ReadFile(file) // then Atoi fails
		id, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		p, _ := os.FindProcess(id) // a handle, which no later process can take over
		t.Cleanup(func() { _ = p.Kill() })
		return id
	}
}

func awaitEnd(t *testing.T, what string, pid int) {
	t.Helper()
	testenv.Eventually(t, what+" is gone", func() bool { return !rig.Alive(pid) })
}

// orphan kills the launcher of a command whose stdin stays open, and waits for the command's end.
func orphan(t *testing.T, h *rig.Home, args []string, before func(*rig.Wrapper)) {
	cmd := h.Command(args...)
	pid := behindShell(t, cmd)
	w := rig.Start(t, cmd)
	w.Greet()
	decklog := pid()
	before(w)
	w.Kill()
	awaitEnd(t, "decklog", decklog)
}

func TestWeAndTheServerEndWithTheLauncher(t *testing.T) {
	t.Parallel()
	t.Run("a command", func(t *testing.T) {
		t.Parallel()
		h := rig.NewHome(t, "")
		var server about
		orphan(t, h, append([]string{"run", "sh", "-c", `"$@"; true`, "sh"}, h.Puppet("-stubborn")...), func(w *rig.Wrapper) {
			w.Send("hang", `{}`)
			server = ask(t, w)
		})
		awaitEnd(t, "the server", server.PID)
		if rows := h.Rows(); len(rows) != 2 || !slices.ContainsFunc(rows, func(r rig.Row) bool { return r.Tool == "hang" && !r.OK }) {
			t.Errorf("rows: %+v", rows)
		}
	})
	t.Run("a URL", func(t *testing.T) {
		t.Parallel()
		h := rig.NewHome(t, "")
		remote := rig.Listen(t, exec.Command(h.Puppet()[0], "-listen=127.0.0.1:0"))
		defer remote.Kill()
		orphan(t, h, []string{"run", "--url", remote.URL()}, func(w *rig.Wrapper) { w.Send("hang", `{}`) })
	})
	t.Run("the log tools", func(t *testing.T) {
		t.Parallel()
		orphan(t, rig.NewHome(t, "").WithStore(), []string{"mcp"}, func(*rig.Wrapper) {})
	})
}

// awaitLauncherCheck lasts until any decklog that watches its launcher has
// looked again: two orphans in a row have noticed theirs go.
func awaitLauncherCheck(t *testing.T) {
	for range 2 {
		orphan(t, rig.NewHome(t, "").WithStore(), []string{"mcp"}, func(*rig.Wrapper) {})
	}
}

func TestAWrapperOutlivesTheThreadThatStartedIt(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "")
	var w *rig.Wrapper
	thread := make(chan int, 1)
	var start func()
	start = func() {
		runtime.LockOSThread() // so the thread ends with this goroutine
		if syscall.Gettid() == os.Getpid() {
			go start() // Go never ends the main thread
			return
		}
		defer func() { thread <- syscall.Gettid() }()
		w = h.Wrap(h.Puppet()...)
	}
	go start()
	task := fmt.Sprint("/proc/self/task/", <-thread)
	testenv.Eventually(t, "the thread is gone", func() bool { _, err := os.Stat(task); return err != nil })
	awaitLauncherCheck(t)
	if a := w.Call("echo", `{}`); !a.OK() {
		t.Errorf("answer: %+v", a)
	}
}

func TestAWrapperLivesAsAChildOfProcessOne(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "")
	container := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	probe := exec.Command("true")
	probe.SysProcAttr = container
	if err := probe.Run(); err != nil {
		t.Skipf("no PID namespace can be made: %v", err)
	}
	cmd := h.Command(append([]string{"run"}, h.Puppet()...)...)
	behindShell(t, cmd)
	cmd.SysProcAttr = container
	w := rig.Start(t, cmd)
	w.Greet()
	awaitLauncherCheck(t)
	if a := w.Call("echo", `{}`); !a.OK() {
		t.Errorf("answer: %+v", a)
	}
}

func TestServeAndUIOutliveTheirLauncher(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"serve", "ui"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			h := rig.NewHome(t, "servers: {never: {command: [never-started]}}")
			h.Run("keys", "create", "reader", "--scope", "logs") // which makes the store
			cmd := h.Command(command, "--listen", "127.0.0.1:0")
			pid := behindShell(t, cmd)
			launcher := rig.Listen(t, cmd)
			address := launcher.URL()
			pid()
			launcher.Kill()
			awaitLauncherCheck(t)
			response, err := http.Get(address)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
		})
	}
}
