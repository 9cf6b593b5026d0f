package e2e

import (
	"os/exec"
	"runtime"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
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
