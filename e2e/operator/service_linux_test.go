package operator

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// serveAfter prepares a gateway that a shell turns into after some commands.
func serveAfter(h *rig.Home, commands string) *exec.Cmd {
	cmd := h.Command("serve", "--listen", "127.0.0.1:0")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", commands + `; exec "$@"`, "sh"}, cmd.Args...)
	return cmd
}

// post sends a frame, and returns the session that it opens.
func post(t *testing.T, client *http.Client, url, session, frame string) (status int, opened string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/mcp/shop", strings.NewReader(frame))
	ok(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Mcp-Session-Id": {session}}
	response, err := client.Do(request)
	ok(t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	ok(t, err)
	return response.StatusCode, response.Header.Get("Mcp-Session-Id")
}

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	echo       = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`
)

func homeServing(t *testing.T, command ...string) *rig.Home {
	return rig.NewHome(t, fmt.Sprintf("auth: none\nrules: [{limit: none}]\nservers: {shop: {command: ['%s']}}", strings.Join(command, "', '")))
}

func TestUnitRestartsACrashAndNotABadConfiguration(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", "decklog.service"))
	ok(t, err)
	final := regexp.MustCompile(`(?m)^RestartPreventExitStatus=(.*)`).FindSubmatch(unit)[1]

	for _, cmd := range []*exec.Cmd{
		rig.NewHome(t, "rulez: []").Command("serve"),
		rig.NewHome(t, "store: 'postgres://[bad'").Command("serve", "--listen", "127.0.0.1:0"),
		rig.NewHome(t, "key_file: decklog.yaml").Command("serve", "--listen", "127.0.0.1:0"),
		rig.NewHome(t, "").Command("serve", "--tls-cert", "absent.pem", "--tls-key", "absent.pem"),
	} {
		if out, _ := cmd.CombinedOutput(); fmt.Sprint(cmd.ProcessState.ExitCode()) != string(final) {
			t.Errorf("systemd would start it again after %v: %s", cmd.ProcessState, out)
		}
	}

	// The runtime treats this signal as it does a panic, or a lack of memory.
	s := rig.NewHome(t, "").Serve()
	ok(t, s.Cmd.Process.Signal(syscall.SIGSEGV))
	testenv.Eventually(t, "the crash", func() bool { return !rig.Alive(s.Cmd.Process.Pid) })
	s.End()
	if status := s.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
		t.Errorf("a crash ends with %v", s.Cmd.ProcessState)
	}
}

func TestHangupIsLeftAloneUnderNohup(t *testing.T) {
	t.Parallel()
	s := rig.Listen(t, serveAfter(rig.NewHome(t, ""), "trap '' HUP"))
	s.URL()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid))
	ok(t, err)
	if !regexp.MustCompile(`SigIgn:\s+\w+[13579bdf]\n`).Match(status) { // the lowest bit
		t.Errorf("SIGHUP is no longer ignored:\n%s", status)
	}
}

// asInit makes a command the first process of a PID namespace.
func asInit(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	trial := exec.Command("true")
	trial.SysProcAttr = cmd.SysProcAttr
	if err := trial.Run(); err != nil {
		t.Skip("this machine allows no PID namespace:", err)
	}
	return cmd
}

// orphaning is a server that first leaves orphans, and goes on once they are gone. Even a zombie takes a signal.
func orphaning(t *testing.T) []string {
	const script = `for i in 1 2 3; do p=$(sleep 0.05 >/dev/null & echo $!); n=0; ` +
		`while kill -0 $p 2>/dev/null; do n=$((n+1)); [ $n -lt 500 ] || exit 1; sleep 0.02; done; done; "$0"; exit 7`
	return []string{"/bin/sh", "-c", script, testenv.Build(t, "./e2e/puppet")}
}

func TestWrapperAsInitCollectsOrphansAndKeepsItsServersStatus(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "")
	w := rig.Start(t, asInit(t, h.Command(append([]string{"run", "--"}, orphaning(t)...)...)))
	w.Greet()
	if answer, status := w.Call("echo", "{}"), w.Close(); !answer.OK() || status != 7 {
		t.Errorf("answer %+v, status %d", answer, status)
	}
}

func TestGatewayAsInitCollectsOrphans(t *testing.T) {
	t.Parallel()
	s := rig.Listen(t, asInit(t, homeServing(t, orphaning(t)...).Command("serve", "--listen", "127.0.0.1:0")))
	if status, _ := post(t, http.DefaultClient, s.URL(), "", initialize); status != http.StatusOK {
		t.Errorf("status %d", status)
	}
}

func TestNoRowIsLostToCallersWhoWantEveryDescriptor(t *testing.T) {
	t.Parallel()
	const limit, calls = 128, 20
	h := homeServing(t, testenv.Build(t, "./e2e/puppet"))
	s := rig.Listen(t, serveAfter(h, fmt.Sprint("ulimit -n ", limit)))
	client := &http.Client{Timeout: rig.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	_, session := post(t, client, s.URL(), "", initialize)
	for range limit / 3 {
		post(t, client, s.URL(), "", initialize)
	}
	for range 2 * limit {
		c, err := net.Dial("tcp", strings.TrimPrefix(s.URL(), "http://"))
		ok(t, err)
		defer c.Close()
		_, _ = io.WriteString(c, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n") // it may have been shed
	}
	for range calls {
		if status, _ := post(t, client, s.URL(), session, echo); status != http.StatusOK {
			t.Fatalf("status %d", status)
		}
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Cmd.Process.Pid))
	ok(t, err)
	s.Kill()
	if rows := len(h.Rows()); rows != calls || len(open) > limit-32 {
		t.Errorf("%d rows of %d calls, with %d of %d descriptors open", rows, calls, len(open), limit)
	}
}
