//go:build unix

package wrapper

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

type about struct {
	PID int
	Dir string
	Env []string
}

func ask(t *testing.T, w *rig.Wrapper) (a about) {
	t.Helper()
	if err := json.Unmarshal([]byte(w.Call("about", `{}`).Text()), &a); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if rig.Alive(a.PID) {
			_ = syscall.Kill(a.PID, syscall.SIGKILL)
		}
	})
	return a
}

func TestNoProcessIsLeft(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*rig.Wrapper){
		"SIGTERM":          func(w *rig.Wrapper) { _ = w.Cmd.Process.Signal(syscall.SIGTERM) },
		"the input ends":   func(w *rig.Wrapper) { w.In.Close() },
		"the client dies":  func(w *rig.Wrapper) { w.Send("hang", `{}`); w.Out.Close(); w.In.Close() },
		"SIGINT in a call": func(w *rig.Wrapper) { w.Send("hang", `{}`); _ = w.Cmd.Process.Signal(syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := rig.NewHome(t, "")
			// The shell stays between us and a server that ignores both EOF and SIGTERM.
			w := h.Wrap(append([]string{"sh", "-c", `"$@"; true`, "sh"}, h.Puppet("-stubborn")...)...)
			server := ask(t, w)
			end(w)
			testenv.Eventually(t, "the server is gone", func() bool { return !rig.Alive(server.PID) })
			w.Wait()
		})
	}
}

func TestTheServerDiesWithAKilledWrapper(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux signals a child when its parent dies")
	}
	t.Parallel()
	h := rig.NewHome(t, "")
	w := h.Wrap(h.Puppet("-stubborn")...)
	server := ask(t, w)
	w.Kill()
	testenv.Eventually(t, "the server is gone", func() bool { return !rig.Alive(server.PID) })
}

func TestAServerThatExitsInACallIsAnsweredForAndItsStatusPassedOn(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "")
	w := h.Wrap(h.Puppet()...)
	if a := w.Call("exit", `{"status":7}`); a.Code() != "upstream_unavailable" {
		t.Errorf("answer: %+v", a)
	}
	if status := w.Wait(); status != 7 {
		t.Errorf("exit status %d, want the server's 7", status)
	}
	if rows := h.Rows(); len(rows) != 1 || rows[0].Error != "upstream_unavailable" {
		t.Errorf("rows: %+v", rows)
	}
}

func TestAMissingCommandIsNamed(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.NewHome(t, "").Command("run", "--", "no-such-server"))
	if status := w.Wait(); status == 0 || !strings.Contains(w.Stderr.String(), "no-such-server") {
		t.Errorf("status %d, stderr %q", status, &w.Stderr)
	}
}

func TestEnvironmentAndFolderArePassedOn(t *testing.T) {
	t.Parallel()
	const hook = "HOOK=http://127.0.0.1:1/never-called"
	h := rig.NewHome(t, `alerts: [{name: failing, error_rate: 0.5, over: 5m, webhook: "${HOOK}"}]`)
	h.Env = append(h.Env, "COLOUR=green", hook)
	cmd := h.Command(append([]string{"run"}, h.Puppet()...)...)
	cmd.Dir, _ = filepath.EvalSymlinks(t.TempDir())
	w := rig.Start(t, cmd)
	w.Greet()
	server := ask(t, w)
	if server.Dir != cmd.Dir || !slices.Contains(server.Env, "COLOUR=green") {
		t.Errorf("the server runs in %s with %q", server.Dir, server.Env)
	}
	if slices.Contains(server.Env, hook) {
		t.Error("the server was told decklog's own secret")
	}
}
