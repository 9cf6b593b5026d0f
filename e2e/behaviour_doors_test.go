package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/testenv"
)

// A behaviourDoor is one way to put the guard in front of testdata/behaviour.
type behaviourDoor struct {
	name string
	argv []string
	path string // of the endpoint, for a door on HTTP
}

func behaviourDoors(t *testing.T, modern bool) []behaviourDoor {
	decklog, server := testenv.Build(t, "./cmd/decklog"), testenv.Build(t, "./e2e/testdata/behaviour")
	official := []string{server, "-guard", "-http"}
	if modern {
		official = append(official, "-stateless")
	}
	return []behaviourDoor{
		{name: "wrapper", argv: []string{decklog, "run", "--", server}},
		{name: "gateway", argv: []string{decklog, "serve", "--listen", "127.0.0.1:0"}, path: "/mcp/orders"},
		{name: "mcpsdk/stdio", argv: []string{server, "-guard"}},
		{name: "mcpsdk/http", argv: official, path: "/"},
		{name: "mcpgo/stdio", argv: []string{server, "-guard", "-sdk=mcpgo"}},
		{name: "mcpgo/http", argv: []string{server, "-guard", "-sdk=mcpgo", "-http"}, path: "/"},
	}
}

// open starts the door's process on a home. stop ends it, once its client has closed.
func (d behaviourDoor) open(t *testing.T, home string) (transport mcp.Transport, stop func()) {
	cmd := behaviourCommand(t, home, d.argv...)
	if d.path == "" {
		return &mcp.CommandTransport{Command: cmd, TerminateDuration: interopPatience}, func() {}
	}
	if runtime.GOOS == "windows" {
		t.Skip("the server is stopped by an interrupt")
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if !ok {
		t.Fatalf("%s printed %q", d.name, line)
	}
	return &mcp.StreamableClientTransport{Endpoint: strings.TrimSuffix(url, "/") + d.path}, func() {
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Error(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", d.name, err)
		}
	}
}

func behaviourCommand(t *testing.T, home string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "DECKLOG_HOME="+home, "DECKLOG_CONFIG="), t.Output()
	return cmd
}

// behaviourCLI runs decklog on a home, and returns what it printed.
func behaviourCLI(t *testing.T, home string, args ...string) []byte {
	t.Helper()
	out, err := behaviourCommand(t, home, append([]string{testenv.Build(t, "./cmd/decklog")}, args...)...).Output()
	if err != nil {
		t.Fatalf("decklog %v: %v", args, err)
	}
	return out
}
