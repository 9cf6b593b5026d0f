package e2e

import (
	"fmt"
	"os/exec"
	"runtime"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// A behaviourDoor is one way to put the guard in front of testdata/behaviour.
type behaviourDoor struct {
	name   string
	argv   []string
	path   string   // of the endpoint, for a door on HTTP
	remote []string // the server, if it is behind a URL
}

func behaviourDoors(t *testing.T, modern bool) []behaviourDoor {
	decklog, server := testenv.Build(t, "./cmd/decklog"), testenv.Build(t, "./e2e/testdata/behaviour")
	stateless, serve := fmt.Sprint("-stateless=", modern), []string{decklog, "serve", "--listen", "127.0.0.1:0"}
	doors := []behaviourDoor{
		{name: "wrapper/process", argv: []string{decklog, "run", "--", server}},
		{name: "wrapper/streamable", argv: []string{decklog, "run"}, remote: []string{server, "-http", stateless}},
		{name: "gateway/process", argv: serve, path: "/mcp/orders"},
		{name: "gateway/streamable", argv: serve, path: "/mcp/orders", remote: []string{server, "-http", stateless}},
		{name: "mcpsdk/stdio", argv: []string{server, "-guard"}},
		{name: "mcpsdk/http", argv: []string{server, "-guard", "-http", stateless}, path: "/"},
		{name: "mcpgo/stdio", argv: []string{server, "-guard", "-sdk=mcpgo"}},
		{name: "mcpgo/http", argv: []string{server, "-guard", "-sdk=mcpgo", "-http"}, path: "/"},
	}
	if modern { // which HTTP+SSE is older than
		return doors
	}
	return append(doors,
		behaviourDoor{name: "wrapper/sse", argv: []string{decklog, "run"}, remote: []string{server, "-sse"}},
		behaviourDoor{name: "gateway/sse", argv: serve, path: "/mcp/orders", remote: []string{server, "-sse"}})
}

// startUpstream starts a remote server, and returns the server's entry in the gateway's configuration.
func (d *behaviourDoor) startUpstream(t *testing.T) string {
	if d.remote == nil {
		return fmt.Sprintf("{command: [%q]}", testenv.Build(t, "./e2e/testdata/behaviour"))
	}
	url := rig.Listen(t, exec.Command(d.remote[0], d.remote[1:]...)).URL()
	if d.path == "" {
		d.argv = append(d.argv, "--url", url)
	}
	return fmt.Sprintf("{url: %q}", url)
}

// open starts the door's process on a home. stop ends it, once its client has closed.
func (d behaviourDoor) open(t *testing.T, home *rig.Home) (transport mcp.Transport, stop func()) {
	cmd := behaviourCommand(t, home, d.argv...)
	if d.path == "" {
		return &mcp.CommandTransport{Command: cmd, TerminateDuration: interopPatience}, func() {}
	}
	if runtime.GOOS == "windows" {
		t.Skip("the server is stopped by a signal")
	}
	server := rig.Listen(t, cmd)
	return &mcp.StreamableClientTransport{Endpoint: server.URL() + d.path}, server.Stop
}

func behaviourCommand(t *testing.T, home *rig.Home, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = home.Env, t.Output()
	return cmd
}
