//go:build unix

package wrapper

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
)

// project makes a folder with a server in node_modules/.bin and one at its top.
// Each is a script that tells the puppet how it was started.
func project(t *testing.T, h *rig.Home, firstLine string) string {
	dir := t.TempDir()
	script := firstLine + "\nSTARTED=\"$0|$1\" exec '" + h.Puppet()[0] + "'\n"
	for name, mode := range map[string]os.FileMode{"node_modules/.bin/server": 0o700, "server": 0o700, "data/server": 0o600} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(script), mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// The tests in this file are not parallel: a fork elsewhere could hold a script
// open for writing, and then it cannot be run.
func TestServersStartAsNodeStartsThem(t *testing.T) {
	for name, c := range map[string]struct{ firstLine, path, command, want string }{
		"a relative entry":         {"#!/bin/sh", "/usr/bin:./node_modules/.bin:.", "server", "./node_modules/.bin/server"},
		"an empty entry":           {"#!/bin/sh", "/usr/bin::node_modules/.bin", "server", "./server"},
		"after a file of data":     {"#!/bin/sh", "data:node_modules/.bin", "server", "node_modules/.bin/server"},
		"no #!":                    {"", "node_modules/.bin", "server", "node_modules/.bin/server"},
		"no #!, named by its path": {"", "node_modules/.bin", "./server", "./server"},
	} {
		t.Run(name, func(t *testing.T) {
			h := rig.NewHome(t, "")
			cmd := h.Command("run", c.command, "two words")
			cmd.Dir, cmd.Env = project(t, h, c.firstLine), append(cmd.Env, "PATH="+c.path)
			w := rig.Start(t, cmd)
			w.Greet()
			if want := "STARTED=" + c.want + "|two words"; !slices.Contains(ask(t, w).Env, want) {
				t.Errorf("the server was not told %s", want)
			}
		})
	}
}

func TestTheWorkingFolderIsNotSearchedUnasked(t *testing.T) {
	h := rig.NewHome(t, "")
	cmd := h.Command("run", "server")
	cmd.Dir, cmd.Env = project(t, h, "#!/bin/sh"), append(cmd.Env, "PATH=/usr/bin")
	w := rig.Start(t, cmd)
	if status := w.Close(); status == 0 || !strings.Contains(w.Stderr.String(), "not found") {
		t.Errorf("status %d, stderr %q", status, &w.Stderr)
	}
}

func TestAGatewayLooksInTheServersOwnPath(t *testing.T) {
	h := rig.NewHome(t, "auth: none\nservers: {own: {command: [server], env: {PATH: ./node_modules/.bin}}}")
	cmd := h.Command("serve", "--listen", "127.0.0.1:0")
	cmd.Dir = project(t, h, "")
	client := http.Client{Timeout: rig.Patience}
	response, err := client.Post(rig.Listen(t, cmd).URL()+"/mcp/own", "application/json", strings.NewReader(
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"rig","version":"1"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); !strings.Contains(string(body), `"name":"puppet"`) {
		t.Errorf("%s: %s, %v", response.Status, body, err)
	}
}
